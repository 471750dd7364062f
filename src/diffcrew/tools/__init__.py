"""What agents can do: look things up, edit a copy, call MCP servers, run in a sandbox."""
