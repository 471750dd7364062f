"""Which files list dependencies, and what reads each."""

import re
from collections.abc import Callable, Iterator

from diffcrew.checks.dependencies import cargo, go, npm, python
from diffcrew.checks.dependencies.package import Listing, Package

Reader = Callable[[Listing], Iterator[Package]]

_READERS: dict[str, Reader] = {
    r"([^/]*requirements[^/]*|constraints[^/]*|requirements/[^/]+)\.(txt|in)": python.requirements,
    r"pyproject\.toml": python.pyproject,
    r"uv\.lock": python.uv_lock,
    r"poetry\.lock": python.poetry_lock,
    r"pdm\.lock": python.pdm_lock,
    r"pylock(\.[^./]+)?\.toml": python.pylock,
    r"Pipfile\.lock": python.pipfile_lock,
    r"package\.json": npm.package_json,
    r"(package-lock|npm-shrinkwrap)\.json": npm.package_lock,
    r"pnpm-lock\.yaml": npm.pnpm_lock,
    r"yarn\.lock": npm.yarn_lock,
    r"go\.mod": go.go_mod,
    r"Cargo\.toml": cargo.cargo_toml,
    r"Cargo\.lock": cargo.cargo_lock,
}


def reader_for(path: str) -> Reader | None:
    return next((read for name, read in _READERS.items() if re.search(f"(^|/){name}$", path)), None)
