"""`diffcrew fix`."""

from pathlib import Path
from typing import Any, BinaryIO

import click

from diffcrew.cli import options


@click.command("fix")
@click.argument("saved", metavar="[REPORT]", type=click.File("rb"), required=False)
@click.option("--base", metavar="REF", help="Compare with this.  [default: default branch]")
@click.option("--uncommitted", is_flag=True, help="Review all that is not committed.")
@click.option("--apply", is_flag=True, help="Apply the patch to the work tree.")
@options.model_options
@options.output_options("terminal", "json", "html")
@options.trust_option
def command(
    saved: BinaryIO | None, apply: bool, format: str, output: Path | None, **given: Any
) -> None:
    """Turn findings into a tested patch.

    Reviews the branch, or takes the findings of a saved JSON report. An architect plans, an
    implementer edits, the tests run and a reviewer checks the patch, for at most 3 rounds.
    """
    import asyncio

    from diffcrew.cli.fixing import fix_and_hand_over
    from diffcrew.cli.output import check_writable
    from diffcrew.render.json_v1 import load_report

    if saved and (given["base"] or given["uncommitted"]):
        raise click.UsageError("A report already names its change. Drop --base and --uncommitted.")
    check_writable(output)
    report = load_report(saved.read(), saved.name) if saved else None
    asked = options.review_options(given | {"run_tests": True})
    raise SystemExit(asyncio.run(fix_and_hand_over(asked, report, format, output, apply=apply)))
