"""Finds the two commits that a piped diff lies between, making those that do not exist."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from diffcrew.changes.git import Repository
from diffcrew.changes.piped import HUNK, Section
from diffcrew.changes.tree import REGULAR, Tree
from diffcrew.core.errors import DiffcrewError

_RECENT_COMMITS = 100
_PLAIN_NAME = re.compile(r"(?!\.\.?$|(?i:\.git)$)[^\\\0]+")


class _File(NamedTuple):
    mode: str
    content: bytes


_Files = dict[str, _File | None]


class _MisfitError(Exception):
    """The diff was not made from these files."""


def fit(repository: Repository, sections: Sequence[Section]) -> tuple[str, str] | None:
    """The old and new commit, if either side of the diff is HEAD or its new side the work tree."""
    paths = {
        path
        for section in sections
        for path in (section.file.path, section.file.old_path, section.copied_from)
        if path
    }
    if not all(_PLAIN_NAME.fullmatch(name) for path in paths for name in path.split("/")):
        return None
    head = repository.resolve("HEAD") or repository.empty_commit()
    committed = _read(repository.tree(head), paths)
    # Lines added at a file's end fit both ways; the side with more lines is the better proof.
    patch = b"".join(section.patch for section in sections)
    grows = patch.count(b"\n+") >= patch.count(b"\n-")
    for backwards in (grows, not grows):
        if other := _other_side(committed, sections, backwards):
            made = _commit(repository, head, other)
            return (_existing(repository, made, head), head) if backwards else (head, made)
    with suppress(DiffcrewError):  # no work tree, or one that git cannot read
        edited = _read(repository.tree(repository.snapshot(staged=False)), paths)
        if before := _other_side(edited, sections, backwards=True):
            old = _existing(repository, _commit(repository, head, before), head)
            return old, _commit(repository, head, edited)
    return None


def _read(tree: Tree, paths: set[str]) -> _Files:
    files: _Files = {}
    for path in paths:
        entry, content = tree.entry(path), tree.read(path)
        files[path] = _File(entry.mode, content) if entry and content is not None else None
    return files


def _other_side(files: _Files, sections: Sequence[Section], backwards: bool) -> _Files | None:
    # `git format-patch` puts the oldest commit first, `git log -p` the newest.
    for ordered in (sections[::-1], sections) if backwards else (sections, sections[::-1]):
        result = dict(files)
        with suppress(_MisfitError):
            for section in ordered:
                _apply(result, section, backwards)
            return result
    return None


def _apply(files: _Files, section: Section, backwards: bool) -> None:
    file = section.file
    if backwards and section.copied_from and files[file.path]:
        files[file.path] = None
        return
    old = section.copied_from or (None if file.status == "added" else file.old_path or file.path)
    new = None if file.status == "deleted" else file.path
    sides = [(old, file.old_mode, section.blobs[0]), (new, file.new_mode, section.blobs[1])]
    (source, source_mode, blob), (target, mode, _) = sides[::-1] if backwards else sides
    start = files[source] if source else _File(REGULAR, b"")
    if start is None or (target and target != source and files[target]):
        raise _MisfitError
    if source and (source_mode not in (None, start.mode) or not _has_id(start.content, blob)):
        raise _MisfitError
    content = _patched(start.content, section.patch, backwards)
    if (content and not target) or mode not in (None, REGULAR, "100755", "120000"):
        raise _MisfitError
    if source and not section.copied_from:
        files[source] = None
    if target:
        files[target] = _File(mode or start.mode, content)


def _has_id(content: bytes, prefix: str) -> bool:
    blob = b"blob %d\0%b" % (len(content), content)
    ids = (hashlib.new(name, blob, usedforsecurity=False) for name in ("sha1", "sha256"))
    return any(id.hexdigest().startswith(prefix) for id in ids)


def _patched(content: bytes, patch: bytes, backwards: bool) -> bytes:
    """Each hunk must match at the very line that it names, so findings keep the diff's numbers."""
    lines = re.findall(rb"[^\n]*\n|[^\n]+", content)
    dropped, gained = (b"+", b"-") if backwards else (b"-", b"+")
    result: list[bytes] = []
    at = 0
    for line, no_newline in re.findall(rb"([^\n]*\n)(\\[^\n]*\n)?", patch):
        if header := HUNK.match(line):
            first, count = header.group(3, 4) if backwards else header.group(1, 2)
            start = int(first) - bool(int(count or 1))
            if not at <= start <= len(lines):
                raise _MisfitError
            result += lines[at:start]
            at = start
            continue
        text = line[1:-1] if no_newline else line[1:]
        if line[:1] != gained:
            if lines[at : at + 1] != [text]:
                raise _MisfitError
            at += 1
        if line[:1] != dropped:
            result.append(text)
    return b"".join(result + lines[at:])


def _commit(repository: Repository, parent: str, files: Mapping[str, _File | None]) -> str:
    """fast-import rewrites only the folders that change; an index would list every file."""
    script = [b"commit refs/piped\nmark :1\ncommitter diffcrew <> 0 +0000\ndata 0"]
    script.append(f"from {parent}".encode())
    for path, file in sorted(files.items(), key=lambda item: item[1] is not None):
        quoted = b'"%b"' % b"".join(b"\\%03o" % byte for byte in path.encode())
        if file is None:
            script.append(b"D " + quoted)
        else:
            script.append(b"M %b inline %b" % (file.mode.encode(), quoted))
            script.append(b"data %d\n%b" % (len(file.content), file.content))
    stdin = b"\n".join([*script, b"", b"get-mark :1\n"])
    return repository.in_store("fast-import", "--quiet", "--force", stdin=stdin).decode().strip()


def _existing(repository: Repository, made: str, head: str) -> str:
    """The recent commit that has the same files as one that we made, or else that one."""
    tree = repository.resolve(made, "tree")
    log = repository.text("log", f"-{_RECENT_COMMITS}", "--format=%T %H", head, "--")
    return next((line.split()[1] for line in log.split("\n") if line.split()[0] == tree), made)
