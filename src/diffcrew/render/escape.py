"""Keeps text from the model, the diff or a path as text, wherever it is shown."""

import json
import re
from collections.abc import Iterator
from itertools import count, groupby

from markupsafe import Markup

# Controls but tab and newline, marks that reorder or hide text, and lone surrogates.
_HIDDEN = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff"
    "\ud800-\udfff\U000e0000-\U000e007f]"
)
# A runner obeys `::` at the start of a line, and `##[` or `##vso[` anywhere.
_LINE_COMMAND = re.compile(r"^([^\S\n]*):(?=:)", re.MULTILINE)
_BRACKET_COMMAND = re.compile(r"(##\w*)\[")

_CODE_SPAN = re.compile(r"(?<!`)(`{1,3})(?!`)(.+?)(?<!`)\1(?!`)")
_FENCED = re.compile(r"^```[\w+-]*\n(.*?)\n```$", re.MULTILINE | re.DOTALL)
_WORD_EDGE = r"[#-&*+\-/-:<->@-~]"  # ASCII, less the punctuation of a sentence
_WORD = re.compile(f"({_WORD_EDGE}(?:[!-~]*{_WORD_EDGE})?)")
# A forge finds these after parsing, when backslashes are gone. Only code is safe from it.
_LINKED = re.compile(r"@|#\d|(?<![a-z])gh-\d|://|www\.|www$|:[\w+-]+:", re.IGNORECASE)
_SYNTAX = re.compile(r"[\\*\[\]&~$#{]|[!%^](?=[\w\"])|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_START = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=/:]))")
_ENTITIES = str.maketrans({"<": "&lt;", ">": "&gt;", "`": "&#96;", "|": "&#124;"})
# GitHub's parser miscounts very long runs of backticks, and our own comments are found by
# searching their source for a marker.
_UNSAFE_IN_CODE = re.compile(r"`{32}(?=`)|<!(?=--\s*diffcrew)", re.IGNORECASE)


def visible(text: str) -> str:
    """Spells out the characters that a screen would obey or hide."""
    return _HIDDEN.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return " ".join(visible(text).split())


def log(text: str) -> str:
    """For a terminal or a runner's log: no escape codes and no workflow commands."""
    return _LINE_COMMAND.sub(r"\1: ", _BRACKET_COMMAND.sub(r"\1 [", visible(text)))


def json_text(value: object) -> str:
    """JSON that is safe in a log and still parses to exactly the same value."""
    text = json.dumps(value, indent=2, ensure_ascii=False)
    text = _HIDDEN.sub(lambda found: json.dumps(found[0])[1:-1], text)
    return _BRACKET_COMMAND.sub(r"\1\\u005b", text) + "\n"


def html(text: str) -> str:
    """HTML text that is safe in a log and still reads the same in a browser."""
    escaped = str(Markup.escape(visible(text)))
    return _LINE_COMMAND.sub(r"\1&#58;", _BRACKET_COMMAND.sub(r"\1&#91;", escaped))


def markdown(text: str) -> str:
    """One line of Markdown in which `code` stays code and all the rest is literal."""
    parts = []
    # Neighbouring spans are joined, since their backticks would run together.
    for is_code, pieces in groupby(_pieces(one_line(text)), key=lambda piece: piece[0]):
        joined = "".join(piece for _, piece in pieces)
        parts.append(code(joined) if is_code else _literal(joined))
    return _BLOCK_START.sub(r"\1\\", "".join(parts))


def paragraphs(text: str) -> str:
    """Like `markdown`, but lines stay apart and fenced code stays a block."""
    blocks: list[str] = []
    for index, part in enumerate(_FENCED.split(visible(text))):
        blocks += [fenced(part)] if index % 2 else map(markdown, part.split("\n"))
    return "\n\n".join(filter(None, blocks))


def code(text: str) -> str:
    """A Markdown code span."""
    text = as_code(text).replace("\n", "\\n") or " "
    taken = set(map(len, re.findall("`+", text)))
    ticks = "`" * next(length for length in count(1) if length not in taken)
    padding = " " if taken or text[0] == text[-1] == " " else ""
    return f"{ticks}{padding}{text}{padding}{ticks}"


def fenced(text: str, info: str = "") -> str:
    """A Markdown code block that nothing inside can close. `info` must be trusted."""
    text = as_code(text)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{info}\n{text}\n{fence}" if text else f"{fence}{info}\n{fence}"


def as_code(text: str) -> str:
    """What a Markdown code span or block shows for a text: nearly always the text itself."""
    return _UNSAFE_IN_CODE.sub(r"\g<0> ", visible(text))


def spans(text: str) -> Iterator[tuple[bool, str]]:
    """Splits a text at its `code spans`, saying of each piece whether it is code."""
    pieces = _CODE_SPAN.split(text)
    for index, piece in enumerate(pieces):
        if index % 3 != 1 and piece:  # the second of every three is the backticks
            yield index % 3 == 2, piece


def _pieces(text: str) -> Iterator[tuple[bool, str]]:
    for is_code, span in spans(text):
        if is_code:
            yield True, span
        else:
            yield from ((bool(_LINKED.search(word)), word) for word in _WORD.split(span) if word)


def _literal(text: str) -> str:
    return _SYNTAX.sub(r"\\\g<0>", text).translate(_ENTITIES)
