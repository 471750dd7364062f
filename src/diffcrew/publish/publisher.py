"""Posts a report on a pull request: threads, then the comment, then the check."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property

from diffcrew.core.report import Report
from diffcrew.core.words import Words
from diffcrew.publish.audience import Audience, Posted, conclusion_of
from diffcrew.publish.commands import Command
from diffcrew.publish.forge import Check, Forge, ForgeError, Pull
from diffcrew.publish.gate import HeadCheck
from diffcrew.publish.memory import MAX_IDS, Memory, Verdict, pack, unpack
from diffcrew.publish.summary import TEXT_ROOM, read_summary, write_summary
from diffcrew.publish.threads import (
    mark_threads,
    new_threads,
    post_threads,
    read_threads,
    without_copies,
)
from diffcrew.render import markdown

CHECK_ROOM = 16_000  # characters, as GitHub's limit of 65,535 counts bytes
NO_COMMENTS = {
    "github": "The token may not comment. Grant `pull-requests: write`; a fork's own run cannot.",
    "gitlab": "The token may not comment. Give GITLAB_TOKEN the scope `api`.",
}
NO_CHECKS = "The token may write neither a check (`checks: write`) nor a status."
NO_RESOLVING = (
    "The token may not resolve threads. Grant `contents: write`, or unset resolve-threads."
)


class Publisher(Audience):
    """A write that the token may not make is a warning. One that fails is an error, at the end."""

    def __init__(
        self, forge: Forge, pull: Pull, commands: bool, warn: Callable[[str], None]
    ) -> None:
        self._summary = read_summary(forge, pull)
        super().__init__(pull, self._summary.memory, commands, forge.name)
        self._forge, self._pull, self._warn = forge, pull, warn
        self._head_check = HeadCheck(forge, pull, warn)
        self._inherited_cost = 0.0
        self._warned: set[str] = set()
        self._failures: list[ForgeError] = []

    def record(self, commands: Sequence[Command], pull: Pull) -> None:
        """At once, so that they hold even if this run is cancelled or another is under way."""
        before = self.memory
        super().record(commands, pull)
        if self.memory != before:
            write_summary(self._forge, pull, self._summary, self.memory, self._summary.text)
            self.memory = unpack(pack(self.memory))  # files may have had to make room

    def reply(self, text: str) -> None:
        self._forge.add_comment(self._pull, text)

    def use_up(self, label: str) -> bool:
        with self._attempt(NO_COMMENTS[self._forge.name]):
            self._forge.remove_label(self._pull, label)
            return True
        return False

    def start_check(self, before: str | None) -> None:
        self._head_check.start()
        if before and not any(map(self.memory.has_verdict_on, (before, self._pull.head))):
            with suppress(ForgeError):
                self._inherited_cost = self._forge.unrecorded_cost(before)
            self.memory = self.memory.but(cost=self.memory.cost + self._inherited_cost)

    def abandon_check(self) -> None:
        with self._attempt(NO_CHECKS):
            self._head_check.abandon(Words(self.memory.language))

    def skip(self) -> None:
        if not self.memory.conclusion_on(self._pull):
            with self._attempt(NO_CHECKS):
                self._head_check.withdraw_pass(Words(self.memory.language))
            self._raise_failure()

    def post(self, report: Report, *, resolve: bool, withheld: bool = False) -> Posted | None:
        if not self._is_current(report):
            self._warn("The head or the base has changed, so the comments are left alone.")
            spent = self._inherited_cost + report.usage.cost_usd
            return self._concluded(report, unrecorded_cost=spent)
        threaded: list[str] = []
        with self._attempt(NO_COMMENTS[self._forge.name]):
            self._post_threads(report, threaded, resolve)
        was_overtaken = False
        with self._attempt(NO_COMMENTS[self._forge.name]):
            # A command may have been given, or another run have posted, during the review.
            latest = read_summary(self._forge, self._pull)
            if withheld and latest.memory.review != self.memory.review:
                return None
            was_overtaken = latest.memory.verdict != self.memory.verdict
            report = latest.memory.applied_to(report)
            self.memory = self._remembering(latest.memory, report, threaded)
            text = self._text(report, self.memory.cost, threaded, TEXT_ROOM)
            write_summary(self._forge, self._pull, latest, self.memory, text)
            if threaded and (was_overtaken or not latest.copies):
                # Another run has, or may have, posted the same threads.
                without_copies(self._forge, self._pull, read_threads(self._forge, self._pull))
        return self._concluded(report, was_overtaken=was_overtaken)

    def _is_current(self, report: Report) -> bool:
        """A pass needs the list of open pull requests anyway, which saves asking for this one."""
        pull = self._pull
        listed = () if conclusion_of(report) == "failure" else self._open_pulls
        now = next((each for each in listed if each.number == pull.number), None)
        now = now or self._forge.pull(pull.number)
        return (now.head, now.base_branch) == (pull.head, pull.base_branch)

    @cached_property
    def _open_pulls(self) -> list[Pull]:
        """Those that could share the check."""
        return self._forge.open_pulls() if self._forge.shares_check(self._pull.head) else []

    def _post_threads(self, report: Report, threaded: list[str], resolve: bool) -> None:
        """Fills `threaded` as it goes, for the comment to use even if a later call fails."""
        if not (report.fixed or report.dismissed or any(f.gets_thread for f in report.issues)):
            return
        forge, pull, say = self._forge, self._pull, Words(report.language)
        existing = without_copies(forge, pull, read_threads(forge, pull))
        threaded += [thread.finding for thread in existing]
        new = new_threads(report, [*threaded, *self.memory.threads], forge.name, self._commands)
        title = say("New findings of diffcrew in {commit}.", commit=pull.head[:7])
        threaded += post_threads(forge, pull, new, title)
        settled, reopened = mark_threads(forge, pull, existing, report, self.memory)
        for threads, resolved in ((settled, True), (reopened, False)):
            if resolve and threads:
                with self._attempt(NO_RESOLVING):
                    forge.set_resolved(pull, threads, resolved)

    def _remembering(self, memory: Memory, report: Report, threaded: list[str]) -> Memory:
        verdict = Verdict(
            head=self._pull.head,
            base_branch=self._pull.base_branch,
            conclusion=conclusion_of(report),
            findings=tuple(issue.id for issue in report.issues[:MAX_IDS]),
        )
        paid = memory.after_paying_for(report)
        return paid.but(
            review=report.state or memory.review,
            verdict=verdict,
            language=report.language[:50],
            cost=paid.cost + self._inherited_cost,
            threads=tuple(dict.fromkeys([*memory.threads, *threaded]))[-MAX_IDS:],
        )

    def _concluded(
        self, report: Report, unrecorded_cost: float = 0.0, was_overtaken: bool = False
    ) -> Posted:
        check, gate = self._check(report), None
        others = [] if check.conclusion == "failure" else self._others_at_head()
        check = self._head_check.shared(check, others, Words(report.language))
        with self._attempt(NO_CHECKS):
            if self._head_check.is_running and (was_overtaken or others):
                # Another run's check may be newer than the one in progress, and the newest gates.
                self._head_check.finish(check)
            gate = self._head_check.finish(replace(check, unrecorded_cost=unrecorded_cost))
        self._raise_failure()
        return Posted(report, gate)

    def _others_at_head(self) -> list[Pull]:
        """With another base by now, this pull request counts as another."""
        own = (self._pull.number, self._pull.base_branch)
        at_head = (pull for pull in self._open_pulls if pull.head == self._pull.head)
        return [pull for pull in at_head if (pull.number, pull.base_branch) != own]

    def _check(self, report: Report) -> Check:
        return Check(
            self._pull.head,
            conclusion_of(report),
            markdown.headline(report),
            self._text(report, self.memory.cost, (), CHECK_ROOM),
            report.issues,
        )

    def _raise_failure(self) -> None:
        if self._failures:
            raise self._failures[0]

    @contextmanager
    def _attempt(self, advice: str) -> Iterator[None]:
        try:
            yield
        except ForgeError as error:
            if not error.is_denial:
                self._failures.append(error)
            elif advice not in self._warned:
                self._warned.add(advice)
                self._warn(advice)
