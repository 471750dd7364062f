"""A report as the text of a file. Each format is loaded only when it is asked for."""

from typing import Literal

from diffcrew.core.record import Record
from diffcrew.core.report import Report

Format = Literal["json", "markdown", "sarif", "html", "codequality"]


def render_report(report: Report, format: Format, record: Record | None = None) -> str:
    """The text ends with a newline and is safe to print to a runner's log."""
    match format:
        case "json":
            from diffcrew.render.json_v1 import dump_report

            return dump_report(report)
        case "markdown":
            from diffcrew.render import escape, markdown

            return escape.log(markdown.comment(report)) + "\n"
        case "sarif":
            from diffcrew.render.scanners import render_sarif

            return render_sarif(report)
        case "codequality":
            from diffcrew.render.scanners import render_code_quality

            return render_code_quality(report)
        case "html":
            from diffcrew.render.html import render_review

            return render_review(report, record)
