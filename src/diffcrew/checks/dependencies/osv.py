"""Asks OSV which advisories cover some packages."""

import json
import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from urllib.parse import quote
from urllib.request import Request, urlopen

from diffcrew.checks.dependencies.advisory import Advisory
from diffcrew.checks.dependencies.package import Package
from diffcrew.core.frozen import Frozen

PUBLIC_URL = "https://api.osv.dev"
REQUEST_SECONDS = 5
TOTAL_SECONDS = 30
QUERIES_PER_REQUEST = 1000  # OSV's limit
THREADS = 12


class OsvError(Exception):
    """OSV gave no answer that can be used."""


class _Result(Frozen):
    vulns: tuple[Advisory, ...] = ()  # only their ids
    next_page_token: str | None = None


class _Batch(Frozen):
    results: tuple[_Result, ...]


def advisories(packages: Sequence[Package]) -> dict[Package, list[Advisory]]:
    osv = _Osv(os.environ.get("DIFFCREW_OSV_URL") or PUBLIC_URL)
    try:
        ids = osv.ids(packages)
        wanted = sorted({id for found in ids.values() for id in found})
        with ThreadPoolExecutor(THREADS) as pool:
            details = dict(zip(wanted, pool.map(osv.details, wanted), strict=True))
    except (OSError, HTTPException) as error:
        raise OsvError(getattr(error, "reason", error)) from error
    except ValueError as error:
        raise OsvError("a wrong address, or an answer that is not OSV's") from error
    return {package: [details[id] for id in sorted(found)] for package, found in ids.items()}


class _Osv:
    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")
        self._deadline = time.monotonic() + TOTAL_SECONDS

    def ids(self, packages: Sequence[Package]) -> dict[Package, set[str]]:
        found: dict[Package, set[str]] = {package: set() for package in packages}
        waiting = [(package, "") for package in found]
        while waiting:
            batch, waiting = waiting[:QUERIES_PER_REQUEST], waiting[QUERIES_PER_REQUEST:]
            body = json.dumps({"queries": [_query(*each) for each in batch]}).encode()
            results = _Batch.model_validate_json(self._ask("querybatch", body)).results
            for (package, _), result in zip(batch, results, strict=True):
                found[package].update(advisory.id for advisory in result.vulns)
                if result.next_page_token:
                    waiting.append((package, result.next_page_token))
        return found

    def details(self, id: str) -> Advisory:
        return Advisory.model_validate_json(self._ask(f"vulns/{quote(id, safe='')}"))

    def _ask(self, path: str, body: bytes | None = None) -> bytes:
        if time.monotonic() > self._deadline:
            raise TimeoutError("timed out")
        request = Request(f"{self._url}/v1/{path}", body, {"Content-Type": "application/json"})
        with urlopen(request, timeout=REQUEST_SECONDS) as response:
            return bytes(response.read())


def _query(package: Package, page: str) -> dict[str, object]:
    named = {"ecosystem": package.ecosystem, "name": package.name}
    return {"package": named, "version": package.version} | ({"page_token": page} if page else {})
