"""Paces all requests by what the server says of the account's rate limits."""

import asyncio
import itertools
import math
from bisect import insort
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from diffcrew.core.usage import Usage
from diffcrew.models.errors import Halted, Overflow
from diffcrew.models.failures import LONGEST_WAIT_SECONDS, RateLimited, backoff

MOST_AT_ONCE = 256
MOST_PAUSES_IN_A_ROW = 8


@dataclass
class Bucket:
    """One limit, which refills evenly over a minute."""

    limit: int
    level: float
    measured: float

    def level_at(self, now: float) -> float:
        return min(self.limit, self.level + (now - self.measured) * self.limit / 60)

    def seconds_until(self, amount: int, now: float) -> float:
        return (min(amount, self.limit) - self.level_at(now)) * 60 / self.limit

    def take(self, amount: int, now: float) -> None:
        self.level, self.measured = self.level_at(now) - amount, now


@dataclass(eq=False)
class Ticket:
    """One request's place. The sender reports the response's headers through it."""

    lane: "Lane"
    rank: float
    needs: dict[str, int]  # by the limit's name in the headers
    number: int = 0  # in the order of sending
    sent: float = 0.0
    accepted: bool = False
    turn: asyncio.Future[None] = field(default_factory=asyncio.Future)


class Lane:
    """What is known of one model's limits."""

    def __init__(self) -> None:
        self.running: set[Ticket] = set()
        self._buckets: dict[str, Bucket] = {}
        self._newest_answer = 0
        self._window = MOST_AT_ONCE  # for limits that no header shows
        self._paused_at = self._paused_until = -math.inf
        self._pauses = 0

    def seconds_until(self, ticket: Ticket, now: float) -> float:
        if len(self.running) >= self._window:
            return math.inf
        return max(self._paused_until - now, self._refill_time(ticket, now))

    def overflow(self, ticket: Ticket) -> Overflow | None:
        bucket = self._buckets.get("input-tokens")
        return _too_large(bucket) if bucket and ticket.needs["input-tokens"] > bucket.limit else None

    def start(self, ticket: Ticket, now: float) -> None:
        self.running.add(ticket)
        for name, bucket in self._buckets.items():
            bucket.take(ticket.needs[name], now)

    def read(self, ticket: Ticket, headers: Mapping[str, str], now: float) -> None:
        """The headers show the limits as this request found them, before those sent after it."""
        if ticket.number < self._newest_answer:
            return
        self._newest_answer = ticket.number
        later = [other for other in self.running if other.number > ticket.number]
        for name in ticket.needs:
            limit = headers.get(f"anthropic-ratelimit-{name}-limit", "")
            remaining = headers.get(f"anthropic-ratelimit-{name}-remaining", "")
            if limit.isdecimal() and remaining.isdecimal() and int(limit):
                bucket = self._buckets[name] = Bucket(int(limit), int(remaining), ticket.sent)
                bucket.take(sum(other.needs[name] for other in later), now)

    def accept(self, ticket: Ticket) -> None:
        ticket.accepted = True
        self._pauses = 0
        self._window = min(self._window + 2, MOST_AT_ONCE)

    def refuse(self, ticket: Ticket, refusal: RateLimited, now: float) -> None:
        """Pause the lane. Raises when waiting cannot help."""
        self.running.discard(ticket)
        if overflow := self.overflow(ticket):
            raise overflow
        if self._refill_time(ticket, now) <= 0:
            self._window = max(1, len(self.running))
        # Requests that were already on their way when a pause began are no further sign.
        is_news = ticket.sent > self._paused_at
        if is_news:
            self._paused_at = now
            self._pauses += not any(other.accepted for other in self.running)
        wait = refusal.retry_after or backoff(self._pauses)
        if self._pauses > MOST_PAUSES_IN_A_ROW or wait > LONGEST_WAIT_SECONDS:
            raise Halted(
                f"The account's rate limit lets no request through ({refusal}). "
                "Run again later, or ask the provider for a higher limit."
            )
        self._paused_until = max(self._paused_until, now + wait)

    def _refill_time(self, ticket: Ticket, now: float) -> float:
        buckets = self._buckets.items()
        return max((b.seconds_until(ticket.needs[name], now) for name, b in buckets), default=0.0)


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


def _too_large(bucket: Bucket) -> Overflow:
    return Overflow(
        f"The request is larger than the account's limit of {bucket.limit:,} input tokens a minute."
    )


def _now() -> float:
    return asyncio.get_running_loop().time()
