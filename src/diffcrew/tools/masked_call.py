"""Runs a git command of the model's, having masked all that it searches or shows."""

import re
from dataclasses import replace

from diffcrew.tools.git_options import GitCall
from diffcrew.tools.masked_git import BATCH, MaskedGit
from diffcrew.tools.sealed_git import output_of
from diffcrew.tools.sieve import EVERYTHING, Syntax, sieve
from diffcrew.tools.tool import MAX_RESULT_CHARACTERS

SYNTAXES: dict[str, Syntax] = {
    **dict.fromkeys(("-F", "--fixed-strings"), "fixed"),
    **dict.fromkeys(("-E", "-P", "--extended-regexp", "--perl-regexp"), "extended"),
    "-G": "basic",
}
INVERTING = re.compile(r"-[vL]|--invert-match|--files-without-match(es)?")
# These decide which commits, and which pairs of files, a search goes through.
SCOPE = re.compile(r"-[MCR]|--(find-|no-renames|follow|first-parent|full-history|since|after)")
INDEX = re.compile(r"(?m)^index ([0-9a-f,]+\.\.[0-9a-f]+)")  # a combined diff's too
LINE_RANGE = re.compile(r"-L(?:\^?:(?:\\.|[^:\\])*|(?:/(?:\\.|[^/\\])*/|[^:/])*):(.+)", re.DOTALL)


async def masked_output(git: MaskedGit, call: GitCall) -> str:
    """`call` has only revisions for operands, and only pathspecs for paths."""
    await git.cover(name for name in call.operands if ":" in name)
    if call.command == "grep":
        await _cover_grep(git, call)
    elif call.command == "blame":
        await _cover_blame(git, call)
    else:
        await _cover_history(git, call)
    while True:  # a patch names its files, and is made again if one of them has a secret
        output = output_of(await git.ask(*call.words))
        text = output[: 8 * MAX_RESULT_CHARACTERS].decode(errors="replace")
        headers = INDEX.findall(text, 0, MAX_RESULT_CHARACTERS)
        if not await git.cover(re.findall(r"\w+", " ".join(headers))):
            return text


async def _cover_grep(git: MaskedGit, call: GitCall) -> None:
    is_inverted = any(map(INVERTING.fullmatch, call.options))
    loose = EVERYTHING if is_inverted else sieve(_values(call, "-e"), _syntax(call))
    any_case = any(each in ("-i", "--ignore-case") or "(?i)" in each for each in call.options)
    revision, *others = call.operands
    can_stop_early = not others and ":" not in revision and not _values(call, "--max-depth")
    room = MAX_RESULT_CHARACTERS
    async for names in git.sifted(loose, any_case, call.operands, call.paths):
        if can_stop_early and len(names) == BATCH:
            files = [f":(literal){name.partition(':')[2]}" for name in names]
            found = output_of(await git.ask(*replace(call, paths=files).words))
            room -= len(found.decode(errors="replace").replace(revision, ""))
        if room < -MAX_RESULT_CHARACTERS:  # later files come well after the cut
            return


async def _cover_blame(git: MaskedGit, call: GitCall) -> None:
    """Older versions are not shown, but a masked line must be found again in them."""
    ends = (await git.ask("rev-parse", *call.operands)).stdout.decode().split()
    for path in call.paths:
        if await git.cover(f"{end}:{path}" for end in ends if not end.startswith("^")):
            await _cover_versions(git, call, path)


async def _cover_history(git: MaskedGit, call: GitCall) -> None:
    scope = [*filter(SCOPE.match, call.options), *call.operands, "--", *call.paths]
    if patterns := _values(call, "--grep="):
        loose = sieve(patterns, _syntax(call))
        command = "show" if call.command == "show" else "log"
        await git.cover_listed(command, "--format=%H", "-s", "-i", "-E", f"--grep={loose}", *scope)
    for option in ("-S", "-G"):
        if patterns := _values(call, option):
            is_fixed = option == "-S" and "--pickaxe-regex" not in call.options
            loose = sieve(patterns, "fixed" if is_fixed else "extended")
            search = ("--format=", "--raw", "--text", "-i", f"-G{loose}")
            await git.cover_listed(call.command, *search, *scope)
    for found in filter(None, map(LINE_RANGE.fullmatch, call.options)):
        await _cover_versions(git, call, found[1])


async def _cover_versions(git: MaskedGit, call: GitCall, path: str) -> None:
    options = ("--format=", "--raw", "-m", "--follow")
    await git.cover_listed("log", *options, *call.operands, "--", f":(literal){path}")


def _values(call: GitCall, name: str) -> list[str]:
    return [option.removeprefix(name) for option in call.options if option.startswith(name)]


def _syntax(call: GitCall) -> Syntax:
    return next((SYNTAXES[each] for each in reversed(call.options) if each in SYNTAXES), "basic")
