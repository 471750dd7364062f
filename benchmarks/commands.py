"""Times every command and output format on a small and a large change, with an instant model.

    python benchmarks/commands.py [--files 5 --files 500] [--runs 3]

The change adds a line to some functions in that many modules of Python's standard library.
"""

import argparse
import itertools
import os
import re
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import reviewers
from support.fake_github import FakeGitHub
from support.messages_api import Answer, MessagesApi, text, use
from support.repos import branch, git

FORMATS = ("terminal", "json", "markdown", "sarif", "html", "codequality")
COMMANDS = (
    "--help",
    "plan",
    "plan --format json",
    "scan",
    "scan --staged",
    "review --no-model",
    "review --quick",
    *(f"review --format {name}" for name in FORMATS),
    "review - < DIFF",
    "review --run-tests",
    "review --pr 1 --post",
    "publish REPORT --pr 1",
    "fix REPORT",
    *(f"run Explain --format {name}" for name in ("terminal", "json", "html")),
    "agents list",
    "agents check",
    "doctor",
    "init",
)
MARK = "trace_call()"
EDITS_PER_FILE = 8


def make_change(repo, count):
    library = Path(sysconfig.get_path("stdlib"))
    sources = (p for p in sorted(library.rglob("*.py")) if "site-packages" not in p.parts)
    usable = [path for path in sources if b"\ndef " in path.read_bytes()]
    before, after = {}, {}
    for index, path in zip(range(count), itertools.cycle(usable), strict=False):
        name = f"copy{index // len(usable)}/{path.relative_to(library)}"
        before[name] = path.read_bytes()
        insertion = rb"\g<0>\1" + MARK.encode() + b"\n"
        after[name] = re.sub(
            rb"(?m)^( +)\w+ = \w+\n", insertion, before[name], count=EDITS_PER_FILE
        )
        after[name] += b"\nVERSION = 2\n"
    git(repo, "init", "--quiet", "--initial-branch=main")
    branch(repo, before | {".diffcrew.yml": "test: {command: 'true'}\nmax-cost: 1000\n"}, after)


def respond(request):
    """One look-up, then one finding for each group, or one edit."""
    tools = {tool["name"] for tool in request.get("tools", ())}
    if "Grep" in tools and not reviewers.results(request):
        edit = [use("Write", file_path="fixed.py", content="x = 1\n")] if "Write" in tools else []
        return Answer(use("Grep", pattern="VERSION = 2"), *edit)
    if "Verdict" in tools:
        return reviewers.verdicts(request)
    if "Prove" in tools:
        return Answer(use("Prove"))
    if "Report" not in tools:
        return Answer(text("Done."))
    path = re.search(r"(?m)^## (\S+)", reviewers.opening(request))
    return reviewers.report(*([reviewers.finding(path[1], "VERSION = 2")] if path else []))


def seconds(command, repo, folder, environment):
    shutil.rmtree(repo / ".git/diffcrew", ignore_errors=True)
    words = command.removesuffix(" < DIFF").replace("REPORT", str(folder / "report.json")).split()
    with MessagesApi(respond) as api, FakeGitHub(repo) as hub, open(folder / "diff") as diff:
        hub.open_pull()
        env = environment | api.environment | hub.environment
        began = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-I", "-m", "diffcrew", *words],
            cwd=repo,
            env=env,
            stdin=diff,
            capture_output=True,
        )
        took = time.perf_counter() - began
    if done.returncode > 1:
        raise SystemExit(f"diffcrew {command} exited {done.returncode}:\n{done.stderr.decode()}")
    return took


def measure(count, runs):
    with tempfile.TemporaryDirectory() as scratch:
        folder, repo = Path(scratch), Path(scratch, "repo")
        repo.mkdir()
        make_change(repo, count)
        git(repo, "diff", "main", f"--output={folder / 'diff'}")
        environment = {"PATH": os.environ["PATH"], "HOME": scratch, "TMPDIR": scratch}
        seconds("review --format json --output REPORT", repo, folder, environment)
        return [
            statistics.median(seconds(command, repo, folder, environment) for _ in range(runs))
            for command in COMMANDS
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, action="append", help="default: 5 and 500")
    parser.add_argument("--runs", type=int, default=3, help="the median of this many is shown")
    arguments = parser.parse_args()
    for role in ("AUTHOR", "COMMITTER"):
        os.environ |= {f"GIT_{role}_NAME": "benchmark", f"GIT_{role}_EMAIL": "none@example.com"}
    counts = arguments.files or [5, 500]
    columns = [measure(count, arguments.runs) for count in counts]
    print("| `diffcrew` |", " | ".join(f"{count:,} files, s" for count in counts), "|")
    print("|---|" + "---:|" * len(counts))
    for command, *times in zip(COMMANDS, *columns, strict=True):
        print(f"| `{command}` |", " | ".join(f"{each:.2f}" for each in times), "|")


if __name__ == "__main__":
    main()
