"""The manual's examples that need a real container, or a machine that they may change."""

import os
import shutil
import subprocess

import pytest

from support.docker import ask_buildah, path_with_docker
from support.image import BASE, can_build
from support.manual import ROOT, examples, steps_of_our_ci
from support.projects import PROOF, UNITTEST, project
from support.reviewers import crew, review

pytestmark = [
    pytest.mark.skipif(not can_build(), reason="needs root, buildah and mmdebstrap"),
    pytest.mark.xdist_group("image"),
]


def test_a_container_as_the_sandbox_runs_the_tests_of_the_change(
    repo, tmp_path, store, monkeypatch
):
    (setting,) = examples("docs/specialists.md", "The sandbox")
    ask_buildah(store, "tag", BASE, "my-test-image")
    monkeypatch.setenv("PATH", path_with_docker(tmp_path, store))
    command = f"test ! -e {repo} && python3 {UNITTEST.partition(' ')[2]}"
    settings = f"{setting}test:\n  command: {command}\n"
    project(repo, {".diffcrew.yml": settings, "tests/test_discount.py": PROOF})

    result = review(repo, crew(), "--no-model", "--run-tests")

    assert result.code == 1, result.err
    assert "test_discount" in result.json["commands"][0]["summary"]


def test_the_sandboxs_set_up_works_on_a_fresh_machine(tmp_path, debian):
    """In a chroot without /proc, where the kernel's setting is a plain file."""
    (example,) = examples("docs/action.md", "Running the project's tests")
    machine = tmp_path / "machine"
    setting = machine / "proc/sys/kernel/apparmor_restrict_unprivileged_userns"
    setting.parent.mkdir(parents=True)
    setting.write_text("1\n")
    subprocess.run(["tar", "-xf", debian, "-C", machine], check=True)
    for name in ("hosts", "resolv.conf"):
        shutil.copy(f"/etc/{name}", machine / "etc")

    done = subprocess.run(
        ["chroot", machine, "sh", "-ec", f"{example}bwrap --version"],
        env=os.environ | {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "TMPDIR": "/tmp"},
        capture_output=True,
        text=True,
    )

    assert (done.returncode, setting.read_text()) == (0, "0\n"), done.stdout + done.stderr
    allow = example.splitlines()[-1]
    assert allow in steps_of_our_ci()
    assert f"`{allow}`" in (ROOT / "docs/specialists.md").read_text("utf-8")
    shutil.rmtree(machine)
