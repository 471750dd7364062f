"""Grep and Glob: finding lines and files."""

import asyncio
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import AliasChoices, Field, NonNegativeInt
from pydantic.json_schema import SkipJsonSchema

from diffcrew.changes.tree import Tree, decode_path
from diffcrew.core.errors import ToolError
from diffcrew.core.frozen import Frozen
from diffcrew.tools.paths import pathspecs
from diffcrew.tools.read import why_missing
from diffcrew.tools.sealed_git import output_of
from diffcrew.tools.sieve import sieve
from diffcrew.tools.tool import capped, shortened
from diffcrew.tools.workspace import Workspace

DEFAULT_MATCHES = 60
MAX_MATCHES = 500
MAX_COUNTED = 50  # past those shown; to count on, more files would have to be masked
MAX_FILES = 200
MAX_LINE_CHARACTERS = 200
ADVICE = "Narrow the search."
MATCH = re.compile(rb"[0-9a-f]+:([^\0]*)\0(\d+)\0(\d+)\0[^\n]*\n?")
# ripgrep's file types, where the name is not the only extension.
TYPES = {
    "c": "{c,h}",
    "cpp": "{cpp,cc,cxx,hpp,hh,h}",
    "csharp": "cs",
    "js": "{js,jsx,mjs,cjs,vue}",
    "kotlin": "{kt,kts}",
    "markdown": "md",
    "py": "{py,pyi}",
    "python": "{py,pyi}",
    "ruby": "rb",
    "rust": "rs",
    "ts": "{ts,tsx,mts,cts}",
    "typescript": "{ts,tsx,mts,cts}",
    "yaml": "{yml,yaml}",
}
Unshown = SkipJsonSchema[NonNegativeInt]


class GrepInput(Frozen):
    """Models know Claude Code's other arguments by heart, so those work without being shown."""

    pattern: Annotated[str, Field(min_length=1)]
    path: str | None = None
    glob: str | None = None
    context: NonNegativeInt = Field(default=0, validation_alias=AliasChoices("context", "-C"))
    before: Unshown = Field(default=0, alias="-B")
    after: Unshown = Field(default=0, alias="-A")
    ignore_case: SkipJsonSchema[bool] = Field(default=False, alias="-i")
    output_mode: SkipJsonSchema[Literal["content", "files_with_matches", "count"]] = "content"
    head_limit: Unshown = DEFAULT_MATCHES
    offset: Unshown = 0
    type: SkipJsonSchema[str | None] = None
    multiline: SkipJsonSchema[bool] = False

    @property
    def window(self) -> slice:
        return slice(self.offset, self.offset + min(self.head_limit or MAX_MATCHES, MAX_MATCHES))


class GlobInput(Frozen):
    pattern: Annotated[str, Field(min_length=1)]
    path: SkipJsonSchema[str | None] = None


@dataclass(frozen=True)
class Match:
    path: str
    line: int
    column: int


async def grep(workspace: Workspace, given: GrepInput) -> str:
    if given.multiline:
        raise ToolError("A match cannot span lines. Search for one line, with `context`.")
    tree = workspace.tree
    by_type = f"*.{TYPES.get(given.type, given.type)}" if given.type else ""
    specs = await asyncio.to_thread(_scope, workspace, given.path, given.glob or by_type)
    options = ["-z", "-n", "--column", *(["-i"] if given.ignore_case else []), "-e", given.pattern]
    git, loose = workspace.masked_git(), sieve([given.pattern], "extended")
    any_case = given.ignore_case or "(?i)" in given.pattern
    matches: list[Match] = []
    is_cut = False
    async for names in git.sifted(loose, any_case, [tree.id], specs):
        files = [f":(literal){name.partition(':')[2]}" for name in names]
        done = await git.perl_grep(*options, tree.id, "--", *files)
        matches += [
            Match(decode_path(path), int(line), int(column))
            for path, line, column in MATCH.findall(output_of(done))
        ]
        found = matches if given.output_mode == "content" else {each.path for each in matches}
        if is_cut := done.is_cut or len(found) > given.window.stop + MAX_COUNTED:
            break
    if not matches:  # git may not have seen the pattern yet, and a wrong one is an error
        output_of(await git.perl_grep(*options, workspace.git.empty_tree))
    return await asyncio.to_thread(_grep_result, workspace, tree, given, matches, is_cut)


async def glob(workspace: Workspace, given: GlobInput) -> str:
    specs = await asyncio.to_thread(_scope, workspace, given.path, given.pattern)
    ends = (workspace.git.empty_tree, workspace.tree.id)
    done = await workspace.git.ask("diff-tree", "-r", "-z", "--name-only", *ends, "--", *specs)
    paths = decode_path(output_of(done)).split("\0")[:-1]
    return _with_rest(paths[:MAX_FILES], len(paths) - MAX_FILES, done.is_cut) or "No files match."


def _scope(workspace: Workspace, path: str | None, glob: str) -> list[str]:
    tree, place = workspace.tree, workspace.path(path or "")
    if "*" in place and not glob:
        place, glob = "", place
    if tree.entry(place) is None:
        raise ToolError(why_missing(tree, place))
    if place and not tree.paths(place):
        return pathspecs(place, "")
    anchor = "/" if glob.startswith(("./", "/")) else ""
    return pathspecs(place, anchor + workspace.path(glob))


def _grep_result(
    workspace: Workspace, tree: Tree, given: GrepInput, matches: list[Match], is_cut: bool
) -> str:
    if not matches:
        return "No matches."
    if given.output_mode == "content":
        total = len(matches)
        shown = list(_content(workspace, tree, matches[given.window], given))
    else:
        counts = Counter(match.path for match in matches)
        counted = [f"{path}:{count}" for path, count in counts.items()]
        total = len(counts)
        shown = (counted if given.output_mode == "count" else list(counts))[given.window]
    return _with_rest(shown, total - given.window.stop, is_cut) or "No further matches."


def _content(
    workspace: Workspace, tree: Tree, matches: list[Match], given: GrepInput
) -> Iterator[str]:
    columns = {(match.path, match.line): match.column for match in matches}
    shown_to: Counter[str] = Counter()
    for match in matches:
        try:
            lines = workspace.lines(tree, match.path) or []
        except ToolError:  # too big to show
            yield f"{match.path}:{match.line}:…"
            continue
        first = max(match.line - (given.before or given.context), shown_to[match.path] + 1)
        last = shown_to[match.path] = min(match.line + (given.after or given.context), len(lines))
        for number in range(first, last + 1):
            column = columns.get((match.path, number), 0)
            mark = ":" if column else "-"
            text = shortened(lines[number - 1], MAX_LINE_CHARACTERS, around=column)
            yield f"{match.path}{mark}{number}{mark}{text}"


def _with_rest(shown: Sequence[str], left_out: int, is_cut: bool) -> str:
    rest = "Many" if is_cut else left_out if left_out > 0 else None
    note = [f"[{rest} more. {ADVICE}]"] if rest else []
    return capped("\n".join([*shown, *note]), ADVICE)
