"""The manual's ways to install, run as written in a fresh clone with an empty HOME."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.fake_secrets import github_token
from support.manual import ROOT, examples
from support.repos import commit, git, write

FIRST_REVIEW, TESTS = examples("README.md", "")


@pytest.fixture
def clone(tmp_path):
    """The project as it is in the work tree, and a commit on top for it to review."""
    git(tmp_path, "init", "--quiet", "--initial-branch=main", "clone")
    listed = git(ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    files = {name: (ROOT / name).read_bytes() for name in listed if (ROOT / name).is_file()}
    commit(tmp_path / "clone", files)
    commit(tmp_path / "clone", {"src/diffcrew/example.py": "x = 1\n"})
    return tmp_path / "clone"


def shell(folder, script):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    # pip takes the 0 to mean `--no-compile`. Compiling is half of an install's time.
    variables = {"PATH": path, "PIP_COMPILE": "0"}
    return subprocess.run(
        ["sh", "-ec", script],
        cwd=folder,
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def test_the_readmes_first_command_reviews_the_clone(clone):
    done = shell(clone, FIRST_REVIEW)

    assert (done.returncode, "src/diffcrew/example.py" in done.stdout) == (0, True), done.stdout


def test_the_readmes_second_command_is_the_one_that_ci_runs():
    assert f"\n{TESTS.strip()} --quiet\n" in (ROOT / ".ci/run").read_text("utf-8")


def test_pipx_and_uvx_both_give_a_working_command(clone):
    script = examples("README.md", "On a laptop")[0]

    done = shell(clone, f'{script}"$(pipx environment --value PIPX_BIN_DIR)/diffcrew" plan')

    assert done.returncode == 0, done.stdout
    assert done.stdout.count("src/diffcrew/example.py") >= 2


def test_pre_commit_stops_a_secret_and_a_broken_agent(clone, repo):
    (example,) = examples("docs/checks.md", "pre-commit")
    config = example.replace("https://github.com/OWNER/diffcrew", clone.as_uri())
    config = config.replace("COMMIT", git(clone, "rev-parse", "HEAD"))
    commit(repo, {".pre-commit-config.yaml": config})
    agent, script = ".claude/agents/a.md", "pre-commit install; git add .; git commit -m Change"

    write(repo, {"a.py": f'TOKEN = "{github_token()}"\n', agent: "---\nname: a\n---\nLook.\n"})
    stopped = shell(repo, script)
    write(repo, {"a.py": "x = 1\n", agent: "---\nname: a\ndescription: Looks.\n---\nLook.\n"})
    mended = shell(repo, script)

    assert stopped.returncode == 1
    assert "a.py:1" in stopped.stdout
    assert f"{agent}:1: error" in stopped.stdout
    assert (mended.returncode, mended.stdout.count("Passed")) == (0, 2), mended.stdout
