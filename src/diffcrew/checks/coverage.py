"""Reads Cobertura and LCOV reports, to name the changed lines that no test reaches."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from xml.parsers import expat

from diffcrew.checks.hit import added_lines
from diffcrew.core.diff import FileDiff
from diffcrew.core.errors import DiffcrewError

REPORT_BYTES = 200_000_000
_LCOV_RECORD = re.compile(r"^[ \t]*(SF|DA):(.*)", re.MULTILINE)
_CURE = "Write it with `coverage xml`, `coverage lcov` or the like, and name that file."

Reached = dict[str, dict[int, bool]]


@dataclass(frozen=True)
class Coverage:
    """Whether each line that can run did, by the file's name in the report."""

    files: Mapping[str, Mapping[int, bool]]
    roots: tuple[str, ...] = ()  # the folders that those names start from


def read_coverage(data: bytes, name: object) -> Coverage:
    """`name` is what errors call the report."""
    if len(data) > REPORT_BYTES:
        raise DiffcrewError(f"{name} is over the limit of {REPORT_BYTES // 1_000_000} MB.")
    text = data.decode("utf-8-sig", errors="replace").lstrip()
    try:
        coverage = _cobertura(text) if text.startswith("<") else _lcov(text)
    except (ValueError, expat.ExpatError) as error:
        raise DiffcrewError(f"{name} is a broken coverage report: {error}.\n{_CURE}") from error
    if not coverage.files:
        raise DiffcrewError(f"{name} has no lines in Cobertura XML or LCOV, in UTF-8.\n{_CURE}")
    return coverage


def unreached(
    coverage: Coverage, files: Iterable[FileDiff], all_paths: Iterable[str] = ()
) -> dict[str, tuple[int, ...]]:
    """The added lines that did not run. `all_paths` of the repository tell namesakes apart."""
    added = {file.path: [number for number, _ in added_lines(file)] for file in files}
    reached = by_path(coverage, {*added, *all_paths})
    missed = {
        path: tuple(number for number in numbers if reached[path].get(number) is False)
        for path, numbers in added.items()
        if path in reached
    }
    return {path: numbers for path, numbers in missed.items() if numbers}


def by_path(coverage: Coverage, paths: Iterable[str]) -> dict[str, Mapping[int, bool]]:
    """The report's files under the repository's paths, wherever the tests ran."""
    known = set(paths)
    by_tail = defaultdict(list)
    for path in known:
        for tail in _tails(path):
            by_tail[tail].append(path)
    matches = []
    for name in coverage.files:
        full_names = [posixpath.normpath(posixpath.join(r, name)) for r in (*coverage.roots, "")]
        inside = [(tail, full) for full in full_names for tail in _tails(full) if tail in known]
        # A name from a package's own folder is the end of a path, and counts if only one fits.
        longer = by_tail.get(full_names[-1], [])
        if inside:
            path, full = max(inside, key=lambda pair: len(pair[0]))
            matches.append((len(full) - len(path), path, name))
        elif len(longer) == 1:
            matches.append((0, longer[0], name))
    # Of /ci/app.py and /ci/lib/app.py, the one nearer the root is app.py.
    return {path: coverage.files[name] for _, path, name in sorted(matches, reverse=True)}


def _tails(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _lcov(text: str) -> Coverage:
    files: Reached = {}
    name = ""
    for kind, value in _LCOV_RECORD.findall(text):
        if kind == "SF":
            name = value
        else:
            number, _, rest = value.partition(",")
            _record(files, name, number, rest.partition(",")[0])
    return Coverage(files)


def _cobertura(text: str) -> Coverage:
    files: Reached = {}
    roots: list[str] = []
    name = ""
    content: list[str] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal name
        content.clear()
        if tag == "class":
            name = attributes.get("filename", "")
        elif tag == "line" and "number" in attributes:  # Clover and JaCoCo have <line> too
            _record(files, name, attributes["number"], attributes.get("hits", ""))

    def end(tag: str) -> None:
        if tag == "source":
            roots.append(_slashed("".join(content)))

    def refuse_entity(*_: object) -> None:
        raise ValueError("it declares an XML entity, which no coverage tool writes")

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    parser.EndElementHandler = end
    parser.CharacterDataHandler = content.append
    parser.EntityDeclHandler = refuse_entity
    parser.Parse(text, True)
    return Coverage(files, tuple(roots))


def _record(files: Reached, name: str, number: str, hits: str) -> None:
    """A line that is listed twice, as by two test runs, ran if either says so."""
    if not name.strip():
        raise ValueError(f"line {number.strip()[:20]} belongs to no file")
    try:
        line, ran = int(number), float(hits) > 0
    except ValueError:
        given = f"{number[:20]!r} and {hits[:20]!r}"
        raise ValueError(f"{given} in {name.strip()!r} are not a line and its count") from None
    lines = files.setdefault(_slashed(name), {})
    lines[line] = ran or lines.get(line, False)


def _slashed(path: str) -> str:
    return path.strip().replace("\\", "/")
