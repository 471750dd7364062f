"""Private keys in PEM form, also where a hunk or a look-up shows only some of their lines.

Only the base64 is masked, never all that stands between the markers: an author could hide code
from the review there.
"""

import re
from collections.abc import Iterator

from diffcrew.masking.secret import Secret, looks_random

PRIVATE_KEY = "private-key"
_BEGIN = re.compile(r"-----BEGIN[ A-Z0-9]{0,30} PRIVATE KEY(?: BLOCK)?-----")
_END = re.compile(r"-----END[ A-Z0-9]{0,30} PRIVATE KEY")
# The look-behind leaves the n of an escaped newline out of the next line of the key.
_BASE64 = re.compile(r"(?<!\\)[A-Za-z0-9+/]{32,}={0,2}")
# A line of a key's usual width, perhaps after a line number, a diff's sign or a quote.
_FULL_LINE = re.compile(
    r"""(?<![^\s:"'-])(?<!sha384-)\+?([A-Za-z0-9+/]{64}(?:[A-Za-z0-9+/]{6})?)
    (?:\\n)?["',+\\ \r]{0,5}$""",
    re.MULTILINE | re.VERBOSE,
)
_LAST_WORD = re.compile(r"""(?<!\\)([A-Za-z0-9+/]{2,}={0,2})(?:\\r)?(?:\\n)?["',+\\ \r]*$""")
_GAP = 200  # room for the headers of an encrypted key, or for the path that grep puts on each line


def private_keys(text: str) -> Iterator[Secret]:
    for begin in _BEGIN.finditer(text):
        if lines := list(_body(text, begin.end())):
            value = "".join(line[0] for line in lines)
            # The empty span puts the finding on the marker's line.
            for span in [(begin.start(), begin.start()), *(line.span() for line in lines)]:
                yield Secret(*span, PRIVATE_KEY, "key", value)
    for line in _FULL_LINE.finditer(text):
        if looks_random(line[1]) and line[1] not in (line[1].lower(), line[1].upper()):
            yield Secret(*line.span(1), PRIVATE_KEY, "fragment", line[1])
    for end in _END.finditer(text):
        yield from _short_last_line(text, end.start())


def _body(text: str, position: int) -> Iterator[re.Match[str]]:
    while first := _BASE64.search(text, position, position + _GAP):
        if "-----" in text[position : first.start()]:
            return
        line = _BASE64.match(text, first.start()) or first  # the search may have cut it short
        position = line.end()
        if looks_random(line[0]):
            yield line


def _short_last_line(text: str, marker: int) -> Iterator[Secret]:
    start = max(0, marker - _GAP)
    is_one_line = text.endswith("\\n", 0, marker)
    end = marker if is_one_line else text.rfind("\n", start, marker)
    word = _LAST_WORD.search(text, start, end)
    if word and (word[1].endswith("=") or _BASE64.search(text, start, end)):
        yield Secret(*word.span(1), PRIVATE_KEY, "fragment", word[1])
