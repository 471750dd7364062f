"""Agent files, their scopes and their tool rules."""
