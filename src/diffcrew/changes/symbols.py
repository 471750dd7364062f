"""Facts about the changed files, parsed on first use and shared by grouping and context."""

import re
import sys
import threading
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from diffcrew.changes.languages import language_of
from diffcrew.changes.outline import Definition, Outline
from diffcrew.changes.parser import Parser
from diffcrew.changes.source import Trees
from diffcrew.changes.tree import Tree
from diffcrew.core.diff import FileDiff

IDENTIFIER = re.compile(r"\b[^\W\d]\w{2,80}\b")
COMPOUND = re.compile(r"[^\W_]_+[^\W_]|[a-z0-9][A-Z]|[A-Z]{2}[a-z]")


@dataclass(frozen=True)
class Symbols:
    """What a change does to the names of one file."""

    functions: tuple[Definition, ...] = ()  # those of the head that hold or border a change
    imports: tuple[str, ...] = ()  # the head's import statements, or a deleted file's
    new: tuple[Definition, ...] = ()  # the head's name or signature, which the base lacks
    gone: tuple[Definition, ...] = ()  # the base's name or signature, which the head lacks
    edited: frozenset[str] = frozenset()  # names whose definition holds a changed line


class Index:
    """Parses each version of a file once at most. Thread-safe."""

    def __init__(self, files: Sequence[FileDiff], trees: Trees | None) -> None:
        self._files = {file.path: file for file in files}
        self._trees = trees
        self._symbols: dict[str, Symbols] = {}
        self._parser = Parser()
        self._lock = threading.Lock()

    def symbols(self, path: str) -> Symbols:
        with self._lock:
            if path not in self._symbols:
                self._symbols[path] = self._parse(self._files[path])
            return self._symbols[path]

    def _parse(self, file: FileDiff) -> Symbols:
        language = language_of(file.path)
        if language is None or not file.hunks:
            return Symbols()
        if self._trees:
            before = read_lines(self._trees.base, file.old_path or file.path)
            after = read_lines(self._trees.head, file.path)
            removed = [line.old or 0 for line in file.lines if line.kind == "-"]
            added = [line.new or 0 for line in file.lines if line.kind == "+"]
        else:
            # The parser recovers from gaps well enough to find most names in bare hunks.
            old = [line for line in file.lines if line.kind != "+"]
            new = [line for line in file.lines if line.kind != "-"]
            before, after = [line.text for line in old], [line.text for line in new]
            removed = [number for number, line in enumerate(old, 1) if line.kind == "-"]
            added = [number for number, line in enumerate(new, 1) if line.kind == "+"]
        base, head = (self._parser.outline(lines, language) for lines in (before, after))
        if base is None or head is None:
            return Symbols()
        shown = [line.new for line in file.lines if line.new]
        edited = [*_holding(base.definitions, removed), *_holding(head.definitions, added)]
        return Symbols(
            functions=tuple(
                found for found in _holding(head.definitions, shown) if found.kind == "function"
            ),
            imports=head.imports if after else base.imports,
            new=_lacking(head, base),
            gone=_lacking(base, head),
            edited=frozenset(found.name for found in edited if not found.local),
        )


def read_lines(tree: Tree, path: str) -> list[str]:
    """Lines as git counts them: a form feed or a lone CR ends none."""
    text = (tree.read(path) or b"").decode("utf-8-sig", errors="replace")
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def identifiers(file: FileDiff, kinds: str) -> frozenset[str]:
    """The words on a file's lines of these kinds, such as "+-"."""
    text = "\n".join(line.text for line in file.lines if line.kind in kinds)
    return frozenset(map(sys.intern, set(IDENTIFIER.findall(text))))


def is_distinctive(name: str) -> bool:
    """`parse_invoice` means one thing in a repository; `parse` may mean many."""
    return COMPOUND.search(name) is not None and not name.endswith("__")


def _holding(definitions: Iterable[Definition], numbers: Sequence[int]) -> list[Definition]:
    return [
        found
        for found in definitions
        if bisect_left(numbers, found.start) < bisect_left(numbers, found.end + 1)
    ]


def _lacking(outline: Outline, other: Outline) -> tuple[Definition, ...]:
    known = {(found.owner, found.name, found.signature) for found in other.definitions}
    return tuple(
        found
        for found in outline.definitions
        if found.name
        and not found.local
        and (found.owner, found.name, found.signature) not in known
    )
