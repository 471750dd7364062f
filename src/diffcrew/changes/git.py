"""Runs git on a repository without changing it: what we write goes to a temporary store."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from diffcrew.changes.git_process import (
    FIXED,
    HARMLESS,
    LOCATION,
    NETWORK,
    GitError,
    git_command,
    inherited,
    run_git,
    unattended_ssh,
)
from diffcrew.changes.tree import Objects, Tree
from diffcrew.core.errors import DiffcrewError


class NotARepositoryError(DiffcrewError):
    """The folder is in no git repository."""

    def __init__(self, folder: Path) -> None:
        super().__init__(
            f"{folder} is not a git repository.\n"
            "Run diffcrew inside one, or pipe a diff to `diffcrew review -`."
        )


class Repository:
    """A user's repository, with a temporary bare one, the store, laid over its objects."""

    def __init__(self, folder: Path, store: Path) -> None:
        in_work_tree, object_format, own_dir, common_dir, index, up = _locate(folder)
        self.has_work_tree = in_work_tree == "true"
        self.git_dir = Path(common_dir)
        self.root = (folder / up).resolve() if self.has_work_tree else self.git_dir
        self.index = Path(index)
        self.store = store
        self.environment = {
            **inherited(HARMLESS),
            **FIXED,
            **({"GIT_WORK_TREE": str(self.root)} if self.has_work_tree else {}),
            "GIT_DIR": own_dir,
            "GIT_OBJECT_DIRECTORY": str(store / "objects"),
            "GIT_SHALLOW_FILE": str(store / "shallow"),
            # No such file: git neither spends time on the user's index nor writes to it.
            "GIT_INDEX_FILE": str(store / "no-index"),
        }
        self.credentials = inherited(NETWORK)
        self.objects = Objects(self)
        self._create_store(object_format)
        if self.is_partial:
            self.prepare_ssh(self.text("config", "core.sshCommand", ok=(0, 1)))

    @property
    def is_partial(self) -> bool:
        """Whether the clone fetches files only when they are read."""
        return any(self.git_dir.glob("objects/pack/*.promisor"))

    def prepare_ssh(self, configured: str | None) -> None:
        self.credentials |= unattended_ssh(configured)

    def git(
        self,
        *args: str,
        stdin: bytes | None = None,
        ok: tuple[int, ...] = (0,),
        env: Mapping[str, str] | None = None,
    ) -> bytes:
        """What a command prints. An exit code outside `ok` raises GitError."""
        environment = {**self.environment, **self.credentials, **(env or {})}
        return run_git(self.root, args, environment, stdin, ok)

    def text(self, *args: str, ok: tuple[int, ...] = (0,)) -> str:
        return self.git(*args, ok=ok).decode(errors="replace").strip()

    def in_store(
        self,
        *args: str,
        stdin: bytes | None = None,
        env: Mapping[str, str] | None = None,
        seconds: float | None = None,
    ) -> bytes:
        """Run a command that writes refs or history's cut-off points, and so needs a .git."""
        environment = {**inherited(HARMLESS), **FIXED, **self.credentials, **(env or {})}
        return run_git(
            self.root, args, {**environment, "GIT_DIR": str(self.store)}, stdin, seconds=seconds
        )

    @contextmanager
    def start(
        self, *args: str, env: Mapping[str, str] | None = None
    ) -> Iterator["subprocess.Popen[bytes]"]:
        """A running command with its three pipes. It is stopped on exit."""
        with subprocess.Popen(
            git_command(self.root, *args),
            env={**self.environment, **self.credentials, **(env or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            # Ctrl-C is for us: the report on what was found so far still reads files.
            start_new_session=True,
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def first_bytes(self, count: int, *args: str) -> bytes:
        """The start of what a command prints, for output that may not fit in memory."""
        with self.start(*args) as process:
            assert process.stdout is not None
            output = process.stdout.read(count)
            if len(output) < count:
                _, errors = process.communicate()
                if process.returncode:
                    raise GitError(args[0], errors)
            return output

    def resolve(self, revision: str, kind: str = "commit") -> str | None:
        """The id that a name stands for, or None when this clone has no such thing."""
        name = f"{revision}^{{{kind}}}"
        found = self.text("rev-parse", "--verify", "-q", "--end-of-options", name, ok=(0, 1, 128))
        return found if found.isalnum() else None

    def is_ancestor(self, older: str, newer: str) -> bool:
        """False, too, when this clone lacks either commit."""
        found = self.text("merge-base", older, newer, ok=(0, 1, 128))
        return found.startswith(older)

    def tree(self, revision: str) -> Tree:
        """The files of a commit or tree."""
        if re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", revision):
            return Tree(self, revision)
        found = self.resolve(revision) or self.resolve(revision, "tree")
        if not found:
            raise DiffcrewError(f"{revision!r} is no commit here. Check the name, or fetch it.")
        return Tree(self, found)

    def commit(self, tree: str, parent: str | None, message: str) -> str:
        parents = ("-p", parent) if parent else ()
        return self.text("commit-tree", "--no-gpg-sign", *parents, "-m", message, tree)

    def empty_commit(self) -> str:
        """What a repository with no commits is compared with."""
        return self.commit(self.text("mktree"), None, "No files")

    @contextmanager
    def scratch_index(self, start: str | None = None) -> Iterator[dict[str, str]]:
        """The `env` for an index of our own, which is empty or holds the files of `start`."""
        with tempfile.TemporaryDirectory(dir=self.store) as scratch:
            env = {"GIT_INDEX_FILE": os.path.join(scratch, "index")}
            if start:
                self.git("read-tree", "--no-sparse-checkout", start, env=env)
            yield env

    def write_tree(self, index: Mapping[str, str]) -> str:
        return self.git("write-tree", env=index).decode().strip()

    def snapshot(self, staged: bool) -> str:
        """A commit of the index, or of the work tree with its untracked files; or else HEAD."""
        if not self.has_work_tree:
            raise DiffcrewError(f"{self.root} has no work tree. Name commits with --base, --head.")
        with self.scratch_index() as env:
            if self.index.exists():
                # By the index's own time git knows which of its entries may be stale.
                shutil.copy2(self.index, env["GIT_INDEX_FILE"])
            if not staged:
                self.git("add", "--all", env=env)
            try:
                tree = self.write_tree(env)
            except GitError as error:
                if "unmerged" not in error.detail:
                    raise
                raise DiffcrewError(
                    "The index has unresolved conflicts. Resolve and `git add` them first."
                ) from error
        head = self.resolve("HEAD")
        if head and tree == self.resolve(head, "tree"):
            return head
        return self.commit(tree, head, "Uncommitted changes")

    def cut_off(self) -> set[str]:
        """The commits whose parents a shallow clone lacks."""
        shallow = self.store / "shallow"
        return set(shallow.read_text().split()) if shallow.exists() else set()

    def _create_store(self, object_format: str) -> None:
        for folder in ("refs", "objects/info", "objects/pack"):
            (self.store / folder).mkdir(parents=True)
        (self.store / "HEAD").write_text("ref: refs/heads/none\n")
        (self.store / "config").write_text(
            "[core]\nrepositoryformatversion = 1\nbare = true\n"
            f"[extensions]\nobjectformat = {object_format}\n"
        )
        (self.store / "objects/info/alternates").write_bytes(bytes(self.git_dir / "objects"))
        if (self.git_dir / "shallow").exists():
            shutil.copyfile(self.git_dir / "shallow", self.store / "shallow")


@contextmanager
def find_repository(folder: Path) -> Iterator[Repository | None]:
    """The repository that holds a folder, if any. Its store is removed on exit."""
    with tempfile.TemporaryDirectory(prefix="diffcrew-") as store:
        try:
            repository = Repository(folder, Path(store))
        except NotARepositoryError:
            repository = None
        if repository is None:
            yield None
            return
        with closing(repository.objects):
            yield repository


@contextmanager
def open_repository(folder: Path) -> Iterator[Repository]:
    with find_repository(folder) as repository:
        if repository is None:
            raise NotARepositoryError(folder)
        yield repository


def _locate(folder: Path) -> list[str]:
    if not shutil.which("git"):
        raise DiffcrewError("git is not on the PATH. Install git 2.32 or later.")
    questions = (
        *("--is-inside-work-tree", "--show-object-format", "--path-format=absolute"),
        *("--git-dir", "--git-common-dir", "--git-path", "index", "--show-cdup"),
    )
    # `git commit` tells its hooks through GIT_INDEX_FILE what is about to be committed.
    environment = {**inherited(HARMLESS), **inherited(LOCATION), **FIXED}
    try:
        answers = run_git(folder, ("rev-parse", *questions), environment)
    except GitError as error:
        if "not a git repository" in error.detail:
            raise NotARepositoryError(folder) from error
        raise
    return os.fsdecode(answers).split("\n")[:6]
