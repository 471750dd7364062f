"""Short names for groups, taken from their paths."""

from collections import Counter
from collections.abc import Sequence

from diffcrew.changes.kinds import is_code, is_test
from diffcrew.changes.subjects import label
from diffcrew.core.diff import FileDiff, Group

MOST_CHARACTERS = 40


def name_groups(bundles: Sequence[Sequence[FileDiff]]) -> list[Group]:
    """Namesakes are numbered. No name of our making has a bracket, so the result is unique."""
    names = [_name(files) for files in bundles]
    totals, seen = Counter(names), Counter[str]()
    groups = []
    for name, files in zip(names, bundles, strict=True):
        seen[name] += 1
        number = f" ({seen[name]}/{totals[name]})" if totals[name] > 1 else ""
        groups.append(Group(name + number, tuple(files)))
    return groups


def _name(files: Sequence[FileDiff]) -> str:
    """The one or two subjects that most of the source is about."""
    sizes: Counter[str] = Counter()
    for file in files:
        is_source = is_code(file.path) and not is_test(file.path)
        sizes[label(file.path)[:MOST_CHARACTERS]] += file.tokens * (5 if is_source else 1)
    (first, size), *others = sizes.most_common(2)
    if others and others[0][1] * 4 >= size and len(first + others[0][0]) <= MOST_CHARACTERS:
        return f"{first}, {others[0][0]}"
    return first
