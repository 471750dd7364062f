"""Carries out `diffcrew fix`. The review and the repair share one budget and one deadline."""

from pathlib import Path

from diffcrew.cli.main import KILLED_BY
from diffcrew.cli.review_options import ReviewOptions
from diffcrew.cli.reviewing import review_locally
from diffcrew.cli.session import Session
from diffcrew.cli.workshop import hand_over, open_workshop
from diffcrew.core.report import Report
from diffcrew.core.usage import RunUsage
from diffcrew.tasks.fix import fix
from diffcrew.tools.testing.suites import open_suites


async def fix_and_hand_over(
    options: ReviewOptions, saved: Report | None, format: str, output: Path | None, *, apply: bool
) -> int:
    async with Session(options) as session, open_workshop(session) as shop:
        trees, settings = shop.workspace.trees, shop.host.settings
        suites = await open_suites(trees, settings, session.environ, trust_head=options.trust_head)
        report = saved or await review_locally(session)
        result = await fix(shop, suites, report, RunUsage() if saved else report.usage)
        session.close_display()
        code = hand_over(result, shop, format, output, apply=apply)
    return KILLED_BY + session.interrupted if session.interrupted else code
