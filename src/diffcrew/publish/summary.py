"""Our one comment on a pull request: the hidden memory, a line for a notice, then the text."""

from dataclasses import dataclass, field

from diffcrew.core.words import Words
from diffcrew.publish.forge import MAX_BODY, Comment, Forge, Pull, unless_deleted
from diffcrew.publish.memory import OPENING, ROOM, Memory, pack, unpack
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
    if copies[0].edited_by_other:
        # Whoever edited it could have written any state. These two can only save money.
        return Summary(Memory(cost=memory.cost, paused_by=memory.paused_by), "", copies)
    if memory.overridden_for not in (None, pull.base_branch):
        memory = memory.but(overrides={}, overridden_for=None)
    return Summary(memory, "".join(copies[0].body.split("\n", 3)[3:]), copies)


def write_summary(forge: Forge, pull: Pull, read: Summary, memory: Memory, text: str) -> None:
    """Edit the oldest copy, or make the first, and leave no other."""
    body = f"{pack(memory)}\n{_notice(memory)}\n\n{text}"
    first, *others = read.copies or _created(forge, pull, body)
    # Forges trim what they store.
    if first.edited_by_other or first.body.strip() != body.strip():
        forge.edit_comment(pull, first, body)
    for other in others:
        with unless_deleted():
            forge.delete_comment(pull, other)


def _created(forge: Forge, pull: Pull, body: str) -> list[Comment]:
    def copies() -> list[Comment]:
        return forge.own_comments(pull, OPENING)

    def create() -> list[Comment]:
        forge.add_comment(pull, body)
        # The list can lag behind the write; the comment is then there as it should be.
        return copies() or [Comment(0, body)]

    return created_once(create, copies)


def _notice(memory: Memory) -> str:
    if not memory.paused_by:
        return ""
    say, who = Words(memory.language), escape.markdown(memory.paused_by)
    return "> " + say("Paused by {who}. Comment `/diffcrew resume` to go on.", who=who)
