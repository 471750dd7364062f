"""Looks up the dependencies that a change adds in the OSV database of vulnerabilities."""
