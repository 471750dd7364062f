"""Labelled pull requests, rebuilt so that nothing but the change itself can give an answer away."""

import subprocess
from pathlib import Path

from pydantic import BaseModel, TypeAdapter


class Remark(BaseModel, frozen=True):
    """A label or a finding, at lines of the head."""

    path: str
    line: int
    end_line: int
    text: str


class Case(BaseModel):
    id: str
    source: str = "own"
    repo: str  # OWNER/NAME on GitHub, or any address or folder that git can clone
    base: str
    head: str
    title: str
    labels: list[Remark]

    @property
    def has_all_labels(self) -> bool:
        """A CVE case labels its one weakness and no other, so only recall means anything."""
        return self.source != "ossf-cve"


def load_cases(file: Path) -> list[Case]:
    return TypeAdapter(list[Case]).validate_json(file.read_bytes())


def git(folder: Path, *arguments: str) -> str:
    identity = ["-c", "user.name=author", "-c", "user.email=author@example.com"]
    command = ["git", "-C", str(folder), *identity, *arguments]
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE)
    return done.stdout.decode(errors="replace").strip()


def obtain(case: Case, clones: Path) -> Path:
    """A clone that has both of the case's commits. They are fetched if it lacks them."""
    clone = clones / case.repo.strip("/").replace("/", "+").replace(":", "+")
    if not clone.exists():
        clone.mkdir(parents=True)
        git(clone, "init", "--quiet", "--bare")
    is_address = ":" in case.repo or Path(case.repo).is_absolute()
    address = case.repo if is_address else f"https://github.com/{case.repo}"
    for commit in (case.base, case.head):
        if subprocess.run(["git", "-C", clone, "cat-file", "-e", commit]).returncode:
            git(clone, "fetch", "--quiet", "--depth=1", address, commit)
    return clone


def build(case: Case, clone: Path, folder: Path) -> None:
    """A repository of two commits, `main` and `change`, without the real history or the id."""
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "--quiet", "--bare", "--initial-branch=main")
    objects = git(clone, "rev-parse", "--path-format=absolute", "--git-path", "objects")
    (folder / "objects/info/alternates").write_text(f"{objects}\n")
    old, new = (git(clone, "rev-parse", f"{commit}^{{tree}}") for commit in (case.base, case.head))
    base = git(folder, "commit-tree", old, "-m", "base")
    git(folder, "update-ref", "refs/heads/main", base)
    head = git(folder, "commit-tree", new, "-p", base, "-m", case.title)
    git(folder, "update-ref", "refs/heads/change", head)
