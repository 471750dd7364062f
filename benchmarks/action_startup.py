"""Times the Action from a cold runner to its first request: python benchmarks/action_startup.py.

Each round installs afresh with no cache, and reviews a one-file pull request on the tests' fakes.
The same is timed with a plain `python3 -m venv` and pip. It prints medians, in seconds.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.fake_github import FakeGitHub
from support.manual import ROOT
from support.messages_api import MessagesApi
from support.repos import git
from support.shop import KNOWS_THE_BUGS, Shop

ROUNDS = 5
INSTALLERS = {
    "the Action": '"$0/scripts/install-action" .',
    "pip": "python3 -m venv venv && "
    'venv/bin/pip install -qq --no-cache-dir -c "$0/constraints.txt" "$0"',
}


def seconds_to_install(installer: str, folder: Path) -> float:
    start = time.monotonic()
    subprocess.run(["sh", "-c", installer, ROOT], cwd=folder, check=True)
    return time.monotonic() - start


def seconds_to_first_request(folder: Path) -> float:
    repo, asked = folder / "repo", []
    git(folder, "init", "--quiet", "--initial-branch=main", "repo")
    git(repo, "config", "user.name", "benchmark")
    git(repo, "config", "user.email", "benchmark@example.com")

    def respond(request: dict) -> object:
        asked.append(time.monotonic())
        return KNOWS_THE_BUGS(request)

    with FakeGitHub(repo) as hub, MessagesApi(respond) as api:
        event = hub.event(folder, "pull_request", hub.pull_event(Shop(hub, folder).pull, "opened"))
        own = {"PATH": os.environ["PATH"], "RUNNER_TEMP": str(folder), "DIFFCREW_OSV": "false"}
        step = [folder / "venv/bin/python", "-I", "-m", "diffcrew.cli.action_step"]
        start = time.monotonic()
        variables = own | api.environment | event
        subprocess.run(step, cwd=repo, env=variables, stdout=subprocess.DEVNULL, check=True)
    return asked[0] - start


if __name__ == "__main__":
    rounds: dict[str, list[tuple[float, float, float]]] = {name: [] for name in INSTALLERS}
    for name, installer in [*INSTALLERS.items()] * ROUNDS:
        with tempfile.TemporaryDirectory() as scratch:
            install = seconds_to_install(installer, Path(scratch))
            start_up = seconds_to_first_request(Path(scratch))
        rounds[name].append((install, start_up, install + start_up))
    for name, times in rounds.items():
        medians = map(statistics.median, zip(*times, strict=True))
        print(
            "{}: install {:.1f}, to the first request {:.1f}, in all {:.1f}".format(name, *medians)
        )
