"""Finds the lines that a quote comes from. Models miscount lines, but they copy well."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby

from diffcrew.core.diff import FileDiff, Line
from diffcrew.core.files import Files
from diffcrew.core.findings import Finding
from diffcrew.masking.secrets import mask

EXCERPT_MARGIN, EXCERPT_LINES, EXCERPT_WIDTH = 2, 12, 240
MAX_QUOTE, MAX_BLOCK_LINES = 2_000, 30
LEAST_TELLING_LINE = 12  # characters; a shorter line is too common to stand for a longer quote
_GAP = re.compile(r"\n[ \t+-]*(?:\.\.\.|…)[ \t]*\n")
_COPIED_PREFIX = re.compile(r"(?m)^(?:[+-]| *\d+[\t:→])")


@dataclass(frozen=True)
class Anchor:
    """Where a quote stands. For removed code, `line` is the nearest surviving line."""

    path: str
    line: int
    end_line: int
    lines: tuple[Line, ...]
    is_whole: bool  # the quote is these lines and all of them

    @property
    def is_removed(self) -> bool:
        return any(line.kind == "-" for line in self.lines)

    @property
    def quote(self) -> str:
        return "\n".join(line.text for line in self.lines)


class Code:
    """The masked text of a change and of its head, as the agents see it."""

    def __init__(self, files: Sequence[FileDiff], head: Files | None) -> None:
        self.files = {file.path: file for file in files}
        self._renamed = {file.old_path: file.path for file in files if file.old_path}
        self._head = head
        self._head_lines: dict[str, list[Line]] = {}

    def locate(self, path: str, quote: str, near: int, others: Sequence[str] = ()) -> Anchor | None:
        """The likeliest match in `path`, or else the only one in the diffs of `others`."""
        path = self._meant(path)
        first, *rest = _GAP.split(quote)
        if rest and (start := self.locate(path, first, near, others)):
            return self._through(start, rest[-1])
        for reading in _readings(quote):
            if anchor := _likeliest(self._in_file(path, reading), near):
                return anchor if reading == quote else _partial(anchor, quote)
            elsewhere = [a for other in others for a in self._in_diff(other, reading)]
            if len(elsewhere) == 1:
                return _partial(elsewhere[0], quote)
        return None

    def follow(self, finding: Finding) -> Anchor | None:
        """Where an earlier finding's code stands now, if it is still there, or still removed."""
        is_cut = len(finding.quote) == MAX_QUOTE
        matches = (
            match
            for match in self._in_file(finding.path, finding.quote)
            if match.is_removed == finding.removed and (match.is_whole or is_cut)
        )
        return _likeliest(matches, finding.line)

    def remnant(self, finding: Finding) -> Anchor | None:
        """A line of an earlier finding's block that has outlived an edit to the rest."""
        rows = sorted(finding.quote.split("\n"), key=lambda row: -len(row.strip()))
        telling = (row for row in rows if len(squashed(row)) >= LEAST_TELLING_LINE)
        anchors = (self.follow(finding.model_copy(update={"quote": row})) for row in telling)
        return next(filter(None, anchors), None)

    def head_lines(self, path: str) -> list[Line]:
        if path not in self._head_lines:
            data = self._head.read(path) if self._head else None
            text = mask((data or b"").decode(errors="replace"))
            rows = text.removesuffix("\n").split("\n") if text else []
            self._head_lines[path] = [
                Line(" ", None, number, row.removesuffix("\r"))
                for number, row in enumerate(rows, 1)
            ]
        return self._head_lines[path]

    def around(self, path: str, first: int, last: int) -> list[Line]:
        """Lines first..last of the head, with the change's marks and the lines that it removed."""
        shown = {
            (n, 0): line for n, line in enumerate(self.head_lines(path)[:last], 1) if n >= first
        }
        for hunk in self.files[path].hunks if path in self.files else ():
            position = next((line.new for line in hunk.lines if line.new), 1) - 1
            for line in hunk.lines:
                position = line.new or position
                if first - (line.kind == "-") <= position <= last:
                    shown[position, 0 if line.new else line.old or 0] = line
        return [shown[key] for key in sorted(shown)]

    def placed(self, finding: Finding) -> Finding:
        """The finding with its code, and with what a forge needs to show it on its line."""
        if finding.rule == "secret-in-history":  # its line is that of an earlier commit
            return finding
        file = self.files.get(finding.path)
        hunks = file.hunks if file else ()
        numbered = ({line.new: line for line in hunk.lines} for hunk in hunks)
        home = next((lines for lines in numbered if finding.line in lines), {})
        excerpt = self._excerpt(finding) if finding.quote else []
        return finding.model_copy(
            update={
                "old_path": file.old_path if file else None,
                "old_line": home[finding.line].old if home else None,
                "inline": finding.end_line in home and finding.severity != "low",
                "excerpt": tuple(line._replace(text=line.text[:EXCERPT_WIDTH]) for line in excerpt),
            }
        )

    def _excerpt(self, finding: Finding) -> list[Line]:
        first, last = finding.line - EXCERPT_MARGIN, finding.end_line + EXCERPT_MARGIN
        lines = self.around(finding.path, first, last)
        if not finding.removed:
            return [line for line in lines if line.new][:EXCERPT_LINES]
        quoted = finding.quote.split("\n")[0]
        start = next((index for index, line in enumerate(lines) if quoted in line.text), 0)
        return lines[max(0, start - EXCERPT_MARGIN) :][:EXCERPT_LINES]

    def _through(self, start: Anchor, last: str) -> Anchor:
        """From a block's first lines to its last ones. Indentation tells one `}` from another."""
        below = self.around(start.path, start.end_line + 1, start.line + MAX_BLOCK_LINES)
        ends = list(_matches(start.path, [line for line in below if line.new], last))
        if start.is_removed or not ends:
            return replace(start, is_whole=False)
        end = min(ends, key=lambda each: (each.quote.rstrip() != last.rstrip(), not each.is_whole))
        lines = [line for line in self.around(start.path, start.line, end.end_line) if line.new]
        is_sure = start.is_whole and end.is_whole and len(ends) == 1
        return Anchor(start.path, start.line, end.end_line, tuple(lines), is_sure)

    def _meant(self, path: str) -> str:
        for name in (path, re.sub(r"^(\./|/|[ab]/)", "", path)):
            if name in self.files or name in self._renamed:
                return name if name in self.files else self._renamed[name]
        return path.removeprefix("./")

    def _in_file(self, path: str, quote: str) -> Iterator[Anchor]:
        yield from self._in_diff(path, quote)
        yield from _matches(path, self.head_lines(path), quote)

    def _in_diff(self, path: str, quote: str) -> Iterator[Anchor]:
        for hunk in self.files[path].hunks if path in self.files else ():
            yield from _matches(path, [line for line in hunk.lines if line.new], quote)
            for match in _matches(path, [line for line in hunk.lines if line.old], quote):
                if match.is_removed:
                    line = _survivor(hunk.lines, match.lines)
                    yield Anchor(path, line, line, match.lines, match.is_whole)


