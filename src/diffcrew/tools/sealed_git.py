"""A git that sees a repository's objects, and nothing else of it."""

import asyncio
import hashlib
import os
import subprocess
import tempfile
import threading
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from diffcrew.changes.tree import Tree
from diffcrew.core.errors import DiffcrewError, ToolError
from diffcrew.tools.process import Finished, run_process

MAX_PROCESSES = 8
MAX_REMEMBERED_BYTES = 100_000
TIMEOUT_SECONDS = 20
STORE_VARIABLES = ("GIT_OBJECT_DIRECTORY", "GIT_SHALLOW_FILE")
CONFIG = """\
[core]
repositoryformatversion = 1
bare = true
quotepath = false
[extensions]
objectformat = {algorithm}
"""
# These outrank any .gitattributes, so files are written byte for byte.
ATTRIBUTES = "* -text -filter -ident !working-tree-encoding\n"


class SealedGit:
    """Runs git in an empty bare repository that borrows the objects of a tree's repository.

    There is no work tree, index, branch, stash, reflog or note to read there, and no setting,
    attribute or hook that could name a program.
    """

    def __init__(self, tree: Tree) -> None:
        outer = tree.repository.environment
        algorithm = "sha1" if len(tree.id) == 40 else "sha256"
        self.empty_tree = hashlib.new(algorithm, b"tree 0\0").hexdigest()
        self._folder = Path(tempfile.mkdtemp(prefix="sealed-", dir=tree.repository.store))
        _lay_out(self._folder, algorithm)
        self._environment = {name: outer[name] for name in STORE_VARIABLES} | {
            "PATH": os.environ.get("PATH", os.defpath),
            "LC_ALL": "C.UTF-8",
            "GIT_DIR": str(self._folder),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_ATTR_NOSYSTEM": "1",
        }
        self._tree = tree
        self._may_lack_files = tree.repository.is_partial
        self._fetching = threading.Lock()
        self._slots = asyncio.Semaphore(MAX_PROCESSES)
        self._calls: dict[tuple[str, ...], asyncio.Task[Finished]] = {}
        self._waiters: Counter[tuple[str, ...]] = Counter()

    def fetch_files(self) -> None:
        """A partial clone fetches files as it reads them, but the sealed git has no remote."""
        with self._fetching:
            if self._may_lack_files:
                # Counting lines makes git fetch all that is missing at once.
                ends = (self.empty_tree, self._tree.id)
                self._tree.repository.git("diff-tree", "-r", "--shortstat", *ends)
                self._may_lack_files = False

    def run(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        """Run one of our own commands, blocking."""
        done = subprocess.run(
            ["git", *args],
            input=stdin,
            cwd=self._folder,
            env={**self._environment, **(env or {})},
            capture_output=True,
        )
        if done.returncode:
            raise DiffcrewError(f"git failed: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout

    async def ask(self, *args: str) -> Finished:
        """Run a look-up. Objects never change, so callers with the same words share one run."""
        if args not in self._calls:
            self._calls[args] = asyncio.create_task(self._look_up(args))
        call = self._calls[args]
        self._waiters[args] += 1
        try:
            return await asyncio.shield(call)
        finally:
            self._waiters[args] -= 1
            if not self._waiters[args] and not _is_worth_keeping(call):
                del self._calls[args]
                call.cancel()
                await asyncio.gather(call, return_exceptions=True)

    async def _look_up(self, args: tuple[str, ...]) -> Finished:
        async with self._slots:
            try:
                if self._may_lack_files and args[0] == "grep":
                    await asyncio.to_thread(self.fetch_files)
                argv = ["git", *args]
                return await run_process(argv, self._folder, self._environment, TIMEOUT_SECONDS)
            except TimeoutError:
                raise ToolError(f"Stopped after {TIMEOUT_SECONDS} s. Ask for less.") from None
            except (DiffcrewError, OSError, ValueError) as error:  # the last: a NUL in a word
                raise ToolError(f"git cannot run this: {error}") from error


def output_of(done: Finished) -> bytes:
    """What a look-up printed. Exit code 1 without a message only means "no match"."""
    if done.code and not done.is_cut and (done.stderr or done.code != 1):
        raise ToolError(done.stderr.decode(errors="replace").strip()[:500] or "git failed.")
    return done.stdout


def _is_worth_keeping(call: asyncio.Task[Finished]) -> bool:
    if not call.done() or call.cancelled() or call.exception():
        return False
    return len(call.result().stdout) <= MAX_REMEMBERED_BYTES


def _lay_out(folder: Path, algorithm: str) -> None:
    (folder / "refs").mkdir()
    (folder / "info").mkdir()
    (folder / "HEAD").write_text("ref: refs/heads/none\n")
    (folder / "config").write_text(CONFIG.format(algorithm=algorithm))
    (folder / "info" / "attributes").write_text(ATTRIBUTES)
