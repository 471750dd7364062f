"""Calls to GitHub through PyGithub, with our own retries and errors."""

import itertools
from collections.abc import Iterator
from typing import Any

from github import Auth, Github, GithubException
from requests import RequestException

from diffcrew.core.record import Json
from diffcrew.publish.forge import TIMEOUT, ForgeError
from diffcrew.publish.retry import rate_limit_wait, retried


class GitHubApi:
    """Takes paths, never addresses from an answer, so that the token stays with its host."""

    def __init__(self, url: str, token: str | None) -> None:
        # PyGithub's own retries would repeat a POST, and its throttle costs seconds a run.
        self._requester = Github(
            auth=Auth.Token(token) if token else None,
            base_url=url,
            user_agent="diffcrew",
            timeout=TIMEOUT,
            retry=None,
            seconds_between_requests=0,
            seconds_between_writes=0,
        ).requester

    def send(self, method: str, path: str, body: Json | None = None, *, once: bool = False) -> Any:
        """`once` marks a call that must not be carried out twice."""
        return retried(lambda: self._call(method, path, body), repeatable=not once)[1]

    def items(self, path: str) -> Iterator[Json]:
        """Every page of a list."""
        for page in itertools.count(1):
            headers, items = self._page(f"{path}?per_page=100&page={page}")
            yield from items
            if 'rel="next"' not in headers.get("link", ""):
                return

    def graphql(self, query: str, **variables: object) -> Any:
        body = {"query": query, "variables": variables}
        answer = self.send("POST", self._requester.graphql_url, body)
        if errors := answer.get("errors"):
            raise ForgeError(f"GitHub refused a GraphQL call: {errors[0].get('message')}", 403)
        return answer.get("data") or {}

    def _page(self, path: str) -> tuple[Json, Any]:
        return retried(lambda: self._call("GET", path, None), repeatable=True)

    def _call(self, method: str, path: str, body: Json | None) -> tuple[Json, Any]:
        call = f"{method} {path.partition('?')[0]}"
        try:
            headers, answer = self._requester.requestJsonAndCheck(method, path, input=body)
        except GithubException as error:
            said = str(error.data.get("message", "") if isinstance(error.data, dict) else "")
            wait = rate_limit_wait(error.status, error.headers or {}, said)
            message = f"GitHub answered {error.status} to {call}. {said}".strip()
            raise ForgeError(message, error.status, wait) from error
        # A ValueError is JSON that was cut off; a RuntimeError, a redirect to another host.
        except (RequestException, ValueError, RuntimeError) as error:
            raise ForgeError(f"No answer from {self._requester.base_url}: {error}") from error
        if "html" in headers.get("content-type", "") and answer:
            raise ForgeError(f"{self._requester.base_url} sent a web page, not an API's answer.")
        return headers, answer
