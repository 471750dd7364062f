"""Reviews a pull request with a crew of subagents."""
