"""Where agent files are found."""

import os
import posixpath
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from importlib.machinery import PathFinder
from pathlib import Path, PurePosixPath

from diffcrew.core.agents import Scope
from diffcrew.core.errors import DiffcrewError
from diffcrew.core.files import Files
from diffcrew.definitions.agent_file import AgentFile, read_agent
from diffcrew.definitions.builtin import FOLDER
from diffcrew.definitions.frontmatter import MAX_FILE_BYTES
from diffcrew.definitions.problems import Problem
from diffcrew.definitions.symlinks import followed

PROJECT_FOLDER = ".claude/agents"
LOCAL_FOLDER = ".claude/agents.local"
MANAGED_VARIABLE = "DIFFCREW_MANAGED_AGENTS"
CLAUDE_MANAGED = Path(
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
)
NOTES = ("README", "CLAUDE", "AGENTS", "CHANGELOG", "CONTRIBUTING", "LICENSE")


def managed_agents(environ: Mapping[str, str]) -> Iterator[AgentFile]:
    yield from _in_folder(CLAUDE_MANAGED / PROJECT_FOLDER, "managed")
    if chosen := environ.get(MANAGED_VARIABLE):
        if not Path(chosen).is_dir():
            raise DiffcrewError(f"{MANAGED_VARIABLE} is {chosen!r}, which is no folder. Mend it.")
        yield from _in_folder(Path(chosen), "managed")


def local_agents(root: Path) -> Iterator[AgentFile]:
    """A tracked file may have come with the change under review, so it does not count."""
    paths = agent_paths(root / LOCAL_FOLDER)
    tracked = _tracked(root) if paths else set()
    for path in paths:
        name = PurePosixPath(path.relative_to(root).as_posix().casefold())
        # A tracked parent is a symlink or a submodule.
        if tracked.isdisjoint(map(str, (name, *name.parents))):
            yield _from_disk(path, "local")


def project_agents(project: Files) -> Iterator[AgentFile]:
    return _in_files(project, PROJECT_FOLDER, "project")


def user_agents(environ: Mapping[str, str]) -> Iterator[AgentFile]:
    if chosen := environ.get("CLAUDE_CONFIG_DIR"):
        yield from _in_folder(Path(chosen, "agents"), "user")
    elif home := environ.get("HOME") or environ.get("USERPROFILE"):
        yield from _in_folder(Path(home, PROJECT_FOLDER), "user")


def plugin_agents(plugin: str, project: Files | None) -> list[AgentFile]:
    """The agents of a folder in the project or of an installed package, or of its `agents/`."""
    folder = PurePosixPath(plugin)
    if project and not folder.is_absolute() and ".." not in folder.parts:
        for candidate in (folder / "agents", folder):
            if found := list(_in_files(project, str(candidate), "plugin")):
                return found
    if package := _package_folder(plugin):
        inner = package / "agents"
        return list(_in_folder(inner if inner.is_dir() else package, "plugin"))
    return []


def built_in_agents() -> Iterator[AgentFile]:
    return (_from_disk(path, "built-in") for path in sorted(FOLDER.glob("*.md")))


def agent_paths(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if _is_agent(path.name) and path.is_file())


def is_note(name: str) -> bool:
    """Whether a file among the agents is for people, as a README is, or hidden."""
    return name.partition(".")[0].upper() in ("", *NOTES)


def _is_agent(path: str) -> bool:
    return path.lower().endswith(".md") and not is_note(posixpath.basename(path))


def _from_disk(path: Path, scope: Scope) -> AgentFile:
    try:
        with path.open("rb") as file:
            return read_agent(file.read(MAX_FILE_BYTES + 1), str(path), scope)
    except OSError as error:
        problem = Problem(str(path), 1, "error", f"The file cannot be read: {error.strerror}.")
        return AgentFile(path.stem, scope, str(path), None, (problem,), {})


def _in_folder(folder: Path, scope: Scope) -> Iterator[AgentFile]:
    return (_from_disk(path, scope) for path in agent_paths(folder))


def _in_files(files: Files, folder: str, scope: Scope) -> Iterator[AgentFile]:
    for path in sorted(filter(_is_agent, files.paths(followed(files, folder)))):
        yield read_agent(files.read(followed(files, path)) or b"", path, scope)


def _tracked(root: Path) -> set[str]:
    if not (root / ".git").exists():
        return set()
    settings = ["-c", "safe.directory=*", "-c", "core.fsmonitor=false"]
    listing = subprocess.run(
        ["git", "-C", root, *settings, "ls-files", "-z", "--", ":(icase).claude"],
        env={"PATH": os.environ.get("PATH", os.defpath)},
        capture_output=True,
    )
    if listing.returncode:
        cause = listing.stderr.decode(errors="replace").strip()
        raise DiffcrewError(f"git cannot tell which files in {LOCAL_FOLDER} are tracked: {cause}")
    return set(os.fsdecode(listing.stdout).casefold().split("\0"))


def _package_folder(name: str) -> Path | None:
    """Found without importing it, and never in the current folder, which may be the change."""
    top, *below = name.replace("-", "_").split(".")
    if not all(part.isidentifier() for part in (top, *below)):
        return None
    places = [place for place in sys.path if Path(place).resolve() != Path.cwd().resolve()]
    spec = PathFinder.find_spec(top, places)
    folders: Iterable[str] = (spec.submodule_search_locations if spec else None) or ()
    return next((Path(folder, *below) for folder in folders), None)
