"""Real repositories and loopback servers for the tests."""
