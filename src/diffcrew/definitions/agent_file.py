"""Reads one agent file: what it defines, and what is wrong with it."""

import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from pydantic import ValidationError

from diffcrew.core.agents import AgentDefinition, Hook, Scope
from diffcrew.definitions.fields import KEYS, WITHOUT_EFFECT, Fields, explain
from diffcrew.definitions.frontmatter import Entry, split_file
from diffcrew.definitions.problems import BrokenFileError, Problem, suggestion
from diffcrew.definitions.rules import AGENT, EVERY_TOOL, OWN_TOOLS, Rule

MODEL_ALIASES = ("sonnet", "opus", "haiku", "fable", "inherit")
SWALLOWED_FIELD = re.compile(r"\n(tools|disallowedTools|model|hooks):")
NAME_LINE = re.compile(rb"^name: *[\"']?([\w .+-]+)", re.MULTILINE)


@dataclass(frozen=True)
class AgentFile:
    """A broken file has no definition, but still holds its name against lower scopes."""

    name: str
    scope: Scope
    source: str
    definition: AgentDefinition | None
    problems: tuple[Problem, ...]
    lines: Mapping[str, int]  # where each field is


def read_agent(data: bytes, source: str, scope: Scope) -> AgentFile:
    try:
        entries, body = split_file(data, KEYS)
        by_key = _by_key(entries)
    except BrokenFileError as error:
        return _broken(data, source, scope, [(error.line, str(error))])
    lines = {key: entry.line for key, entry in by_key.items()}
    given = {key: entry.value for key, entry in by_key.items() if entry.value is not None}
    try:
        fields = Fields.model_validate(given)
    except ValidationError as error:
        faults = [(lines.get(str(each["loc"][0]), 1), explain(each)) for each in error.errors()]
        return _broken(data, source, scope, faults)

    warnings = [*_unused_fields(by_key), *_unused_values(fields), *_unused_rules(fields)]
    if not body:
        warnings.append(("", "The agent has no prompt. Write it below the frontmatter."))
    problems = [Problem(source, lines.get(key, 1), "warning", text) for key, text in warnings]
    if Rule(AGENT) in map(Rule.parse, fields.tools or ()):
        advice = "A bare `Agent` starts nothing in CI. Name the agents: `Agent(a, b)`."
        problems.append(Problem(source, lines["tools"], "error", advice))
    definition = _definition(fields, body, source, scope)
    return AgentFile(fields.name, scope, source, definition, tuple(problems), lines)


def model_choice(model: str | None) -> str | None:
    """An alias in lowercase, an id as it is, or None for `inherit`."""
    chosen = model.lower() if model and model.lower() in MODEL_ALIASES else model
    return None if chosen == "inherit" else chosen


def _by_key(entries: list[Entry]) -> dict[str, Entry]:
    """`disallowed-tools` counts as `disallowedTools`: ignoring it would grant what it denies."""
    spellings = {key.lower(): key for key in KEYS}
    by_key: dict[str, Entry] = {}
    for entry in entries:
        key = spellings.get(re.sub("[-_]", "", entry.key).lower(), entry.key)
        if key in by_key and key in KEYS:
            raise BrokenFileError(entry.line, f"`{key}` is given twice. Remove one.")
        by_key[key] = entry
    return by_key


def _broken(data: bytes, source: str, scope: Scope, faults: list[tuple[int, str]]) -> AgentFile:
    named = NAME_LINE.search(data)
    name = named[1].decode().strip() if named else PurePosixPath(source).stem
    problems = tuple(Problem(source, line, "error", message) for line, message in faults)
    return AgentFile(name, scope, source, None, problems, {})


def _definition(fields: Fields, body: str, source: str, scope: Scope) -> AgentDefinition:
    read_only = ("Edit", "Write") if fields.permission_mode == "plan" else ()
    return AgentDefinition(
        name=fields.name,
        description=fields.description,
        prompt=body,
        scope=scope,
        source=source,
        tools=None if fields.tools == (EVERY_TOOL,) else fields.tools,
        disallowed_tools=fields.disallowed_tools + read_only,
        model=model_choice(fields.model),
        effort=fields.effort,
        max_turns=fields.max_turns,
        hooks=tuple(_hooks(fields)),
        mcp_servers={
            name: server.model_dump(exclude_defaults=True) if server else None
            for name, server in fields.mcp_servers.items()
        },
        omit_guidelines=fields.omit_claude_md,
        initial_prompt=fields.initial_prompt,
    )


def _hooks(fields: Fields) -> Iterator[Hook]:
    for group in fields.hooks.before_tool if fields.hooks else ():
        for handler in group.hooks:
            if handler.type == "command":
                command = f"{handler.command} {shlex.join(handler.args or ())}".rstrip()
                yield Hook(group.matcher, command, handler.timeout)


def _unused_fields(by_key: Mapping[str, Entry]) -> Iterator[tuple[str, str]]:
    for key, entry in by_key.items():
        if key in WITHOUT_EFFECT:
            yield key, f"`{key}` has no effect here: {WITHOUT_EFFECT[key]}."
        elif key not in KEYS:
            yield key, f"`{key}` is not a known field and has no effect.{suggestion(key, KEYS)}"
        elif key == "tools" and entry.value is None:
            yield key, "An empty `tools` inherits every tool. For none, write `tools: []`."


def _unused_values(fields: Fields) -> Iterator[tuple[str, str]]:
    if swallowed := SWALLOWED_FIELD.search(fields.description):
        yield "description", f"`{swallowed[1]}` is read as part of the description. Unindent it."
    if fields.permission_mode not in (None, "plan"):
        yield "permissionMode", "`permissionMode` has no effect here unless it is `plan`."
    if fields.model and fields.model.isalpha() and fields.model.lower() not in MODEL_ALIASES:
        hint = suggestion(fields.model, MODEL_ALIASES)
        yield "model", f"`{fields.model}` is no alias, so it is sent as a model id.{hint}"
    for name, server in fields.mcp_servers.items():
        if server and server.type == "ws":
            yield "mcpServers", f"`{name}` cannot start: use stdio, http or sse, not ws."
    if fields.hooks:
        for event in fields.hooks.model_extra or {}:
            hint = suggestion(event, ["PreToolUse"])
            yield "hooks", f"`{event}` hooks have no effect here.{hint}"
        for handler in (each for group in fields.hooks.before_tool for each in group.hooks):
            if handler.type != "command":
                yield "hooks", f"Hooks of type `{handler.type}` have no effect here."
            elif handler.model_extra:
                for key in handler.model_extra:
                    yield "hooks", f"A hook's `{key}` has no effect here."


def _unused_rules(fields: Fields) -> Iterator[tuple[str, str]]:
    for key, texts in (("tools", fields.tools or ()), ("disallowedTools", fields.disallowed_tools)):
        for rule in map(Rule.parse, texts):
            known = rule.tool in (*OWN_TOOLS, EVERY_TOOL) or rule.server is not None
            # With a server, any other name may be one of its tools.
            if not known and not fields.mcp_servers:
                hint = suggestion(rule.tool, OWN_TOOLS)
                yield key, f"`{rule.tool}` has no effect here: there is no such tool.{hint}"
            elif key == "disallowedTools" and rule.specifier is not None:
                yield key, f"`{rule}` takes all of {rule.tool} away. To narrow it, use `tools`."
