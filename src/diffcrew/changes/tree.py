"""The files of a commit, read from git's objects and never from the file system."""

import re
import subprocess
import threading
from contextlib import ExitStack
from typing import TYPE_CHECKING, NamedTuple

from diffcrew.core.errors import DiffcrewError

if TYPE_CHECKING:
    from diffcrew.changes.git import Repository

REGULAR, SYMLINK, SUBMODULE, _FOLDER = "100644", "120000", "160000", "40000"


class Entry(NamedTuple):
    """What a tree holds under one name."""

    mode: str
    id: str


def decode_path(name: bytes) -> str:
    r"""A byte that is not UTF-8 is spelled `\xe9`, so that every name is printable."""
    return name.decode(errors="backslashreplace")


class Objects:
    """Reads a repository's objects through processes that stay open, from any thread."""

    def __init__(self, repository: "Repository") -> None:
        self._repository = repository
        self._lock = threading.Lock()
        self._running = ExitStack()
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._folders: dict[str, dict[str, Entry]] = {}

    def read(self, name: str) -> bytes:
        return self._ask("--batch", name)[2]

    def size(self, name: str) -> int:
        return self._ask("--batch-check", name)[1]

    def folder(self, name: str) -> dict[str, Entry]:
        """The entries of a tree, or of a commit's top folder."""
        if name not in self._folders:
            tree, _, data = self._ask("--batch", f"{name}^{{tree}}")
            entries = re.findall(rb"(?s)0*(\d+) ([^\0]+)\0(.{%d})" % (len(tree) // 2), data)
            self._folders[name] = {
                decode_path(child): Entry(mode.decode(), id.hex()) for mode, child, id in entries
            }
        return self._folders[name]

    def close(self) -> None:
        with self._lock:
            self._running.close()

    def _ask(self, mode: str, name: str) -> tuple[bytes, int, bytes]:
        """An object's id, size and, in the mode --batch, content."""
        with self._lock:
            process = self._processes.get(mode)
            if process is None or process.poll() is not None:
                batch = self._repository.start("cat-file", mode)
                process = self._processes[mode] = self._running.enter_context(batch)
            questions, answers = process.stdin, process.stdout
            assert questions is not None
            assert answers is not None
            questions.write(f"{name}\n".encode())
            questions.flush()
            match answers.readline().split():
                case [id, _, size] if mode == "--batch-check":
                    return id, int(size), b""
                case [id, _, size]:
                    data = answers.read(int(size))
                    if answers.read(1):  # else git gave up halfway, as on a damaged object
                        return id, len(data), data
        raise DiffcrewError(
            f"git cannot read the object {name}.\n"
            "A partial clone must be able to reach its remote; otherwise run `git fsck`."
        )


class Tree:
    """A commit's files. Only the folders on the way to a path are read."""

    def __init__(self, repository: "Repository", id: str) -> None:
        self.repository = repository
        self.id = id
        self._paths: dict[str, tuple[str, ...]] = {}

    def entry(self, path: str) -> Entry | None:
        """The file, symlink, submodule or folder at a path. No symlink is followed."""
        entry = Entry(_FOLDER, self.id)
        for name in path.split("/") if path else ():
            child = entry.mode == _FOLDER and self.repository.objects.folder(entry.id).get(name)
            if not child:
                return None
            entry = child
        return entry

    def read(self, path: str) -> bytes | None:
        """A file's content or a symlink's target; None for anything else."""
        entry = self.entry(path)
        if entry is None or entry.mode in (_FOLDER, SUBMODULE):
            return None
        return self.repository.objects.read(entry.id)

    def size(self, path: str) -> int:
        """The bytes that `read` would give, without reading them."""
        entry = self.entry(path)
        if entry is None or entry.mode in (_FOLDER, SUBMODULE):
            return 0
        return self.repository.objects.size(entry.id)

    def paths(self, folder: str = "") -> tuple[str, ...]:
        """Every file below a folder, at any depth."""
        folder = folder.strip("/")
        if folder not in self._paths:
            self._paths[folder] = self._list(folder)
        return self._paths[folder]

    def _list(self, folder: str) -> tuple[str, ...]:
        entry = self.entry(folder)
        if entry is None or entry.mode != _FOLDER:
            return ()
        listing = self.repository.git("ls-tree", "-r", "-z", "--full-tree", entry.id)
        prefix = f"{folder}/" if folder else ""
        return tuple(
            prefix + record.partition("\t")[2]
            for record in decode_path(listing).split("\0")[:-1]
            if not record.startswith(SUBMODULE)
        )
