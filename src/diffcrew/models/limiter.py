"""Paces all requests by what the server says of the account's rate limits."""

import asyncio
import itertools
import math
from bisect import insort
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from diffcrew.core.usage import Usage
from diffcrew.models.failures import RateLimited
from diffcrew.models.lanes import MOST_AT_ONCE, Lane, Ticket


class Limiter:
    """Sends requests in the order of their rank, as fast as each model's limits allow."""

    def __init__(self) -> None:
        self._lanes: defaultdict[str, Lane] = defaultdict(Lane)
        self._waiting: list[Ticket] = []
        self._numbers = itertools.count(1)
        self._timer: asyncio.TimerHandle | None = None

    @property
    def running(self) -> int:
        return sum(len(lane.running) for lane in self._lanes.values())

    @asynccontextmanager
    async def turn(self, model: str, expected: Usage, rank: float) -> AsyncIterator[Ticket]:
        """Wait until a request may be sent. A RateLimited raised inside slows the others."""
        ticket = Ticket(self._lanes[model], rank, _needs(expected))
        insort(self._waiting, ticket, key=lambda waiting: waiting.rank)
        try:
            self._dispatch()
            await ticket.turn
            yield ticket
        except RateLimited as refusal:
            ticket.lane.refuse(ticket, refusal, _now())
            raise
        finally:
            ticket.lane.running.discard(ticket)
            self._dispatch()

    def answered(self, ticket: Ticket, headers: Mapping[str, str], accepted: bool) -> None:
        ticket.lane.read(ticket, headers, _now())
        if accepted:
            ticket.lane.accept(ticket)
            self._dispatch()

    def _dispatch(self) -> None:
        if self._timer:
            self._timer.cancel()
        now = _now()
        blocked: dict[Lane, float] = {}  # nothing passes a lane's first request
        self._waiting = [ticket for ticket in self._waiting if not ticket.turn.done()]
        for ticket in self._waiting:
            lane = ticket.lane
            if lane in blocked:
                continue
            if overflow := lane.overflow(ticket):
                ticket.turn.set_exception(overflow)
            elif self.running >= MOST_AT_ONCE:
                break
            elif (wait := lane.seconds_until(ticket, now)) > 1e-6:
                blocked[lane] = wait
            else:
                ticket.number, ticket.sent = next(self._numbers), now
                lane.start(ticket, now)
                ticket.turn.set_result(None)
        if (soonest := min(blocked.values(), default=math.inf)) < math.inf:
            self._timer = asyncio.get_running_loop().call_later(soonest, self._dispatch)


def _needs(expected: Usage) -> dict[str, int]:
    """Cache reads count against no limit."""
    read = expected.input_tokens + expected.cache_write_tokens
    written = expected.output_tokens
    return {"requests": 1, "input-tokens": read, "output-tokens": written, "tokens": read + written}


def _now() -> float:
    return asyncio.get_running_loop().time()
