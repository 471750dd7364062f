"""The project's own files, and the examples in its manual."""

import re
import shutil
from pathlib import Path

ROOT = Path(__file__).parents[2]
WORKFLOW = (ROOT / "src/diffcrew/cli/templates/workflow.yml").read_text("utf-8")


def examples(page, heading):
    """The code blocks of one section."""
    sections = (ROOT / page).read_text("utf-8").split("\n## ")
    (section,) = [each for each in sections if each.startswith(f"{heading}\n")]
    return re.findall(r"(?ms)^```\w+\n(.*?)^```", section)


def copy_of_project(folder):
    """What a clone holds, less the tests."""
    unwanted = shutil.ignore_patterns(".*", "__pycache__", "tests", "benchmarks", "dist")
    return shutil.copytree(ROOT, folder, ignore=unwanted)
