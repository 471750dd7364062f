"""Makes commits of a piped diff in the temporary store, so that agents can look around it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from diffcrew.changes.git import Repository
from diffcrew.changes.git_process import GitError
from diffcrew.changes.piped.sections import Section
from diffcrew.changes.piped.unified import Patch
from diffcrew.changes.tree import decode_path
from diffcrew.core.errors import DiffcrewError

_RECENT_COMMITS = 500


class Fit(NamedTuple):
    """The two sides of a diff, and the clone's own commit that it was found at."""

    base: str
    head: str
    anchor: str


class _Side(NamedTuple):
    """A commit that may be one side of the diff."""

    commit: str
    is_new: bool
    anchor: str


def fit(repository: Repository, patches: Sequence[Patch]) -> Fit | None:
    """Where the patches, oldest first, belong in this clone. Binary files are left out."""
    sections = _text_sections(patches)
    if not sections:
        return None
    for side in _sides(repository, patches):
        if _ids_agree(repository, side.commit, sections, side.is_new):
            # Without context lines, only the ids show that a hunk is in its place.
            exact = all(section.old_id or not section.hunks for section in sections)
            if found := _fit_at(repository, side, patches, exact):
                other = found.base if side.is_new else found.head
                if not _ids_agree(repository, other, sections, not side.is_new):
                    raise DiffcrewError(
                        "The diff does not give the files that its `index` lines name: it is cut "
                        "short, edited or made with -w.\nPipe it again, whole and unedited."
                    )
                return found
    head = repository.resolve("HEAD")
    return _fit_at(repository, _Side(head, False, head), patches, exact=False) if head else None


def without(repository: Repository, commit: str, sections: Iterable[Section]) -> str:
    """A commit less the files that these sections change."""
    names = b"".join(section.new + b"\0" for section in sections if section.new)
    if not names:
        return commit
    with repository.scratch_index(commit) as env:
        repository.git("update-index", "--force-remove", "-z", "--stdin", stdin=names, env=env)
        return repository.commit(repository.write_tree(env), commit, "Without the diff's files")


def _sides(repository: Repository, patches: Sequence[Patch]) -> Iterator[_Side]:
    """The quickest to try come first."""
    if last := patches[-1].commit and repository.resolve(patches[-1].commit):
        yield _Side(last, True, last)
    head = repository.resolve("HEAD") or repository.empty_commit()
    yield _Side(head, True, head)
    yield _Side(head, False, head)
    for staged in (True, False):
        with suppress(DiffcrewError):  # a bare clone, or a merge with conflicts
            yield _Side(repository.snapshot(staged), True, head)


def _ids_agree(
    repository: Repository, commit: str, sections: Sequence[Section], is_new: bool
) -> bool:
    """Whether a commit has the files that the diff says it has on that side."""
    expected: dict[bytes, str | None] = {}
    for section in sections if is_new else reversed(sections):
        other, name = (section.old, section.new) if is_new else (section.new, section.old)
        if other and not section.is_copy:
            expected[other] = None
        if name:
            expected[name] = section.new_id if is_new else section.old_id
    tree = repository.tree(commit)
    entries = ((tree.entry(decode_path(name)), id) for name, id in expected.items())
    return all(entry and entry.id.startswith(id) for entry, id in entries if id is not None)


def _fit_at(
    repository: Repository, side: _Side, patches: Sequence[Patch], exact: bool
) -> Fit | None:
    options = ("--unidiff-zero",) if exact else ()
    log = repository.text("log", "--format=%T %H", f"-{_RECENT_COMMITS}", side.anchor, "--")
    known = dict(line.split() for line in reversed(log.split("\n")))
    with suppress(GitError), repository.scratch_index(side.commit) as env:
        base = side.commit
        if side.is_new:
            for patch in reversed(patches):
                start = _apply(repository, env, patch, *options, "--reverse")
            base = known.get(start) or repository.commit(start, side.anchor, "Before the diff")
        head = base
        for patch in patches:
            end = _apply(repository, env, patch, *options)
            head = repository.commit(end, head, "The diff")
        if len(patches) == 1 and end == repository.resolve(base, "tree"):
            return None  # git lets a change of mode apply twice
        is_known = base in known.values() and base != side.anchor == known.get(end)
        return Fit(base, side.anchor if is_known else head, side.anchor)
    return None


def _apply(repository: Repository, env: Mapping[str, str], patch: Patch, *options: str) -> str:
    if text := b"".join(section.as_patch() for section in _text_sections([patch])):
        strict = ("--whitespace=nowarn", "--no-ignore-whitespace")
        repository.git("apply", "--cached", *strict, *options, stdin=text, env=env)
    return repository.write_tree(env)


def _text_sections(patches: Sequence[Patch]) -> list[Section]:
    return [section for patch in patches for section in patch.sections if not section.is_binary]
