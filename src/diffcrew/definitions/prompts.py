"""The words that frame an agent's work, kept as templates in agents/prompts."""

import hashlib
from functools import cache

import jinja2

from diffcrew.definitions.builtin import FOLDER


def prompt(name: str, /, **values: object) -> str:
    return _templates().get_template(f"{name}.md").render(values).strip()


def as_data(text: str) -> str:
    """Mark text that strangers wrote. It cannot close the tag, whose name is the text's hash."""
    tag = f"data-{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:12]}"
    return f"<{tag}>\n{text}\n</{tag}>"


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(FOLDER / "prompts"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters["as_data"] = as_data
    return templates
