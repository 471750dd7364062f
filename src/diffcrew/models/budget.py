"""Shares a run's money among groups and requests, so that it buys finished work."""

import asyncio
import time
from bisect import bisect_left, insort
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from diffcrew.core.usage import Usage
from diffcrew.models.caps import Cap, cost_cap, token_cap
from diffcrew.models.errors import BudgetError
from diffcrew.models.forecast import Forecast
from diffcrew.models.messages import Request
from diffcrew.models.prices import Prices

LEAST_USEFUL_OUTPUT = 1_000
# How long a request that needs another group's reserve waits for it once nothing is running.
PATIENCE_SECONDS = 0.5


@dataclass(eq=False)
class Allowance:
    """What one group may spend: its estimate, and then whatever nobody has reserved."""

    budget: "Budget"
    estimate: Usage
    rank: float = field(default_factory=time.monotonic)  # lower goes first, across budgets too
    admitted: asyncio.Future[None] = field(default_factory=asyncio.Future)
    grants: list["Grant"] = field(default_factory=list)  # waiting or running

    def is_low(self, request: Request) -> bool:
        """Whether there is too little left for this request and another like it."""
        return self.budget.is_low(self, request)

    @property
    def running(self) -> list[Usage]:
        return [grant.expected for grant in self.grants if grant.running]


@dataclass(eq=False)
class Grant:
    """Leave to send a request once. The sender fills `billed`, however the request ends."""

    allowance: Allowance
    request: Request
    expected: Usage
    max_tokens: int  # lower than the request's when no more can be risked
    billed: Usage = field(default_factory=Usage)
    running: bool = False
    decided: asyncio.Future[None] = field(default_factory=asyncio.Future)


class Budget:
    """No request starts that is expected to pass a cap, or that could take the bill to twice it."""

    def __init__(
        self,
        max_cost: float,
        max_tokens: int | None,
        prices: Prices,
        on_cost: Callable[[float], None] | None = None,
    ) -> None:
        self.spent = Usage()
        self.prices = prices
        self._on_cost = on_cost  # is told the total so far
        self._caps = (cost_cap(max_cost), token_cap(max_tokens))
        self._forecast = Forecast(prices)
        self._applicants: list[Allowance] = []
        self._waiting: list[Grant] = []
        self._running = 0
        self._patience: asyncio.TimerHandle | None = None

    @asynccontextmanager
    async def allowance(self, estimate: Usage) -> AsyncIterator[Allowance]:
        """Reserve an estimate, in the order of the calls. What is left of it returns on exit."""
        allowance = Allowance(self, estimate)
        self._applicants.append(allowance)
        try:
            self._dispatch()
            await allowance.admitted
            yield allowance
        finally:
            for cap in self._caps:
                cap.release(allowance)
            self._dispatch()

    @asynccontextmanager
    async def grant(self, allowance: Allowance, request: Request) -> AsyncIterator[Grant]:
        """Wait until a request may start, and charge what it was billed when it ends."""
        grant = Grant(allowance, request, self._forecast.expected(request), request.max_tokens)
        allowance.grants.append(grant)
        insort(self._waiting, grant, key=lambda waiting: waiting.allowance.rank)
        try:
            self._dispatch()
            await grant.decided
            yield grant
        finally:
            allowance.grants.remove(grant)
            if grant.running:
                self._settle(grant)
            self._dispatch()

    def is_low(self, allowance: Allowance, request: Request) -> bool:
        asked = [grant.expected for grant in allowance.grants]
        wanted = [*asked, *2 * [self._forecast.expected(request)]]
        return self._short_of(allowance, wanted) is not None

    def _dispatch(self) -> None:
        """Let everything go that can. Started groups come before new ones."""
        if self._patience:
            self._patience.cancel()
        short = self._start_requests()
        if not short:
            self._admit_groups()
        elif not self._running:
            # A holder may be about to give its reserve back, or be waiting for this very request.
            loop = asyncio.get_running_loop()
            self._patience = loop.call_later(PATIENCE_SECONDS, _refuse, *short[-1])

    def _admit_groups(self) -> None:
        """A group waits for room, and so do those behind it, until there can never be enough."""
        while self._applicants:
            group = self._applicants[0]
            if group.admitted.done():  # cancelled
                pass
            elif full := self._too_small_for(group.estimate):
                group.admitted.set_exception(BudgetError(full.advice))
            elif all(cap.admits(group.estimate) for cap in self._caps):
                for cap in self._caps:
                    cap.reserve(group, group.estimate)
                group.admitted.set_result(None)
            else:
                return
            del self._applicants[0]

    def _start_requests(self) -> list[tuple[Grant, Cap]]:
        """Returns the requests that wait for what others hold, each with the cap in its way."""
        short = []
        self._waiting = [grant for grant in self._waiting if not grant.decided.done()]
        for grant in self._waiting:
            wanted = [*grant.allowance.running, grant.expected]
            if full := self._too_small_for(grant.expected):
                _refuse(grant, full)
            elif held := self._short_of(grant.allowance, wanted):
                short.append((grant, held))
            elif not self._at_risk(grant, grant.max_tokens):
                self._start(grant)
            elif self._running:
                break
            else:
                self._start_shorter(grant)
        return short

    def _start_shorter(self, grant: Grant) -> None:
        """Even alone the request could cost too much, so its answer has to be shorter."""
        if full := self._at_risk(grant, LEAST_USEFUL_OUTPUT):
            _refuse(grant, full)
            return
        lengths = range(grant.max_tokens)
        too_long = bisect_left(lengths, True, key=lambda size: bool(self._at_risk(grant, size)))
        grant.max_tokens = too_long - 1
        self._start(grant)

    def _start(self, grant: Grant) -> None:
        grant.running = True
        self._running += 1
        worst = self._forecast.worst(grant.request, grant.max_tokens)
        for cap in self._caps:
            cap.start(grant, worst)
            cap.claim(grant.allowance, grant.allowance.running)
        grant.decided.set_result(None)

    def _settle(self, grant: Grant) -> None:
        self._running -= 1
        self.spent += grant.billed
        self._forecast.learn(grant.request, grant.billed)
        for cap in self._caps:
            cap.settle(grant.allowance, grant, grant.billed)
            cap.claim(grant.allowance, grant.allowance.running)
        if self._on_cost:
            self._on_cost(self.spent.cost_usd)

    def _too_small_for(self, usage: Usage) -> Cap | None:
        return next((cap for cap in self._caps if not cap.could_pay(usage)), None)

    def _short_of(self, allowance: Allowance, wanted: list[Usage]) -> Cap | None:
        return next((cap for cap in self._caps if not cap.covers(allowance, wanted)), None)

    def _at_risk(self, grant: Grant, max_tokens: int) -> Cap | None:
        worst = self._forecast.worst(grant.request, max_tokens)
        return next((cap for cap in self._caps if not cap.bears(worst)), None)


def _refuse(grant: Grant, cap: Cap) -> None:
    if not grant.decided.done():
        grant.decided.set_exception(BudgetError(cap.advice))
