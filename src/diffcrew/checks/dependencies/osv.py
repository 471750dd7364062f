"""Asks OSV which advisories cover some packages."""

import asyncio
import os
from collections.abc import Callable, Sequence
from urllib.parse import quote

import httpx2
from pydantic import HttpUrl

from diffcrew.checks.dependencies.advisory import Advisory
from diffcrew.checks.dependencies.package import Package
from diffcrew.core.frozen import Frozen

PUBLIC_URL = "https://api.osv.dev"
REQUEST_SECONDS = 5
TOTAL_SECONDS = 30
POLL_SECONDS = 0.1
QUERIES_PER_REQUEST = 1000  # OSV's limit
CONNECTIONS = 12

Found = dict[Package, list[Advisory]]


class OsvError(Exception):
    """OSV gave no answer that can be used."""


class _Result(Frozen):
    vulns: tuple[Advisory, ...] = ()  # only their ids
    next_page_token: str | None = None


class _Batch(Frozen):
    results: tuple[_Result, ...]


def advisories(packages: Sequence[Package], is_over: Callable[[], bool]) -> Found:
    """Gives up as soon as `is_over`, even in the middle of a request."""
    try:
        return asyncio.run(_in_time(packages, is_over))
    except (TimeoutError, httpx2.TimeoutException) as error:
        raise OsvError("timed out") from error
    except httpx2.HTTPStatusError as error:
        raise OsvError(f"HTTP {error.response.status_code}") from error
    except (OSError, httpx2.HTTPError, ImportError) as error:  # the last: a SOCKS proxy
        raise OsvError(str(error) or type(error).__name__) from error
    except (ValueError, httpx2.InvalidURL) as error:
        raise OsvError("a wrong address, or an answer that is not OSV's") from error


async def _in_time(packages: Sequence[Package], is_over: Callable[[], bool]) -> Found:
    url = str(HttpUrl(os.environ.get("DIFFCREW_OSV_URL") or PUBLIC_URL))
    client = httpx2.AsyncClient(base_url=url, timeout=REQUEST_SECONDS, follow_redirects=True)
    async with client, asyncio.timeout(TOTAL_SECONDS):
        asking = asyncio.create_task(_look_up(client, packages))
        try:
            while not asking.done():
                if is_over():
                    raise TimeoutError
                await asyncio.wait([asking], timeout=POLL_SECONDS)
        finally:
            asking.cancel()
        return asking.result()


async def _look_up(client: httpx2.AsyncClient, packages: Sequence[Package]) -> Found:
    ids = await _ids(client, packages)
    turn = asyncio.Semaphore(CONNECTIONS)

    async def record(id: str) -> tuple[str, Advisory]:
        async with turn:
            response = await client.get(f"/v1/vulns/{quote(id, safe='')}")
        return id, Advisory.model_validate_json(response.raise_for_status().content)

    records = dict(await asyncio.gather(*map(record, set[str]().union(*ids.values()))))
    return {package: [records[id] for id in sorted(found)] for package, found in ids.items()}


async def _ids(client: httpx2.AsyncClient, packages: Sequence[Package]) -> dict[Package, set[str]]:
    found: dict[Package, set[str]] = {package: set() for package in packages}
    waiting = [(package, "") for package in found]
    while waiting:
        batch, waiting = waiting[:QUERIES_PER_REQUEST], waiting[QUERIES_PER_REQUEST:]
        body = {"queries": [_query(*each) for each in batch]}
        response = await client.post("/v1/querybatch", json=body)
        results = _Batch.model_validate_json(response.raise_for_status().content).results
        for (package, _), result in zip(batch, results, strict=True):
            found[package].update(advisory.id for advisory in result.vulns)
            if result.next_page_token:
                waiting.append((package, result.next_page_token))
    return found


def _query(package: Package, page: str) -> dict[str, object]:
    named = {"ecosystem": package.ecosystem, "name": package.name}
    return {"package": named, "version": package.version} | ({"page_token": page} if page else {})
