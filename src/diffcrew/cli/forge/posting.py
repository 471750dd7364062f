"""What `review` and `publish` share: finding a pull request, and who hears of its report."""

import shlex
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from diffcrew.cli.forge.actions import is_actions, warn
from diffcrew.cli.forge.ci import TOKEN_VARIABLES, Site
from diffcrew.cli.forge.events import Event
from diffcrew.core.errors import DiffcrewError, PublishError
from diffcrew.publish.audience import Audience, Preview
from diffcrew.publish.forge import Forge, ForgeError, Pull
from diffcrew.publish.memory import Memory
from diffcrew.publish.publisher import Publisher
from diffcrew.publish.summary import read_summary
from diffcrew.render import escape


@dataclass(frozen=True)
class Target:
    """--pr, --repo, --post and --dry-run."""

    prs: tuple[int, ...] = ()
    repo: str | None = None
    post: bool = False
    dry_run: bool = False
    stdout_is_data: bool = False  # a dry run then prints to standard error

    def show(self, text: str) -> None:
        print(escape.log(text), file=sys.stderr if self.stdout_is_data else sys.stdout)


def audience_for(
    target: Target, site: Site, environ: Mapping[str, str], forge: Forge | None, pull: Pull | None
) -> Audience:
    # On GitHub, only Actions starts a run for a comment. On GitLab, each run looks for them.
    commands = site.forge == "gitlab" or is_actions(environ)
    if target.post and forge and pull:
        return Publisher(forge, pull, commands, partial(warn, environ))
    memory = read_summary(forge, pull).memory if forge and pull and site.token else Memory()
    if target.dry_run:
        return Preview(pull, memory, commands, site.forge, target.show)
    return Audience(pull, memory, commands, site.forge)


def named_pulls(target: Target, site: Site, event: Event) -> list[int]:
    """By --pr, or else by the CI."""
    return list(target.prs or filter(None, [event.number or site.number]))


def find_pull(site: Site, forge: Forge, number: int) -> Pull:
    with _reading(site, f"Pull request {number} of {site.repo}"):
        return forge.pull(number)


def pulls_at(site: Site, forge: Forge, head: str) -> list[int]:
    """An event after a fork's run names no pull request, but it does name the commit."""
    with _reading(site, f"The pull requests of {site.repo}"):
        return [pull.number for pull in forge.open_pulls() if pull.head == head]


def failed_post(error: ForgeError, site: Site, pull: Pull, *paths: Path) -> PublishError:
    again = ["diffcrew", "publish", *map(str, paths), "--repo", str(site.repo)]
    return PublishError(
        f"Posting failed: {error}\nThe review is saved. To post it without paying again, run:\n"
        f"  {shlex.join(again)} --pr {pull.number}"
    )


@contextmanager
def _reading(site: Site, what: str) -> Iterator[None]:
    """A refusal of the very first call is a wrong call, not an outage."""
    try:
        yield
    except ForgeError as error:
        if not (error.is_denial or error.status == 401):
            raise
        token = TOKEN_VARIABLES[site.forge][0]
        raise DiffcrewError(
            f"{what} cannot be read: {error}\nCheck --pr, --repo, and that {token} may read it."
        ) from error
