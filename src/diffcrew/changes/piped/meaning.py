"""What a diff on standard input changes, and whose rules it is reviewed under."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from diffcrew.changes.git import Repository
from diffcrew.changes.history import History
from diffcrew.changes.piped.fitting import Fit, without
from diffcrew.changes.piped.sections import Section
from diffcrew.changes.piped.unified import Patch
from diffcrew.changes.tree import Tree
from diffcrew.core.diff import FileDiff
from diffcrew.core.errors import DiffcrewError

_HEADER_CHARACTERS = 10_000


def oldest_first(patches: Sequence[Patch], repository: Repository | None) -> Sequence[Patch]:
    """`git log` starts with the newest commit, unless it is given --reverse."""
    if len(patches) < 2 or patches[0].is_mail:
        return patches
    first, last = patches[0].commit, patches[-1].commit
    if not (first and last):
        return patches
    is_reversed = repository and repository.is_ancestor(first, last)
    return patches if is_reversed else patches[::-1]


def own_files(sections: Iterable[Section]) -> tuple[FileDiff, ...]:
    """The files as the text shows them."""
    files: dict[str, FileDiff] = {}
    for section in sections:
        file = section.as_file()
        earlier = files.get(file.path)
        if earlier and (earlier.status, file.status) == ("deleted", "added"):
            # This is how git shows a change of type, such as from a file to a symlink.
            file = replace(
                file,
                status="modified",
                hunks=earlier.hunks + file.hunks,
                old_mode=earlier.old_mode,
            )
        elif not section.is_binary and (earlier or file.old_path in files):
            raise DiffcrewError(
                f"The diff changes {file.path!r} more than once and fits no commit here.\n"
                "Run diffcrew in a clone that it applies to, or pipe one `git diff OLD NEW`."
            )
        files[file.path] = file
    return tuple(files.values())


def rules_for(repository: Repository, found: Fit | None, unfitted: Iterable[Section]) -> Tree:
    """Never the changed side. A diff of some paths only may hide a branch's edits to its rules.

    Of the files of `unfitted` sections, nobody knows which side the clone has.
    """
    start = found.base if found else repository.resolve("HEAD") or repository.empty_commit()
    if not found or found.base != found.anchor:
        with suppress(DiffcrewError):
            default = History(repository, None).default_branch().id
            if not found or not repository.is_ancestor(found.anchor, default):
                start = default
    return repository.tree(without(repository, start, unfitted))


def message(patch: Patch) -> str:
    """The commit message above a patch."""
    if not patch.is_mail:
        lines = (line[4:] for line in patch.preamble if line.startswith(b"    "))
        return b"\n".join(lines).decode(errors="replace").strip() if patch.commit else ""
    from email import message_from_string, policy  # slow to import, and seldom needed

    head, _, body = b"\n".join(patch.preamble).decode(errors="replace").partition("\n\n")
    subject = message_from_string(head[:_HEADER_CHARACTERS], policy=policy.default)["Subject"]
    title = re.sub(r"^\[.*?\] *", "", str(subject or ""))
    text = re.split(r"(?m)^--- *$", body)[0]
    return f"{title}\n\n{text}".strip()
