"""Records maintainers' commands: the one that started this run, or those that wait on GitLab."""

from dataclasses import replace

from diffcrew.cli.forge.actions import log
from diffcrew.publish.audience import Audience
from diffcrew.publish.commands import Command, objection
from diffcrew.publish.forge import Forge, Pull
from diffcrew.publish.threads import read_threads


def obey(command: Command, forge: Forge, pull: Pull, audience: Audience) -> str | None:
    """The reply that it got, if it cannot be followed."""
    command = _completed(command, forge, pull)
    if reply := objection(command, pull, audience.memory):
        audience.reply(reply)
    else:
        audience.record([command], pull)
    return reply


def obey_waiting(forge: Forge, pull: Pull, audience: Audience) -> Command | None:
    """Returns the override of this commit, if there is one.

    Every run reads them all again, so a wrong one is told in the log, and gets no reply.
    """
    sound = []
    for ruling in forge.rulings(pull):
        command = _completed(ruling, forge, pull)
        if objection(command, pull, audience.memory):
            lack = "reason" if command.name == "override" else "open finding"
            log(f"diffcrew: `{command.name}` by {command.by} is ignored, as it names no {lack}.")
        else:
            sound.append(command)
    audience.record(sound, pull)
    return next((command for command in sound if command.name == "override"), None)


def _completed(command: Command, forge: Forge, pull: Pull) -> Command:
    """A dismissal in a finding's thread needs no id."""
    if command.name != "dismiss" or command.findings or not command.thread:
        return command
    meant = (t.finding for t in read_threads(forge, pull) if t.comment.id == command.thread)
    return replace(command, words=tuple(meant))
