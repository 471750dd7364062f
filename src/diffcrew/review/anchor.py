"""Finds the lines that a quote comes from. Models miscount lines, but they copy well."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby

from diffcrew.core.diff import Line
from diffcrew.review.code import Code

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

    def doubt(self, near: int) -> int:
        """In lines: how far it is from where it was expected, plus what else speaks against it."""
        is_added = any(line.kind == "+" for line in self.lines)
        unchanged = 0 if is_added else 2 if self.is_removed else 4
        return abs(self.line - near) + unchanged + (0 if self.is_whole else 6)


def locate(
    code: Code, path: str, quote: str, near: int, others: Sequence[str] = ()
) -> Anchor | None:
    """The likeliest match in `path`, or else the only one in the diffs of `others`."""
    path = _meant(code, path)
    first, *rest = _GAP.split(quote)
    if rest and (start := locate(code, path, first, near, others)):
        return _through(code, start, rest[-1])
    for reading in _readings(quote):
        matches = in_file(code, path, reading)
        if anchor := min(matches, key=lambda match: match.doubt(near), default=None):
            return anchor if reading == quote else _partial(anchor, quote)
        elsewhere = [a for other in others for a in _in_diff(code, other, reading)]
        if len(elsewhere) == 1:
            return _partial(elsewhere[0], quote)
    return None


def in_file(code: Code, path: str, quote: str) -> Iterator[Anchor]:
    """Every match in a file's diff, then in its head."""
    yield from _in_diff(code, path, quote)
    yield from _matches(path, code.head_lines(path), quote)


def squashed(text: str) -> str:
    return "".join(text.split())


def _through(code: Code, start: Anchor, last: str) -> Anchor:
    """From a block's first lines to its last ones. Indentation tells one `}` from another."""
    below = code.around(start.path, start.end_line + 1, start.line + MAX_BLOCK_LINES)
    ends = list(_matches(start.path, [line for line in below if line.new], last))
    if start.is_removed or not ends:
        return replace(start, is_whole=False)
    end = min(ends, key=lambda each: (each.quote.rstrip() != last.rstrip(), not each.is_whole))
    lines = [line for line in code.around(start.path, start.line, end.end_line) if line.new]
    is_sure = start.is_whole and end.is_whole and len(ends) == 1
    return Anchor(start.path, start.line, end.end_line, tuple(lines), is_sure)


def _meant(code: Code, path: str) -> str:
    for name in (path, re.sub(r"^(\./|/|[ab]/)", "", path)):
        if name in code.files or name in code.renamed:
            return name if name in code.files else code.renamed[name]
    return path.removeprefix("./")


def _in_diff(code: Code, path: str, quote: str) -> Iterator[Anchor]:
    for hunk in code.files[path].hunks if path in code.files else ():
        yield from _matches(path, [line for line in hunk.lines if line.new], quote)
        for match in _matches(path, [line for line in hunk.lines if line.old], quote):
            if match.is_removed:
                line = _survivor(hunk.lines, match.lines)
                yield Anchor(path, line, line, match.lines, match.is_whole)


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
