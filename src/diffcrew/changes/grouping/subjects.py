"""What a path says that its file is about."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from diffcrew.changes.kinds import is_code, is_test

WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_A-Za-z]+")
AFFIXES = re.compile(r"^(tests?|[\d_-]+)[_-]|(?<=.)(_test|_spec|Tests?)$")
FIXED_NAMES = re.compile(r"(?i)|init|index|mod|lib|src|route|page(-client)?|layout|tests?")
TEST_WORDS = frozenset({"test", "spec", "unittest", "story", "snap", "mock"})
# Words for a layer or a chore, which unrelated features have in common.
PLAIN_WORDS = TEST_WORDS | frozenset(
    """
    action add admin and api app application base by client cmd common component config conftest
    constant controller core crate create delete doc dto entity for from get handler helper hook
    id impl in index init internal java js layout lib list main manager migration mod modal model
    module new of on package page part pkg provider readme remove repository resource route router
    schema script serializer server service set source src table template the to type ui update
    url use util view with
    """.split()  # noqa: SIM905
)

Topic = frozenset[str]


def stem(path: str) -> str:
    return path.rpartition("/")[2].lstrip(".").partition(".")[0]


def is_source(path: str) -> bool:
    return is_code(path) and not is_test(path)


def words(text: str) -> list[str]:
    """Lower case and singular, so that `InvoiceItems` meets `invoice_item`."""
    return [_singular(word.lower()) for word in WORD.findall(text)]


def subjects(paths: Sequence[str]) -> dict[str, Topic]:
    """The telling words of each file's name, or else of the nearest folder that has some."""
    # The folder that holds most of the source is the project, not one of its features.
    sources = list(filter(is_source, paths))
    folders = Counter(folder for path in sources for folder in set(_folders(path)))
    roots = {folder for folder, count in folders.items() if count > len(sources) / 2}
    found = {}
    for path in paths:
        parts = (stem(path), *(folder for folder in _folders(path) if folder not in roots))
        found[path] = next(filter(None, map(_telling, parts)), frozenset())
    return found


def namesake(path: str) -> tuple[str, ...]:
    """The name that a source file has in common with its tests, its header and its page of docs."""
    return tuple(word for word in words(label(path)) if word not in TEST_WORDS)


def label(path: str) -> str:
    """What people would call the file: its name, or its folder's where a framework fixes that."""
    names = (AFFIXES.sub("", part).strip("_") for part in (stem(path), *_folders(path)))
    name = next((name for name in names if not FIXED_NAMES.fullmatch(name)), stem(path))
    return _plain(name) or "files"


def topics(path: str) -> dict[Topic, str]:
    """Names for a group that holds this file, by their meaning, the most exact first."""
    name = label(path)
    found = {_telling(name) or frozenset([name]): name}
    for folder in filter(_telling, _folders(path)[:2]):
        found.setdefault(_telling(folder), _plain(folder))
    return found


def _plain(name: str) -> str:
    return re.sub(r"[^\w-]+", "-", name).strip("_-")


@lru_cache(maxsize=4096)  # the files of a change have few folders
def _telling(text: str) -> Topic:
    return frozenset(word for word in words(text) if len(word) > 1) - PLAIN_WORDS


def _folders(path: str) -> list[str]:
    """Nearest first. Web frameworks put parameters in brackets and groupings in parentheses."""
    return [folder for folder in reversed(path.split("/")[:-1]) if folder[:1] not in "[("]


def _singular(word: str) -> str:
    if len(word) < 4 or word.endswith(("ss", "us", "is")):
        return word
    if word.endswith("ies"):
        return word[:-3] + "y"
    return word[:-2] if word.endswith(("sses", "xes", "ches", "shes")) else word.removesuffix("s")
