"""What the checks find, before it is masked, given an id and turned into a finding."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from diffcrew.core.diff import FileDiff
from diffcrew.core.findings import Severity


@dataclass(frozen=True)
class Hit:
    """A problem at an added line. The title and detail hold none of the file's text."""

    rule: str
    file: FileDiff
    line: int
    severity: Severity
    title: str
    detail: str
    subject: str = field(default="", repr=False)  # tells hits on one line apart; only hashed


@dataclass(frozen=True)
class Note:
    """What a check could not do."""

    text: str


def added_lines(file: FileDiff) -> Iterator[tuple[int, str]]:
    return ((line.new, line.text) for line in file.lines if line.kind == "+" and line.new)


def first_changed_line(file: FileDiff) -> int:
    kept = (line.new for line in file.lines if line.new)
    return next((number for number, _ in added_lines(file)), None) or next(kept, 1)
