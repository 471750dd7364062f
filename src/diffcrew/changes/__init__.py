"""git, the diff, file kinds and grouping."""
