"""A real MCP server: on stdio, or over HTTP on the listening socket whose number is given."""

import json
import os
import socket
import subprocess
import sys

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

server = MCPServer("shop")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def price(item: str) -> str:
    """What an item costs."""
    if item != "tea":
        raise ToolError(f"We sell no {item}.")
    return "3 euros"


@server.tool()
def surroundings() -> str:
    """Starts a child that would outlive the server, and says where both are."""
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    ids = [os.getpid(), subprocess.Popen(["sleep", "60"], **quiet).pid]
    return json.dumps({"folder": os.getcwd(), "variables": list(os.environ), "processes": ids})


@server.tool()
def team(context: Context) -> str:
    """The X-Team header of the request."""
    return context.request_context.request.headers["x-team"]


@server.tool(annotations=ToolAnnotations(read_only_hint=False))
def crash() -> str:
    """Ends the server in the middle of a call."""
    os._exit(1)


if __name__ == "__main__":
    if sys.argv[1:]:
        app = server.sse_app() if sys.argv[1] == "sse" else server.streamable_http_app()
        listener = socket.socket(fileno=int(sys.argv[2]))
        uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
    else:
        server.run()
