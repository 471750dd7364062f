"""One run's visit to one pull request: obey the command, review if that is allowed, and post."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import ParamSpec, TypeVar

from diffcrew.changes.source import Source
from diffcrew.cli.actions import Outcome
from diffcrew.cli.ci import Site
from diffcrew.cli.output import save_report
from diffcrew.cli.posting import Target, audience_for, failed_post, find_pull
from diffcrew.cli.rules import is_ci
from diffcrew.cli.session import Job, Session
from diffcrew.core.errors import DiffcrewError
from diffcrew.core.report import Report
from diffcrew.core.settings import Settings
from diffcrew.core.words import Words
from diffcrew.publish.admission import (
    Trigger,
    is_dependency_update,
    reason_in_labels,
    reason_to_wait,
)
from diffcrew.publish.commands import Command, objection
from diffcrew.publish.forge import ForgeError, Pull
from diffcrew.publish.threads import read_threads

P = ParamSpec("P")
T = TypeVar("T")
LEAST_BUDGET = 0.01


@dataclass(frozen=True)
class Errand:
    """What all the visits of one command share."""

    session: Session
    site: Site
    target: Target
    deliver: Callable[[Report], None]


class Skip(Exception):  # noqa: N818 - an outcome, not an error
    """There is nothing to review, for this reason."""


class Visit:
    """`outcome` is kept up to date, so that it tells of a paid review even after an error."""

    def __init__(self, errand: Errand, trigger: Trigger, pull: int | Pull) -> None:
        """A Pull, as opposed to a number, is taken at its word: no forge is asked."""
        self.outcome: Outcome | None = None
        self._errand, self._trigger, self._asked = errand, trigger, pull
        self._session, self._site = errand.session, errand.site
        self._number = pull.number if isinstance(pull, Pull) else pull
        # One thread keeps the forge's calls in order, even around a cancellation.
        self._thread = ThreadPoolExecutor(1)

    async def run(self) -> None:
        with self._thread:
            try:
                source = await self._call(self._arrive)
                async with self._session.open(source) as job:
                    await self._review_and_post(job)
            except Skip as skip:
                self.outcome = Outcome("skipped", words=f"Skipped #{self._number}. {skip}")

    async def _call(self, call: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.wrap_future(self._thread.submit(partial(call, *args, **kwargs)))

    def _arrive(self) -> Source:
        """All that can be settled before git is asked."""
        site, target, trigger = self._site, self._errand.target, self._trigger
        if trigger.command and not site.github().may_write(trigger.by):
            raise Skip(f"Commands need write access, which {trigger.by} lacks.")
        if isinstance(self._asked, Pull):
            self._forge, pull = None, self._asked
        else:
            self._forge = site.connect()
            pull = find_pull(site, self._forge, self._asked)
        if not pull.is_open and (target.post or trigger.kind != "request"):
            raise Skip("It is closed.")
        self._pull = pull
        self._audience = audience_for(target, site, self._session.environ, self._forge, pull)
        if trigger.command:
            self._obey(trigger.command)
        if reason := reason_to_wait(trigger, pull, self._audience.memory):
            raise Skip(reason)
        return self._source(self._forge.with_merge_base(pull) if self._forge else pull)

    def _obey(self, command: Command) -> None:
        if self._session.options.shard and command.name != "review":
            raise Skip("A shard posts nothing, so this command needs a job without --shard.")
        if command.name == "dismiss" and not command.findings and self._forge:
            threads = read_threads(self._forge, self._pull) if self._trigger.thread else []
            meant = [t.finding for t in threads if t.comment.id == self._trigger.thread]
            command = replace(command, words=tuple(meant))
        if reply := objection(command, self._pull, self._audience.memory):
            self._audience.reply(reply)
            raise Skip(reply.partition("\n")[0])
        self._audience.record(command, self._pull)

    def _source(self, pull: Pull) -> Source:
        options, given = self._session.options, self._session.options.source
        is_own_look = self._trigger.kind == "request" and not is_ci(self._session.environ)
        if pull.is_fork and (options.trust_head or options.run_tests) and not is_own_look:
            raise DiffcrewError(
                f"#{pull.number} comes from a fork, whose code is never trusted or run.\n"
                "Give --trust-head and --run-tests only for branches of this repository."
            )
        return replace(
            given,
            base=given.base if given.base is not None else pull.base,
            head=given.head if given.head is not None else pull.head,
            merge_base=None if given.base else pull.merge_base,
            title=pull.title,
            description=pull.description,
            fetch=True,
            fetch_refs=(pull.head_ref,),
            token=self._site.token_for_origin(),
        )

    async def _review_and_post(self, job: Job) -> None:
        audience, trigger, pull = self._audience, self._trigger, self._pull
        if job.change.diff.head != pull.head:
            raise DiffcrewError(f"--head is not the head of #{pull.number}. Leave it out.")
        if reason := reason_in_labels(trigger, pull, job.settings):
            raise Skip(reason)
        is_ruling = bool(trigger.command and trigger.command.is_ruling)
        is_update = is_dependency_update(pull, job.change.diff.files) and not (
            trigger.command and trigger.asks_for_review
        )
        try:
            is_stranger = not await self._call(self._is_vouched_for, job.settings)
            if not (is_ruling or is_stranger):
                await self._call(audience.start_check, trigger.before)
            withheld = self._reason_to_withhold(job.settings, is_ruling, is_stranger)
            report = await self._review(job, is_update, withheld)
            if is_stranger or self._session.interrupted:
                # `neutral` is for outages: not for unseen forks, nor for cancelled runs.
                report = report.model_copy(update={"on_incomplete": "fail"})
            await self._post(report, job.settings, is_ruling or is_stranger)
        finally:
            await self._call(audience.abandon_check)

    def _is_vouched_for(self, settings: Settings) -> bool:
        """A fork needs a maintainer's act for each review."""
        trigger, label = self._trigger, settings.review_label
        if not self._pull.is_fork or trigger.kind in ("comment", "request"):
            return True
        if trigger.kind == "labeled":
            return bool(self._forge) and self._site.github().may_write(trigger.by)
        # With no event to show the act of labelling, the label pays once and comes off.
        has_label = trigger.kind == "unknown" and label in self._pull.labels
        return has_label and self._audience.use_up(label)

    def _reason_to_withhold(
        self, settings: Settings, is_ruling: bool, is_stranger: bool
    ) -> str | None:
        say, label = Words(settings.language), settings.review_label
        if is_ruling:
            return say("No model has reviewed this yet. Comment `/diffcrew review`.")
        if is_stranger and self._trigger.kind == "unknown":
            return say(
                "A fork is reviewed when a maintainer adds the label `{label}`.", label=label
            )
        if is_stranger:
            return say("A fork is reviewed when a maintainer comments `/diffcrew review`.")
        return _over_cap(settings) if self._allowance(settings) < LEAST_BUDGET else None

    def _allowance(self, settings: Settings) -> float:
        return max(settings.max_pr_cost - self._audience.memory.cost, 0)

    async def _review(self, job: Job, is_update: bool, withheld: str | None) -> Report:
        memory, command = self._audience.memory, self._trigger.command
        allowance = self._allowance(job.settings)
        report = await job.review(
            earlier=memory.review,
            dismissed=memory.dismissed.keys(),
            kind="static" if is_update else None,
            full=bool(command and command.is_full and not withheld),
            max_cost=allowance,
            withheld=withheld,
        )
        if report.gaps and not withheld and allowance < job.settings.max_cost:
            report = report.model_copy(update={"notes": (*report.notes, _over_cap(job.settings))})
        return memory.applied_to(report)

    async def _post(self, report: Report, settings: Settings, withheld: bool) -> None:
        path = save_report(report) if self._errand.target.post else None
        self.outcome = Outcome.of(report, path)
        self._errand.deliver(report)
        resolve = settings.resolve_threads
        try:
            posted = await self._call(
                self._audience.post, report, resolve=resolve, withheld=withheld
            )
        except ForgeError as error:
            raise failed_post(error, self._site, self._pull, *filter(None, [path])) from error
        if posted is None:
            raise Skip("Another run has posted a newer review.")
        self.outcome = Outcome.of(posted.report, path, posted.gate)


def _over_cap(settings: Settings) -> str:
    say = Words(settings.language)
    return say(
        "This pull request is at or near its cap of USD {cap:g}. Raise `max-pr-cost` to go on.",
        cap=settings.max_pr_cost,
    )
