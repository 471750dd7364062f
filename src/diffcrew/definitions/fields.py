"""The fields of an agent's frontmatter, and the shapes that each may take."""

import re
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails

from diffcrew.core.agents import Effort
from diffcrew.core.frozen import Frozen
from diffcrew.core.settings import Positive
from diffcrew.definitions.rules import Rule

# A comment, a rule with its specifier, or a parenthesis that belongs to none.
RULE = re.compile(r"""\#.*|[^\s,\[\]"'()]++(?:[ ]*+\((?:[^()]|\([^()]*+\))*+\))?|[()]""")


def _rules(value: object) -> list[str]:
    """Strings and lists are read alike, because YAML splits `[Agent(a, b)]` at its comma."""
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise ValueError('write names, as in `Read, Grep`, and quote a rule that holds ": "')
    found = RULE.findall(", ".join(map(str, items)))
    if "(" in found or ")" in found:
        raise ValueError("a parenthesis is unmatched; write rules as in `Bash(git diff:*)`")
    rules = [rule for rule in found if rule != "-" and not rule.startswith("#")]
    for rule in map(Rule.parse, rules):
        try:
            rule.admits({})
        except (re.error, ValueError) as error:
            raise ValueError(f"the pattern in `{rule}` is not valid") from error
    return rules


def _name(name: str) -> str:
    if not re.fullmatch(r"\w[\w .+-]{0,99}", name):
        raise ValueError("use at most 100 letters, digits and hyphens")
    return name


def _model(model: str) -> str:
    if len(model.split()) != 1:
        raise ValueError("give a model id, an alias such as `sonnet`, or `inherit`")
    return model


def _lowercase(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


def _matcher(pattern: str) -> str:
    try:
        return pattern if pattern == "*" else re.compile(pattern).pattern
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"this is not a regular expression: {error}") from error


def _servers(value: object) -> dict[object, object]:
    """Names, `name: configuration` pairs, or a list of both."""
    items = re.findall(r"[^\s,]+", value) if isinstance(value, str) else value
    servers: dict[object, object] = {}
    for item in items if isinstance(items, list) else [items]:
        if not isinstance(item, str | dict):
            raise ValueError("list names, or `name:` with the server's configuration below it")
        servers |= {item: None} if isinstance(item, str) else item
    return {name: configuration or None for name, configuration in servers.items()}


Rules = Annotated[tuple[str, ...], BeforeValidator(_rules)]


class Server(Frozen):
    """How to reach an MCP server, written as in `.mcp.json`."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    type: Literal["stdio", "http", "streamable-http", "sse", "ws"] | None = None
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    url: str = ""
    headers: dict[str, str] = {}

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either `command` or `url`")
        return self


class Handler(Frozen):
    model_config = ConfigDict(extra="allow")

    type: str = "command"
    command: str = ""
    args: tuple[str, ...] | None = None
    timeout: Positive = 60.0

    @model_validator(mode="after")
    def _has_command(self) -> Self:
        if self.type == "command" and not self.command:
            raise ValueError("give the `command` to run")
        return self


class HookGroup(Frozen):
    matcher: Annotated[str, AfterValidator(_matcher)] = "*"
    hooks: tuple[Handler, ...]


class Hooks(Frozen):
    """Other events are kept as extras, so that they can be reported."""

    model_config = ConfigDict(extra="allow")

    before_tool: tuple[HookGroup, ...] = Field(default=(), alias="PreToolUse")


class Fields(Frozen):
    """The fields that have an effect."""

    model_config = ConfigDict(alias_generator=to_camel)

    name: Annotated[str, AfterValidator(_name)]
    description: str
    tools: Rules | None = None
    disallowed_tools: Rules = ()
    model: Annotated[str, AfterValidator(_model)] | None = None
    effort: Annotated[Effort | None, BeforeValidator(_lowercase)] = None
    permission_mode: str | None = None
    max_turns: PositiveInt | None = None
    hooks: Hooks | None = None
    mcp_servers: Annotated[dict[str, Server | None], BeforeValidator(_servers)] = {}
    omit_claude_md: bool = False
    initial_prompt: str | None = None


WITHOUT_EFFECT = {
    "autoCompactWindow": "an agent whose context fills hands over to a fresh one",
    "background": "calls in one turn run in parallel, and no agent outlives its parent",
    "color": "there is no chat window",
    "experimental": "the prompt cache always lasts five minutes",
    "isolation": "edits always go to a throwaway copy",
    "memory": "agents keep nothing between runs",
    "observer": "no agent watches another",
    "skills": "skills are not loaded, so put their text in the prompt",
}
KEYS = (*map(to_camel, Fields.model_fields), *WITHOUT_EFFECT)


def explain(error: ErrorDetails) -> str:
    """One of pydantic's errors, as a sentence."""
    where = ".".join(map(str, error["loc"]))
    if error["type"] == "missing":
        return f"`{where}` is missing. Add it."
    cause = error["msg"].removeprefix("Value error, ").replace("valid tuple", "list")
    if error["type"] == "model_type":
        cause = "expected `key: value` pairs"
    return f"`{where}`: {cause}." if where else f"{cause}."