def squashed(text: str) -> str:
    return "".join(text.split())


def _readings(quote: str) -> Iterator[str]:
    """The quote as given, then as it would be without the usual slips of copying."""
    rows = quote.split("\n")
    new_side = _COPIED_PREFIX.sub("", "\n".join(row for row in rows if not row.startswith("-")))
    longest = max(_COPIED_PREFIX.sub("", quote).split("\n"), key=lambda row: len(row.strip()))
    telling = longest if len(squashed(longest)) >= LEAST_TELLING_LINE else ""
    readings = (quote, _COPIED_PREFIX.sub("", quote), new_side, telling)
    return (reading for reading in dict.fromkeys(readings) if reading.strip())


def _partial(anchor: Anchor, quote: str) -> Anchor:
    is_whole = squashed(_COPIED_PREFIX.sub("", quote)) == squashed(anchor.quote)
    return replace(anchor, is_whole=is_whole)


def _matches(path: str, lines: Sequence[Line], quote: str) -> Iterator[Anchor]:
    rows, wanted = [squashed(line.text) for line in lines], squashed(quote)
    ends = list(accumulate(map(len, rows)))
    hits = (hit.span() for hit in re.finditer(re.escape(wanted), "".join(rows)) if wanted)
    spans = ((bisect_right(ends, start), bisect_right(ends, end - 1)) for start, end in hits)
    for (first, last), _ in groupby(spans):
        found = tuple(lines[first : last + 1])
        is_whole = "".join(rows[first : last + 1]) == wanted
        yield Anchor(path, found[0].new or 0, found[-1].new or 0, found, is_whole)


def _survivor(hunk: Sequence[Line], removed: Sequence[Line]) -> int:
    """The line that now stands where the removed ones did, or else the last one before them."""
    start = hunk.index(next(line for line in removed if line.kind == "-"))
    outwards = [*hunk[start:], *reversed(hunk[:start])]
    return next((line.new for line in outwards if line.new), 1)


def _likeliest(matches: Iterable[Anchor], near: int) -> Anchor | None:
    return min(matches, key=lambda anchor: _doubt(anchor, near), default=None)


def _doubt(anchor: Anchor, near: int) -> int:
    """In lines: how far a match is from the model's guess, plus what else speaks against it."""
    is_added = any(line.kind == "+" for line in anchor.lines)
    unchanged = 0 if is_added else 2 if anchor.is_removed else 4
    return abs(anchor.line - near) + unchanged + (0 if anchor.is_whole else 6)
