"""What a command prints when its result is no report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from diffcrew.cli.output import check_writable, destination
from diffcrew.masking.secrets import mask_json
from diffcrew.render.escape import json_text, log


@dataclass(frozen=True)
class View:
    """One result, as data and as lines for people."""

    data: object
    lines: Sequence[str]

    def write(self, format: str, output: Path | None) -> None:
        check_writable(output)
        with destination(output) as file:
            if format == "json":
                file.write(json_text(mask_json(self.data)))
            else:
                print(log(mask_json("\n".join(self.lines))), file=file)
