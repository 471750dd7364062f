"""Conflict markers that a merge left behind."""

import re
from collections.abc import Iterator

from diffcrew.checks.hit import Hit, added_lines
from diffcrew.core.diff import FileDiff
from diffcrew.core.words import Words

# git always writes a label. A bare run is a heading's underline, and SEARCH an editing prompt's.
_MARKER = re.compile(r"\ufeff?(<{7}|>{7}) (?!SEARCH$|REPLACE$)\S")


def conflict_markers(file: FileDiff, say: Words) -> Iterator[Hit]:
    """One hit for a conflict, at its first marker."""
    is_open = False
    for number, text in added_lines(file):
        if marker := _MARKER.match(text):
            opens = marker[1].startswith("<")
            if opens or not is_open:
                title = say("Unresolved merge conflict")
                detail = say("Keep the side that is meant and delete the markers.")
                yield Hit("conflict-marker", file, number, "high", title, detail)
            is_open = opens
