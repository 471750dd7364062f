"""A secret in a text, and how to tell one from a placeholder or a name."""

import re
from dataclasses import dataclass, field
from typing import Literal

MASK = "[masked]"

# Surest first. key: has a vendor's format. login: a password beside its host. guess: only its
# name tells. fragment: part of a secret, or of something like one; masked, but never reported.
Evidence = Literal["key", "login", "guess", "fragment"]

_PLACEHOLDER = re.compile(
    r"example|placeholder|redacted|masked|dummy|sample|fake|change[_-]?(me|it|this)|replace"
    r"|your[_ -]|[_-]here\b|x{5}|\*{3}|\.{3}|abcdefghijkl|^(.)\2*$"
    r"|^\$[a-z_]+$|\$[{(]|[#{]\{|\{[\w.\[\]'\"()]*\}|<[\w -]+>|%\(?\w*\)?s$|^%\w+%$"
    r"|^(enc|ej)[\[(]|^\$(2[aby]|argon2\w+)\$",  # encrypted or hashed
    re.IGNORECASE,
)
_SYLLABLE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")


@dataclass(frozen=True)
class Secret:
    """Where a secret stands. The pieces of one that spans lines share their `value`."""

    start: int
    end: int
    kind: str  # such as "github-pat"
    evidence: Evidence
    value: str = field(repr=False)


def is_placeholder(value: str) -> bool:
    return _PLACEHOLDER.search(value) is not None


def looks_random(value: str) -> bool:
    """Generated text switches between cases and digits far more often than names do."""
    syllables = _SYLLABLE.findall(value)
    length = sum(map(len, syllables))
    return length >= 16 and len(set(value)) >= 9 and length <= 3.3 * len(syllables)
