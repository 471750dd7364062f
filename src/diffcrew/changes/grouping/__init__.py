"""Divides a change into groups, by feature."""
