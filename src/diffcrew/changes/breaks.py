"""Names whose users a change may break, and every place in the head that spells them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from diffcrew.changes.kinds import is_test
from diffcrew.changes.languages import language_of
from diffcrew.changes.outline import Definition
from diffcrew.changes.symbols import Index, is_distinctive
from diffcrew.changes.tree import Tree, decode_path
from diffcrew.core.diff import FileDiff

Why = Literal["signature changed", "removed"]

HIT = re.compile(r"[0-9a-f]+:([^\0]+)\0(\d+)\0(.+)\n")
SHORTEST_NAME = 3
NAMES_PER_SEARCH = 500  # keeps the command line short enough for any system
# More lines than this spell a word of the language, not one definition.
MOST_MENTIONS = 60
MOST_MENTIONS_IF_DISTINCTIVE = 400


class Break(NamedTuple):
    """A definition of the base that the head no longer has in that form."""

    path: str
    definition: Definition
    why: Why

    def is_shown_in(self, piece: FileDiff) -> bool:
        signature = range(self.definition.start, self.definition.signature_end + 1)
        return any(line.old in signature for line in piece.lines if line.old)


class Mention(NamedTuple):
    """A line of the head that spells a name."""

    path: str
    number: int


def find_breaks(files: Sequence[FileDiff], index: Index) -> dict[str, list[Break]]:
    """By path. A definition that turns up unchanged in another file has merely moved."""
    arrived = defaultdict(set)
    for file in files:
        for found in index.symbols(file.path).new:
            arrived[found.name].add(found.signature)
    breaks = defaultdict(list)
    for path in (file.path for file in files if not is_test(file.path)):
        symbols = index.symbols(path)
        here = {(found.owner, found.name) for found in symbols.new}
        for found in symbols.gone:
            if len(found.name) < SHORTEST_NAME or found.name.endswith("__"):
                continue
            if (found.owner, found.name) in here:
                breaks[path].append(Break(path, found, "signature changed"))
            elif found.signature not in arrived[found.name]:
                breaks[path].append(Break(path, found, "removed"))
    return dict(breaks)


def find_mentions(breaks: Collection[Break], head: Tree) -> dict[str, list[Mention]]:
    """Search the head for all the names at once, and forget those that are too common."""
    languages = filter(None, (language_of(broken.path) for broken in breaks))
    globs = sorted({f"*{end}" for language in languages for end in language.extensions.split()})
    names = iter(sorted({broken.definition.name for broken in breaks}))
    mentions = defaultdict(list)
    while batch := list(islice(names, NAMES_PER_SEARCH)):
        for name, mention in _search(head, batch, globs):
            mentions[name].append(mention)
    return {
        name: list(dict.fromkeys(found))
        for name, found in mentions.items()
        if len(found) <= (MOST_MENTIONS_IF_DISTINCTIVE if is_distinctive(name) else MOST_MENTIONS)
    }


def _search(head: Tree, names: list[str], globs: list[str]) -> Iterator[tuple[str, Mention]]:
    # git tries fixed strings one by one, which is thirty times slower than one alternation.
    pattern = "|".join(name.replace("?", "[?]") for name in names)
    options = ("--no-color", "--no-column", "--no-recurse-submodules", "--full-name", "-aznowE")
    # A partial clone would download its files one by one: search those that it has.
    output = head.repository.git(
        *("grep", *options, "-e", pattern, head.id, "--", *globs),
        ok=(0, 1, 128),
        env={"GIT_NO_LAZY_FETCH": "1"},
    )
    for path, number, name in HIT.findall(decode_path(output)):
        yield name, Mention(path, int(number))
