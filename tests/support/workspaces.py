"""Calls tools the way the agent loop does."""

import asyncio
import subprocess
from contextlib import contextmanager

from diffcrew.changes.git import open_repository
from diffcrew.changes.source import Trees
from diffcrew.tools.edits import edit_tools
from diffcrew.tools.lookups import lookup_tools
from diffcrew.tools.workspace import Workspace


@contextmanager
def open_workspace(repo, base="main", head="HEAD"):
    with open_repository(repo) as repository:
        start = repository.tree(base)
        yield Workspace(Trees(repository, start, start, repository.tree(head)))


def tools_of(workspace):
    return {tool.name: tool for tool in (*lookup_tools(workspace), *edit_tools(workspace))}


def call(workspace, name, /, **arguments):
    return asyncio.run(tools_of(workspace)[name].run(arguments))


def is_running(process_id):
    """A zombie, which only waits to be collected, is not."""
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(process_id)], capture_output=True)
    return state.stdout.strip()[:1] not in (b"", b"Z")


async def written(path):
    """Wait for a line that another process writes."""
    async with asyncio.timeout(30):
        while not (path.exists() and path.read_text().endswith("\n")):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    return path.read_text()
