"""A diff on standard input: reading it, and finding its commits."""
