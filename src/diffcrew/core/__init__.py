"""Frozen data types and errors. Imports nothing else of diffcrew."""
