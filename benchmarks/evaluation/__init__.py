"""Scores reviews against labelled pull requests. evaluate.py is the command."""
