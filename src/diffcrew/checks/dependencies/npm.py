"""package.json and the lock files of npm, Yarn and pnpm."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import yaml

from diffcrew.checks.dependencies.package import Listing, Package, is_at, lowest_version

_SECTIONS = ("dependencies", "devDependencies", "optionalDependencies")
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # ten times faster where it was built
_EXACT = re.compile(r"\d+\.\d+\.\d+(-[\w.-]+)?")
_NPMRC = re.compile(r"""^\s*"?(?:(@[^:\s]+):)?registry"?[ =]+(\S+)""", re.MULTILINE)
_PNPM_KEY = re.compile(r"/?((?:@[^/]+/)?[^/@]+)[@/](\d[^(_]*)")
_YARN_NAME = re.compile(r'"?(?:[^\s,]+@npm:(?=@?[^@\s,]+@))?(@?[^@\s"]+)@')  # past an alias
_YARN_FIELD = re.compile(r'^  (version|resolved) "?([^"\s]+)', re.MULTILINE)


def package_json(listing: Listing) -> Iterator[Package]:
    data, is_public = json.loads(listing.text), _public_names(listing)
    for name, wanted in (item for key in _SECTIONS for item in data.get(key, {}).items()):
        if wanted.startswith("npm:"):  # an alias
            name, _, wanted = wanted.removeprefix("npm:").rpartition("@")
        if "/" not in wanted and (version := lowest_version(wanted)):
            yield Package("npm", name, version, is_public(name), wanted.lstrip("=v") == version)


def package_lock(listing: Listing) -> Iterator[Package]:
    data, is_public = json.loads(listing.text), _public_names(listing)
    for place, entry in data["packages"].items() if "packages" in data else _nested(data):
        name = entry.get("name") or place.rpartition("node_modules/")[2]
        if "node_modules/" in place and _EXACT.fullmatch(entry.get("version", "")):
            url = entry.get("resolved")
            # npm writes its own address even when it is set to use another registry.
            yield Package("npm", name, entry["version"], is_public(name) and _is_npm(url))


def pnpm_lock(listing: Listing) -> Iterator[Package]:
    is_public = _public_names(listing)
    for document in filter(None, yaml.load_all(listing.text, _LOADER)):
        for key, entry in document.get("packages", {}).items():
            if match := _PNPM_KEY.match(key):
                url = entry.get("resolution", {}).get("tarball")
                yield Package("npm", match[1], match[2], is_public(match[1]) and _is_npm(url))


def yarn_lock(listing: Listing) -> Iterator[Package]:
    is_public = _public_names(listing)
    if "__metadata:" not in listing.text:  # Yarn 1, whose format is its own
        for block in re.split(r"\n(?=\S)", listing.text):
            named, fields = _YARN_NAME.match(block), dict(_YARN_FIELD.findall(block))
            if named and (url := fields.get("resolved")):
                name = named[1]
                yield Package("npm", name, fields["version"], is_public(name) and _is_npm(url))
        return
    for entry in yaml.load(listing.text, _LOADER).values():
        name, found, version = entry.get("resolution", "").partition("@npm:")
        if found and _EXACT.fullmatch(version):
            yield Package("npm", name, version, is_public(name))


def _nested(entry: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """The first format of package-lock.json."""
    for name, inner in entry.get("dependencies", {}).items():
        yield f"node_modules/{name}", inner
        yield from _nested(inner)


def _public_names(listing: Listing) -> Callable[[str], bool]:
    """Tells by the project's settings whether a name comes from npm's own registry."""
    registries = _NPMRC.findall("\n".join((*listing.nearby(".npmrc"), *listing.nearby(".yarnrc"))))
    for name in (".yarnrc.yml", "pnpm-workspace.yaml"):
        for text in listing.nearby(name):
            config = yaml.load(text, _LOADER) or {}
            registries += [("", config.get(key)) for key in ("npmRegistryServer", "registry")]
            for scope, own in config.get("npmScopes", {}).items():
                registries.append((f"@{scope}", own.get("npmRegistryServer")))
            for scope, url in config.get("registries", {}).items():
                registries.append((scope.removeprefix("default"), url))
    private = {scope for scope, url in registries if not _is_npm(url)}
    return lambda name: not private & {"", name.partition("/")[0]}


def _is_npm(url: object) -> bool:
    """No address means the default one."""
    return not url or is_at(url, "registry.npmjs.org", "registry.yarnpkg.com")
