"""go.mod, which lists the versions that are built. go.sum lists many that are not."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from diffcrew.checks.dependencies.package import Listing, Package

# A module's path does not say whether it is private, so only these hosts' modules are sent.
_PUBLIC_HOST = re.compile(
    r"(github\.com|gitlab\.com|(google\.)?golang\.org|gopkg\.in|(sigs\.)?k8s\.io|cloud\.google\.com"
    r"|go\.(uber\.org|etcd\.io|mongodb\.org|opentelemetry\.io)|gorm\.io|helm\.sh|filippo\.io)/"
)


def go_mod(listing: Listing) -> Iterator[Package]:
    required: dict[str, list[str]] = {}
    replaced: dict[str, list[str]] = {}
    private = ",".join(os.environ.get(name, "") for name in ("GOPRIVATE", "GONOPROXY")).split(",")
    for verb, words in _directives(listing.text):
        if verb == "module":
            private.append("/".join(words[0].split("/")[:2]))  # the same owner's other modules
        elif verb == "require":
            required[words[0]] = words
        elif verb == "replace":
            replaced[words[0]] = words[words.index("=>") + 1 :]
    for name, *version in (replaced.get(name, words) for name, words in required.items()):
        if version:  # a folder has none
            is_private = any(fnmatchcase(f"{name}/", f"{p.rstrip('/')}/*") for p in private)
            is_public = bool(_PUBLIC_HOST.match(name)) and not is_private
            yield Package("Go", name, version[0].removeprefix("v"), is_public)


def _directives(text: str) -> Iterator[tuple[str, list[str]]]:
    block: list[str] = []
    for line in text.splitlines():
        words = line.partition("//")[0].replace('"', "").replace("(", " (").split()
        if words[-1:] in (["("], [")"]):
            block = words[:-1]
        elif words:
            verb, *rest = block + words
            yield verb, rest
