"""All that is settled about a pull request before git is asked: the command, and any hold."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from diffcrew.changes.source import Source
from diffcrew.cli.forge.actions import Outcome, is_actions
from diffcrew.cli.forge.ci import Site
from diffcrew.cli.forge.extent import check_base, source_of
from diffcrew.cli.forge.obeying import obey, obey_waiting
from diffcrew.cli.forge.posting import Target, audience_for, find_pull
from diffcrew.cli.main import INCOMPLETE
from diffcrew.cli.rules import is_ci
from diffcrew.cli.session import Session
from diffcrew.core.errors import DiffcrewError
from diffcrew.core.report import Report
from diffcrew.publish.admission import Trigger, reason_to_wait
from diffcrew.publish.audience import Audience
from diffcrew.publish.forge import Pull


@dataclass(frozen=True)
class Errand:
    """What one command is to do, on each of its pull requests."""

    session: Session
    site: Site
    target: Target
    deliver: Callable[[Report], None]
    trigger: Trigger
    told: Pull | None  # the event's own account of the pull request

    @property
    def is_own_look(self) -> bool:
        """A person asked for this at their own terminal."""
        return self.trigger.kind == "request" and not is_ci(self.session.environ)

    def skipped(self, words: str) -> Outcome:
        """In Actions the missing check holds the merge back. Elsewhere a green job would pass."""
        if is_actions(self.session.environ):
            return Outcome("skipped", words=words)
        return Outcome("skipped", INCOMPLETE, f"{words} This job fails, as it reviewed nothing.")


@dataclass(frozen=True)
class Arrival:
    pull: Pull
    audience: Audience
    source: Source
    trigger: Trigger


class Skip(Exception):  # noqa: N818 - an outcome, not an error
    """There is nothing to review, for this reason."""


def arrive(errand: Errand, number: int) -> Arrival:
    """Blocks on the forge, and raises Skip."""
    site, target, trigger = errand.site, errand.target, errand.trigger
    if trigger.command and not site.github().may_write(trigger.by):
        raise Skip(f"Commands need write access, which {trigger.by} lacks.")
    if errand.told and not site.token:
        forge, pull = None, errand.told
    else:
        forge = site.connect()
        pull = find_pull(site, forge, number)
    if not pull.is_open and (target.post or trigger.kind != "request"):
        raise Skip("It is closed.")
    audience = audience_for(target, site, errand.session.environ, forge, pull)
    if trigger.command and forge:
        if errand.session.options.shard and trigger.command.name != "review":
            raise Skip("A shard posts nothing, so this command needs a job without --shard.")
        if reply := obey(trigger.command, forge, pull, audience):
            raise Skip(reply)
    override = obey_waiting(forge, pull, audience) if forge and site.token else None
    if trigger.kind == "unknown" and site.forge == "gitlab":
        # The job's exit code is a verdict on the commit of its pipeline.
        head = site.pipeline.head if site.pipeline and number == site.number else None
        trigger = replace(trigger, command=override, head=head)
    if reason := reason_to_wait(trigger, pull, audience.memory):
        audience.skip()
        raise Skip(reason)
    source = _source(errand, forge.with_merge_base(pull) if forge else pull)
    return Arrival(pull, audience, source, trigger)


def _source(errand: Errand, pull: Pull) -> Source:
    options, given = errand.session.options, errand.session.options.source
    if pull.is_fork and options.trust_head and not errand.is_own_look:
        raise DiffcrewError(
            f"#{pull.number} comes from a fork, whose code is never trusted or run.\n"
            "Give --trust-head only for branches of this repository."
        )
    source = source_of(pull, errand.site)
    if given.head is not None:
        source = replace(source, head=given.head)
    if given.base is None:
        return source
    if not (errand.target.post or errand.target.dry_run or options.shard):
        return replace(source, base=given.base, merge_base=None)
    check_base(given.base, pull, errand.site)
    return source  # the settings still come from the real base
