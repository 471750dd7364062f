"""Turns a report into text."""
