"""Chooses the lines of the enclosing functions that a group's budget buys."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from diffcrew.changes.context.listing import Listing
from diffcrew.changes.kinds import is_test
from diffcrew.changes.symbols.outline import Definition

LONG = 80  # lines; a longer function is shown by its signature and the lines near the change
# Every change gets a little before any gets all: its signature, its neighbours, then the rest.
REACHES = (0, 10, LONG)
REACH_IN_LONG = 20
MOST_SIGNATURE_LINES = 15


class Spot(NamedTuple):
    """A run of changed lines, as places in a listing, and the function around it."""

    listing: Listing
    first: int
    last: int
    function: Definition


def find_spots(listing: Listing, functions: Sequence[Definition]) -> Iterator[Spot]:
    for hunk in listing.piece.hunks:
        for changed, run in groupby(hunk.lines, lambda line: line.kind != " "):
            lines = [line for line in run if line.text.strip()]
            if not changed or not lines:
                continue
            first, last = listing.place(lines[0]), listing.place(lines[-1])
            numbers = [line.new for line in lines if line.new]
            if not numbers and lines[0].text[0].isspace():
                numbers = _number_above(listing, first)  # removed lines belong to what is above
            for number in numbers[:1] + numbers[1:][-1:]:
                if function := _enclosing(functions, number):
                    yield Spot(listing, first, last, function)


def widen(spots: Sequence[Spot], budget: int) -> None:
    """Show more in the spots' listings, source before tests."""
    for tests in (False, True):
        chosen = [spot for spot in spots if is_test(spot.listing.piece.path) == tests]
        for reach in REACHES:
            for spot in chosen:
                budget -= spot.listing.show(_places(spot, reach), budget)


def _places(spot: Spot, reach: int) -> list[int]:
    listing, first, last, function = spot
    body = listing.head_places(function.start, function.end)
    signature = listing.head_places(function.start, function.signature_end)
    if _is_long(function):
        reach = min(reach, REACH_IN_LONG)
    return [
        *signature[:MOST_SIGNATURE_LINES],
        *listing.reachable(range(first, max(first - reach, body.start) - 1, -1)),
        *listing.reachable(range(last, min(last + reach + 1, body.stop))),
    ]


def _enclosing(functions: Sequence[Definition], number: int) -> Definition | None:
    """A short callback says little without the function that it is written in."""
    around = [function for function in functions if function.start <= number <= function.end]
    for function in reversed(around):
        if function.name or _is_long(function):
            return function
    return around[0] if around else None


def _number_above(listing: Listing, place: int) -> list[int]:
    above = (listing.lines[at] for at in range(place, -1, -1))
    return next(([line.new] for line in above if line.new and line.text.strip()), [])


def _is_long(function: Definition) -> bool:
    return function.end - function.start >= LONG
