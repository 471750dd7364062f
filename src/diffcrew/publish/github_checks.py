"""The verdict on GitHub: a check run, or a commit status where the token may not write checks."""

import re
import uuid

from diffcrew.core.findings import Finding
from diffcrew.core.record import Json
from diffcrew.publish.forge import CHECK_NAME, Check, ForgeError, Gate
from diffcrew.publish.github_api import GitHubApi
from diffcrew.publish.retry import created_once
from diffcrew.render import escape

LEVELS = {"high": "failure", "medium": "warning", "low": "notice"}
BATCH = 50  # GitHub's limit for one request
MAX_ANNOTATIONS = 250


class GitHubChecks:
    def __init__(self, api: GitHubApi, repo_path: str) -> None:
        self._api, self._repo = api, repo_path
        self._running: Json | None = None
        self._may_check = True

    def start(self, commit: str) -> None:
        self._running = self._create(commit, {"status": "in_progress"})
        if not self._running:
            self._set_status(commit, "pending", "Reviewing")

    def finish(self, check: Check) -> Gate:
        output = {"title": check.title[:255], "summary": check.summary}
        done: Json = {"status": "completed", "conclusion": check.conclusion, "output": output}
        # Made without annotations, as one that GitHub refuses would take the verdict with it.
        run = self._running or self._create(check.commit, done)
        if not run:
            # A status knows no neutral; its description still says "Incomplete".
            state = "failure" if check.conclusion == "failure" else "success"
            self._set_status(check.commit, state, check.title)
            return "status"
        path = f"{self._repo}/check-runs/{run['id']}"
        cost = {"external_id": f"cost:{check.unrecorded_cost:.4f}"} if check.unrecorded_cost else {}
        notes = [_annotation(finding) for finding in check.findings[:MAX_ANNOTATIONS]]
        for start in range(0, len(notes) or 1, BATCH):
            batch = {"output": output | {"annotations": notes[start : start + BATCH]}}
            try:
                self._api.send("PATCH", path, done | batch | cost, once=True)
            except ForgeError:
                # Annotations append, so a batch is never sent again. The verdict must arrive.
                self._api.send("PATCH", path, done | cost)
        self._running = None
        return "check"

    def unrecorded_cost(self, commit: str) -> float:
        ids = (run.get("external_id") or "" for run in self._runs(commit))
        return sum(float(m[1]) for id in ids if (m := re.fullmatch(r"cost:(\d{1,6}\.\d+)", id)))

    def _create(self, commit: str, fields: Json) -> Json | None:
        """None when checks are refused, as they are to every personal token."""
        if not self._may_check:
            return None
        key = uuid.uuid4().hex
        run = fields | {"name": CHECK_NAME, "head_sha": commit, "external_id": key}
        try:
            return created_once(
                lambda: self._api.send("POST", f"{self._repo}/check-runs", run, once=True),
                lambda: next((r for r in self._runs(commit) if r.get("external_id") == key), None),
            )
        except ForgeError as error:
            if not error.is_denial:
                raise
            self._may_check = False
            return None

    def _runs(self, commit: str) -> list[Json]:
        query = f"check_name={CHECK_NAME}&filter=all&per_page=100"
        answer = self._api.send("GET", f"{self._repo}/commits/{commit}/check-runs?{query}")
        return list(answer["check_runs"])

    def _set_status(self, commit: str, state: str, description: str) -> None:
        status = {"context": CHECK_NAME, "state": state, "description": description[:140]}
        self._api.send("POST", f"{self._repo}/statuses/{commit}", status)


def _annotation(finding: Finding) -> Json:
    return {
        "path": finding.path,
        "start_line": max(finding.line, 1),
        "end_line": max(finding.end_line, finding.line, 1),
        "annotation_level": LEVELS[finding.severity],
        "title": escape.one_line(finding.title)[:255],
        "message": escape.visible(finding.detail or finding.title)[:16_000],
    }
