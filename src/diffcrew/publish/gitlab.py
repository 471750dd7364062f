"""GitLab as a Forge: notes, discussions and a commit status, through python-gitlab."""

import itertools
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Final
from urllib.parse import quote

import requests
from gitlab import Gitlab, GitlabError

from diffcrew.core.record import Json
from diffcrew.publish.forge import (
    CHECK_NAME,
    TIMEOUT,
    Check,
    Comment,
    ForgeError,
    Gate,
    NewThread,
    Pull,
)
from diffcrew.publish.retry import rate_limit_wait, retried


class GitLab:
    name: Final = "gitlab"

    def __init__(self, api_url: str, project: str, token: str | None) -> None:
        session = requests.Session()
        session.max_redirects = 0  # requests would take the token's header along to any host
        session.hooks["response"].append(self._keep_headers)
        self._headers: dict[str, str] = {}
        self._client = Gitlab(
            api_url.removesuffix("/api/v4"), private_token=token, timeout=TIMEOUT, session=session
        )
        self._project = f"/projects/{quote(project, safe='')}"

    def pull(self, number: int) -> Pull:
        return _parse_request(self._send("get", f"{self._project}/merge_requests/{number}"))

    def open_pulls(self) -> list[Pull]:
        found = self._items(f"{self._project}/merge_requests", state="opened")
        return [_parse_request(data) for data in found]

    def with_merge_base(self, pull: Pull) -> Pull:
        return pull  # it came with the merge request

    def remove_label(self, pull: Pull, label: str) -> None:
        self._send("put", self._path(pull), {"remove_labels": label})

    def own_comments(self, pull: Pull, opening: str) -> list[Comment]:
        notes = self._items(f"{self._path(pull)}/notes", sort="asc")
        return [Comment(note["id"], note["body"]) for note in notes if self._is_own(note, opening)]

    def add_comment(self, pull: Pull, body: str) -> None:
        self._send("post", f"{self._path(pull)}/notes", {"body": body}, once=True)

    def edit_comment(self, pull: Pull, comment: Comment, body: str) -> None:
        self._send("put", f"{self._path(pull)}/notes/{comment.id}", {"body": body})

    def delete_comment(self, pull: Pull, comment: Comment) -> None:
        self._send("delete", f"{self._path(pull)}/notes/{comment.id}")

    def own_threads(self, pull: Pull, opening: str) -> list[Comment]:
        threads = []
        for discussion in self._items(f"{self._path(pull)}/discussions"):
            first, *replies = discussion["notes"]
            if self._is_own(first, opening):
                # GitLab itself writes "changed this line" into a discussion.
                answered = any(not note.get("system") for note in replies)
                threads.append(Comment(first["id"], first["body"], discussion["id"], answered))
        return threads

    def add_threads(self, pull: Pull, threads: Sequence[NewThread], title: str) -> list[NewThread]:
        return [thread for thread in threads if self._discuss(pull, thread)]

    def edit_thread(self, pull: Pull, thread: Comment, body: str) -> None:
        self.edit_comment(pull, thread, body)

    def resolve_threads(self, pull: Pull, threads: Sequence[Comment]) -> None:
        for thread in threads:
            self._send("put", f"{self._path(pull)}/discussions/{thread.handle}", {"resolved": True})

    def start_check(self, commit: str) -> None:
        self._set_status(commit, "running", "Reviewing")

    def finish_check(self, check: Check) -> Gate:
        state = "failed" if check.conclusion == "failure" else "success"
        self._set_status(check.commit, state, check.title)
        return "status"

    def unrecorded_cost(self, commit: str) -> float:
        return 0.0  # a status has no room for it

    def _discuss(self, pull: Pull, thread: NewThread) -> bool:
        finding = thread.finding
        position: Json = {
            "position_type": "text",
            "base_sha": pull.merge_base,
            "start_sha": pull.base,
            "head_sha": pull.head,
            "old_path": finding.old_path or finding.path,
            "new_path": finding.path,
            "new_line": finding.line,
        }
        if finding.old_line:  # an unchanged line needs both of its numbers
            position["old_line"] = finding.old_line
        discussion = {"body": thread.body, "position": position}
        try:
            self._send("post", f"{self._path(pull)}/discussions", discussion, once=True)
        except ForgeError as error:
            if error.status not in (400, 422):
                raise
            return False
        return True

    def _set_status(self, commit: str, state: str, description: str) -> None:
        status = {"name": CHECK_NAME, "state": state, "description": description[:255]}
        try:
            self._send("post", f"{self._project}/statuses/{commit}", status)
        except ForgeError as error:
            if "Cannot transition" not in str(error):  # it is in that state already
                raise

    def _is_own(self, note: Json, opening: str) -> bool:
        return bool(note["body"].startswith(opening) and note["author"]["username"] == self._login)

    @cached_property
    def _login(self) -> str:
        return str(self._send("get", "/user")["username"])

    def _path(self, pull: Pull) -> str:
        return f"{self._project}/merge_requests/{pull.number}"

    def _items(self, path: str, **query: str) -> Iterator[Json]:
        for page in itertools.count(1):
            items = self._send("get", path, query=query | {"per_page": "100", "page": str(page)})
            is_last = 'rel="next"' not in self._headers.get("link", "")
            yield from items
            if is_last:
                return

    def _send(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        *,
        query: Json | None = None,
        once: bool = False,
    ) -> Any:
        def call() -> Any:
            try:
                answer = self._client.http_request(
                    method, path, query_data=query, post_data=body, obey_rate_limit=False
                )
                return answer.json() if answer.content else None
            except GitlabError as error:
                status, said = error.response_code, error.error_message[:300]
                message = f"GitLab answered {status} to {method.upper()} {path}. {said}"
                wait = rate_limit_wait(status, self._headers, said)
                raise ForgeError(message, status, wait) from error
            except requests.RequestException as error:
                raise ForgeError(f"No answer from {self._client.api_url}: {error}") from error

        return retried(call, repeatable=not once)

    def _keep_headers(self, response: requests.Response, **_: object) -> None:
        """python-gitlab's errors leave out the headers, and with them `Retry-After`."""
        self._headers = dict(response.headers.lower_items())


def _parse_request(data: Json) -> Pull:
    refs = data.get("diff_refs") or {}  # missing in lists, and for a moment after opening
    home = data.get("web_url", "").partition("/-/")[0]
    return Pull(
        number=data["iid"],
        head=data["sha"],
        head_ref=f"refs/merge-requests/{data['iid']}/head",
        base=refs.get("start_sha") or f"origin/{data['target_branch']}",
        base_branch=data["target_branch"],
        merge_base=refs.get("base_sha") if refs.get("head_sha") == data["sha"] else None,
        title=data["title"],
        description=data.get("description") or "",
        author=(data.get("author") or {}).get("username", ""),
        labels=tuple(data.get("labels", ())),
        is_open=data.get("state") not in ("closed", "merged"),
        is_draft=bool(data.get("draft")),
        is_fork=data.get("source_project_id") != data.get("target_project_id"),
        blob_url=f"{home}/-/blob/{data['sha']}" if home else None,
    )
