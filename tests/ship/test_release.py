"""The release workflow, from a pushed tag. The package is built; docker and gh only take notes."""

import os
import shutil
import subprocess
import sys
import tomllib

import pytest
import yaml

from support.act import run_workflow
from support.fake_github import TOKEN
from support.manual import ROOT, copy_of_project
from support.repos import commit, git, write

needs_act = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("act"), reason="needs act, and bash 4 as on Linux"
)
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
NOWHERE = "127.0.0.1:9"
RELEASE = (ROOT / ".github/workflows/release.yml").read_text("utf-8").replace("ghcr.io", NOWHERE)
IMAGE = f"{NOWHERE}/owner/diffcrew:{VERSION}"
FILES = f"dist/diffcrew-{VERSION}-py3-none-any.whl dist/diffcrew-{VERSION}.tar.gz"
TAKES_NOTES = """#!/bin/sh
call="${0##*/} $*"
case $call in *--password-stdin*) call="$call < $(cat)" ;; esac
echo "$call" >>"$NOTES"
case $call in "$FAILING"*) exit 1 ;; esac
"""


def stand_in(folder, *names):
    write(folder, dict.fromkeys(names, TAKES_NOTES))
    for name in names:
        (folder / name).chmod(0o755)


@pytest.fixture
def notes(tmp_path, monkeypatch):
    stand_in(tmp_path / "bin", "docker", "gh", "sudo")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("NOTES", str(tmp_path / "notes"))
    return tmp_path / "notes"


@pytest.fixture
def push(tmp_path, notes):
    def push(tag, failing="gh release view"):
        clone = copy_of_project(tmp_path / "clone")
        shutil.copytree(ROOT / ".github", clone / ".github")
        stand_in(clone, ".ci/run", "scripts/test")  # or these tests would start themselves
        git(clone, "init", "--quiet", "--initial-branch=main")
        commit(clone, {".gitignore": (ROOT / ".gitignore").read_bytes()})
        variables = {
            "FAILING": failing,
            "GH_HOST": NOWHERE,
            "GITHUB_REPOSITORY": "Owner/DiffCrew",
            "GITHUB_SERVER_URL": f"http://{NOWHERE}",
            "LC_ALL": "C",  # for the order of `dist/*`
        }
        event = {"ref": f"refs/tags/{tag}"}
        done = run_workflow(tmp_path / "act", clone, RELEASE, "push", event, variables)
        return done, notes.read_text().splitlines()

    return push


def published(calls):
    return [call for call in calls if call.startswith(("docker push", "docker buildx", "gh "))]


@needs_act
def test_a_tag_publishes_both_architectures_as_one_and_then_the_files(push):
    done, calls = push(f"v{VERSION}")

    assert done.returncode == 0, done.stdout + done.stderr
    pushes, rest = published(calls)[:2], published(calls)[2:]
    assert sorted(pushes) == [f"docker push {IMAGE}-amd64", f"docker push {IMAGE}-arm64"]
    assert rest == [
        f"docker buildx imagetools create --tag {IMAGE} {IMAGE}-amd64 {IMAGE}-arm64",
        f"gh release view v{VERSION}",
        f"gh release create v{VERSION} {FILES} --verify-tag --generate-notes",
    ]
    for image in (f"{IMAGE}-amd64", f"{IMAGE}-arm64"):
        assert [call.split()[1] for call in calls if image in call][:3] == ["build", "run", "push"]
    logins = [call for call in calls if call.startswith(f"docker login {NOWHERE} ")]
    assert [call.partition(" < ")[2] for call in logins] == [TOKEN] * 3


@needs_act
def test_a_tag_that_is_not_the_version_publishes_nothing(push):
    done, calls = push("v99.0.0")

    assert (done.returncode, published(calls)) == (1, [])
    # Its own words are not looked for: act sometimes drops the output of a step that fails.
    assert "Failure - Main Check that the tag is the package's version" in done.stdout


@needs_act
def test_failing_tests_publish_nothing(push):
    done, calls = push(f"v{VERSION}", failing="run")

    assert (done.returncode, published(calls)) == (1, [])
    assert "run " in calls


def test_a_release_that_exists_gets_the_files(tmp_path, notes):
    script = yaml.safe_load(RELEASE)["jobs"]["publish"]["steps"][-1]["run"]
    write(tmp_path, dict.fromkeys(FILES.split(), ""))
    variables = {"GITHUB_REF_NAME": "v1.2.3", "FAILING": "gh release create", "LC_ALL": "C"}

    subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=os.environ | variables, check=True)

    assert notes.read_text().splitlines()[-1] == f"gh release upload v1.2.3 {FILES} --clobber"
