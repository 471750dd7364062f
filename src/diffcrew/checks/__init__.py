"""Static checks, which need no model."""
