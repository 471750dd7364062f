"""Finds secrets, and masks them before text goes to a model, a log or a comment."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeVar, cast, get_args

from diffcrew.core.diff import Diff, Hunk
from diffcrew.masking.catalog import vendor_keys
from diffcrew.masking.own_rules import assigned, kubernetes_secrets, logins, loose_keys
from diffcrew.masking.private_keys import private_keys
from diffcrew.masking.secret import MASK, Evidence, Secret, is_placeholder, looks_random

__all__ = ["MASK", "find_secrets", "hunk_text", "mask", "mask_diff", "mask_hunk", "mask_json"]

Value = TypeVar("Value")
_SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|WEBHOOK|WEBHOOK_URL|BEDROCK)$")
_DIFF_CUTS_AT, _GIT_CUTS_AT = 40, 80  # bytes of a section


@lru_cache(maxsize=32768)  # a hunk is searched for its masks, for its findings and in its commit
def find_secrets(text: str) -> tuple[Secret, ...]:
    """Every secret in a text, the surest and most exactly named first. They may overlap."""
    finders = (vendor_keys, loose_keys, logins, assigned, kubernetes_secrets)
    found = [secret for find in finders for secret in find(text)]
    found = [*private_keys(text), *(s for s in found if not is_placeholder(s.value))]
    return tuple(sorted(found, key=lambda secret: get_args(Evidence).index(secret.evidence)))


def mask(text: str) -> str:
    """The text with each secret replaced by MASK, and as many lines as before."""
    return _masked(text, _own_secrets())


def mask_json(value: Value) -> Value:
    """Mask every string in nested dicts, lists and tuples."""
    own = _own_secrets()

    def walk(item: Any) -> Any:
        if isinstance(item, dict):
            return {walk(key): walk(inner) for key, inner in item.items()}
        if isinstance(item, list | tuple):
            return type(item)(map(walk, item))
        return _masked(item, own) if isinstance(item, str) else item

    return cast(Value, walk(value))


def mask_diff(diff: Diff) -> Diff:
    own = _own_secrets()
    files = tuple(
        replace(file, hunks=tuple(_masked_hunk(hunk, own) for hunk in file.hunks))
        for file in diff.files
    )
    return replace(diff, files=files, title=mask(diff.title), description=mask(diff.description))


def mask_hunk(hunk: Hunk) -> Hunk:
    return _masked_hunk(hunk, _own_secrets())


def hunk_text(hunk: Hunk) -> str:
    """What is searched, for masks and for findings alike, so that the two always agree."""
    return "\n".join(line.text for line in hunk.lines)


def _masked_hunk(hunk: Hunk, own: list[str]) -> Hunk:
    text = hunk_text(hunk)
    masked, section = _masked(text, own), _masked_section(hunk.section, own)
    if (masked, section) == (text, hunk.section):
        return hunk
    pairs = zip(hunk.lines, masked.split("\n"), strict=True)
    return Hunk(tuple(line._replace(text=text) for line, text in pairs), section)


def _masked_section(section: str, own: list[str]) -> str:
    """A section is cut short, perhaps inside a key, which no rule then knows."""
    masked = _masked(section, own)
    last = re.search(r"[\w+/-]{16,}$", masked)
    size = len(section.encode())
    is_cut = size == _DIFF_CUTS_AT or size >= _GIT_CUTS_AT
    if last and (looks_random(last[0]) or (is_cut and re.search(r"\d", last[0]))):
        return masked[: last.start()] + MASK
    return masked


def _masked(text: str, own: list[str]) -> str:
    spans = [(secret.start, secret.end) for secret in find_secrets(text)]
    text = "".join(_pieces(text, spans))
    for value in own:
        text = text.replace(value, MASK)
    return text


def _pieces(text: str, spans: Iterable[tuple[int, int]]) -> Iterator[str]:
    done = 0
    for start, end in sorted(spans):
        if done <= start < end:
            yield text[done:start] + MASK
        yield "\n" * text.count("\n", max(start, done), end)
        done = max(done, end) if start < end else done
    yield text[done:]


def _own_secrets() -> list[str]:
    """This process's keys and tokens, whatever their format. A plain word is a test's default."""
    values = (os.environ[name] for name in os.environ if _SECRET_VARIABLE.search(name))
    words = (word for value in values for word in value.split())
    secrets = (word for word in words if len(word) >= 8 and not re.fullmatch("[a-z]{,15}", word))
    return sorted(secrets, key=len, reverse=True)
