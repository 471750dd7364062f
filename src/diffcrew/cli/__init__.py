"""Commands, settings and the CI's environment."""
