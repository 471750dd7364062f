"""Writes the parts of docs/ that come from the code. A test fails when they are stale."""

import json
import re
from pathlib import Path

import click

from diffcrew.cli.main import diffcrew
from diffcrew.core.settings import Settings

DOCS = Path(__file__).parent.parent / "docs"


def help_pages(command: click.Command, name: str, parent: click.Context | None = None) -> list[str]:
    context = click.Context(command, parent, name, terminal_width=96, **command.context_settings)
    pages = [f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```"]
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            pages += help_pages(command.get_command(context, child), child, context)
    return pages


def settings_table() -> str:
    rows = ["| Setting | Default | Meaning |", "|---|---|---|"]
    for name, field in Settings.model_fields.items():
        is_plain = isinstance(field.default, str | int | float)
        default = f"`{str(field.default).lower()}`" if is_plain else ""
        rows.append(f"| `{name.replace('_', '-')}` | {default} | {field.description} |")
    return "\n".join(rows)


def pages() -> dict[Path, str]:
    command_line = "\n\n".join(["# The command line", *help_pages(diffcrew, "diffcrew")])
    settings = re.sub(
        r"(?s)(?<=<!-- generated: settings -->\n).*(?=<!-- end -->)",
        lambda _: f"{settings_table()}\n",
        (DOCS / "settings.md").read_text(encoding="utf-8"),
    )
    schema = json.dumps(Settings.model_json_schema(), indent=2)
    return {
        DOCS / "command-line.md": f"{command_line}\n",
        DOCS / "settings.md": settings,
        DOCS / "settings.schema.json": f"{schema}\n",
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
