"""Our one comment on a pull request: the hidden memory, a line for a notice, then the text."""

import hmac
from collections.abc import Sequence
from dataclasses import dataclass, field

from diffcrew.core.words import Words
from diffcrew.publish.forge import MAX_BODY, Comment, Forge, Pull, unless_deleted
from diffcrew.publish.memory import MARKER, OPENING, ROOM, Memory, pack, unpack
from diffcrew.publish.retry import created_once
from diffcrew.render import escape

TEXT_ROOM = MAX_BODY - ROOM - 500


@dataclass(frozen=True)
class Summary:
    """The comment as it was last read. Two runs at once can each have made a copy."""

    memory: Memory = field(default_factory=Memory)
    text: str = ""
    copies: tuple[Comment, ...] = ()


def read_summary(forge: Forge, pull: Pull) -> Summary:
    copies = tuple(forge.own_comments(pull, OPENING))
    if not copies:
        return Summary()
    memory = unpack(copies[0].body)
    if not _is_untouched(forge, pull, copies[0]):
        # Whoever edited it could have written any state. These two can only save money.
        return Summary(Memory(cost=memory.cost, paused_by=memory.paused_by), "", copies)
    if memory.overridden_for not in (None, pull.base_branch):
        memory = memory.but(overrides={}, overridden_for=None)
    return Summary(memory, "".join(copies[0].body.split("\n", 3)[3:]), copies)


def write_summary(forge: Forge, pull: Pull, read: Summary, memory: Memory, text: str) -> None:
    """Edit the oldest copy, or make the first, and leave no other."""
    body = f"{_sealed(forge, pull, pack(memory))}\n{_notice(memory)}\n\n{text}"
    first, *others = read.copies or _created(forge, pull, body)
    # Forges trim what they store.
    if first.body.strip() != body.strip() or not _is_untouched(forge, pull, first):
        if forge.lasting_token or forge.tells_editors():
            forge.edit_comment(pull, first, body)
        else:
            # The next run could not tell our edit from another's, but it can tell a new comment.
            others.append(first)
            _created(forge, pull, body, instead_of=others)
    for other in others:
        with unless_deleted():
            forge.delete_comment(pull, other)


def _is_untouched(forge: Forge, pull: Pull, comment: Comment) -> bool:
    """By the forge's word on who edited it, or failing that, by the seal."""
    if comment.edited_by_other is not None:
        return not comment.edited_by_other
    marker = MARKER.match(comment.body)
    if not (marker and forge.lasting_token):
        return False
    return comment.body.startswith(_sealed(forge, pull, marker[0]))


def _sealed(forge: Forge, pull: Pull, marker: str) -> str:
    """Only who holds the token can seal a marker, and then for one pull request."""
    if not forge.lasting_token:
        return marker
    seal = hmac.digest(forge.lasting_token.encode(), f"{pull.number} {marker}".encode(), "sha256")
    return f"{marker}<!-- {seal.hex()} -->"


def _created(
    forge: Forge, pull: Pull, body: str, instead_of: Sequence[Comment] = ()
) -> list[Comment]:
    old = {comment.id for comment in instead_of}

    def copies() -> list[Comment]:
        return [comment for comment in forge.own_comments(pull, OPENING) if comment.id not in old]

    def create() -> list[Comment]:
        forge.add_comment(pull, body)
        # The list can lag behind the write; the comment is then there as it should be.
        return copies() or [Comment(0, body, edited_by_other=False)]

    return created_once(create, copies)


def _notice(memory: Memory) -> str:
    if not memory.paused_by:
        return ""
    say, who = Words(memory.language), escape.markdown(memory.paused_by)
    return "> " + say("Paused by {who}. Comment `/diffcrew resume` to go on.", who=who)
