"""The definitions and imports of the changed files."""
