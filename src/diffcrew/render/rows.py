"""Lines of styled text: coloured and wrapped on a terminal, plain and whole in a pipe."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TextIO

from diffcrew.render import escape

Piece = tuple[str, str]  # a text and its rich style
_WIDEST = 110  # longer lines of prose are hard to read
_WIDEST_COLUMN = 60  # one long path must not push a whole column off the screen


@dataclass(frozen=True)
class Row:
    pieces: Sequence[Piece] = ()
    indent: int = 0
    is_prose: bool = False  # prose is wrapped at words; code and tables are left as they are


def prose(text: str, style: str = "", indent: int = 0) -> Row:
    return Row([(escape.one_line(text), style)], indent, is_prose=True)


def table(lines: Sequence[Sequence[Piece]], align: str, indent: int = 2) -> Iterator[Row]:
    """Columns two spaces apart. `align` has a `<` or a `>` for each."""
    from rich.cells import cell_len

    cells = [[(escape.one_line(text), style) for text, style in line] for line in lines]
    widths = [
        min(max(cell_len(text) for text, _ in column), _WIDEST_COLUMN)
        for column in zip(*cells, strict=True)
    ]
    for line in cells:
        pieces = []
        for (text, style), width, side in zip(line, widths, align, strict=True):
            padding = " " * (width - cell_len(text))
            pieces.append((f"{text}{padding}  " if side == "<" else f"{padding}{text}  ", style))
        yield Row(pieces, indent)


def print_rows(rows: Iterable[Row], file: TextIO) -> None:
    if file.isatty():
        _print_styled(rows, file)
        return
    for row in rows:
        text = "".join(text for text, _ in row.pieces)
        file.write(escape.log(" " * row.indent + text).rstrip() + "\n")


def _print_styled(rows: Iterable[Row], file: TextIO) -> None:
    from rich.console import Console
    from rich.text import Text

    console = Console(file=file, soft_wrap=True)
    lines = []
    for row in rows:
        text = Text.assemble(*((escape.visible(text), style) for text, style in row.pieces))
        width = max(min(console.width, _WIDEST) - row.indent, 20)
        for line in text.wrap(console, width, no_wrap=False) if row.is_prose else [text]:
            line.rstrip()
            # After wrapping, which can bring a workflow command to the start of a line.
            line.plain = escape.log(line.plain)
            lines.append(Text(" " * row.indent) + line)
    console.print(Text("\n").join(lines))
