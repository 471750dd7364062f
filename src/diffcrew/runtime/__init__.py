"""The agent loop, delegation, hooks and transcripts."""
