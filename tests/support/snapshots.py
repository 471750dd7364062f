"""Pinned output. `PYTEST_UPDATE_SNAPSHOTS=1 pytest` rewrites the files; then read their diff."""

import os
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "render" / "snapshots"


def snapshot(name, actual):
    """The pinned text, to compare with `actual`."""
    if os.environ.get("PYTEST_UPDATE_SNAPSHOTS"):
        (FOLDER / name).write_text(actual, "utf-8")
    return (FOLDER / name).read_text("utf-8")
