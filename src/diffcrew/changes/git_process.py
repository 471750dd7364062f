"""Starts git with our own settings, little of the user's environment, and no endless wait."""

import os
import re
import shlex
import subprocess
from collections.abc import Mapping
from pathlib import Path

from diffcrew.core.errors import DiffcrewError

SILENT_SECONDS = 120  # git itself waits for ever for a server that sends nothing
_OPENSSH = re.compile(r"""\s*(\S*/)?ssh(\s|$)|\s*(["'])([^"']*/)?ssh\3""")
_SETTINGS = (
    "safe.directory=*",  # a mount in a container belongs to another user
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.splitIndex=false",  # it would write half of our index into the user's .git
    "core.safecrlf=false",
    "color.ui=false",
    "diff.suppressBlankEmpty=false",
    "log.showSignature=false",
    "gc.auto=0",
    "maintenance.auto=false",
)
HARMLESS = re.compile(
    r"PATH|HOME|USERPROFILE|SYSTEMROOT|TMPDIR|XDG_CONFIG_HOME"
    r"|GIT_EXEC_PATH|GIT_CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)"
)
# A partial clone fetches whenever it reads. These may hold secrets.
NETWORK = re.compile(r"(GIT_)?(SSH|SSL).*|GIT_ASKPASS|(?i:(https?|all|no)_proxy)")
LOCATION = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE|CEILING_DIRECTORIES)")
# With a fixed author and date, the same content always gets the same commit id.
FIXED = {
    "LC_ALL": "C",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    **{
        f"GIT_{role}_{field}": value
        for role in ("AUTHOR", "COMMITTER")
        for field, value in (("NAME", "diffcrew"), ("EMAIL", ""), ("DATE", "@0 +0000"))
    },
}


class GitError(DiffcrewError):
    """A git command failed."""

    def __init__(self, command: str, stderr: bytes) -> None:
        self.detail = re.sub(r"://[^/\s]*@", "://", stderr.decode(errors="replace").strip())
        super().__init__(f"`git {command}` failed: {self.detail}")


def inherited(names: re.Pattern[str]) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if names.fullmatch(name)}


def git_command(folder: Path, *args: str) -> list[str]:
    patience = ("http.lowSpeedLimit=1", f"http.lowSpeedTime={SILENT_SECONDS}")
    settings = (word for setting in (*_SETTINGS, *patience) for word in ("-c", setting))
    return ["git", "-C", str(folder), "--no-pager", *settings, *args]


def run_git(
    folder: Path,
    args: tuple[str, ...],
    environment: Mapping[str, str],
    stdin: bytes | None = None,
    ok: tuple[int, ...] = (0,),
    seconds: float | None = None,
) -> bytes:
    command = git_command(folder, *args)
    done = subprocess.run(
        command, input=stdin or b"", env=environment, capture_output=True, timeout=seconds
    )
    if done.returncode not in ok:
        raise GitError(args[0], done.stderr)
    return done.stdout


def unattended_ssh(configured: str | None) -> dict[str, str]:
    """The variable that has the user's ssh command ask nothing, and give up on a silent server."""
    program = shlex.quote(os.environ.get("GIT_SSH") or "ssh")
    command = os.environ.get("GIT_SSH_COMMAND") or configured or program
    if not _OPENSSH.match(command):  # another program may not know these options
        return {}
    return {
        "GIT_SSH_COMMAND": f"{command} -o BatchMode=yes -o ConnectTimeout={SILENT_SECONDS}"
        f" -o ServerAliveInterval={SILENT_SECONDS} -o ServerAliveCountMax=1"
    }
