"""The merge queue takes over the verdicts of its pull requests, with no model call."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from diffcrew.publish.forge import Check, Conclusion, Pull
from diffcrew.publish.summary import read_summary

if TYPE_CHECKING:
    from diffcrew.publish.github import GitHub

QUEUE_BRANCH = re.compile(r"/pr-(\d+)-[0-9a-f]+$")
MERGE_TITLE = re.compile(r"^Merge pull request #(\d+) |\(#(\d+)\)$")
WORDS = {"success": "passed", "neutral": "is incomplete", "failure": "failed"}


@dataclass(frozen=True)
class MergeGroup:
    base: str
    head: str
    branch: str


def queue_check(github: "GitHub", group: MergeGroup) -> Check:
    """It passes only when each pull request in it has passed, at the commit that is queued."""
    verdicts = {pull.number: _verdict(github, pull) for pull in _pulls(github, group)}
    if not verdicts:
        title = "The pull requests of this merge group could not be told."
        return Check(group.head, "failure", title, title)
    conclusion: Conclusion = "success"
    if {None, "failure"} & set(verdicts.values()):
        conclusion = "failure"
    elif "neutral" in verdicts.values():
        conclusion = "neutral"
    title = " ".join(
        f"#{number} {WORDS[verdict] if verdict else 'has no review of its last commit'}."
        for number, verdict in sorted(verdicts.items())
    )
    return Check(group.head, conclusion, title, title)


def _pulls(github: "GitHub", group: MergeGroup) -> list[Pull]:
    """The one that the branch is named for, and any that were merged into the group before it."""
    if not (named := QUEUE_BRANCH.search(group.branch)):
        return []
    last = github.pull(int(named[1]))
    titles = (MERGE_TITLE.search(title) for title in github.commit_titles(group.base, group.head))
    numbers = {int(match[1] or match[2]) for match in titles if match} - {last.number}
    # A title can also mention an issue, or a pull request that was merged long ago.
    others = github.open_pulls() if numbers else []
    return [last, *(p for p in others if p.number in numbers and p.base_branch == last.base_branch)]


def _verdict(github: "GitHub", pull: Pull) -> Conclusion | None:
    verdict = read_summary(github, pull).memory.verdict
    if verdict and (verdict.head, verdict.base_branch) == (pull.head, pull.base_branch):
        return verdict.conclusion
    return None
