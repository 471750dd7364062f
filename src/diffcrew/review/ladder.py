"""Reviews one group, stepping down when an agent fails: split, quick pass, not reviewed."""

import asyncio
from dataclasses import dataclass

from diffcrew.changes.grouping.groups import split_group
from diffcrew.core.agents import AgentDefinition
from diffcrew.core.diff import Group
from diffcrew.core.findings import Dropped
from diffcrew.models.budget import Allowance
from diffcrew.models.errors import BudgetError
from diffcrew.review.bench import Bench
from diffcrew.review.briefing import GroupBriefing
from diffcrew.review.claims import Claim
from diffcrew.review.plan import Work
from diffcrew.runtime.loop import Outcome


async def review_group(work: Work, bench: Bench) -> None:
    """Wait until the budget admits the group. One that it never can is not reviewed."""
    try:
        async with bench.budget.allowance(work.estimate) as allowance:
            await _Ladder(work, bench, allowance).climb()
    except BudgetError as error:
        bench.coverage.failed.update(dict.fromkeys(work.group.paths, str(error)))
        for agent in work.agents:
            bench.progress.task(work.group.name, agent.name, "failed")


@dataclass(frozen=True)
class Shortfall:
    group: Group
    agent: str
    outcome: Outcome

    @property
    def is_final(self) -> bool:
        """Without money, time or a model, the quick pass would fare no better."""
        return self.outcome.stop in ("budget", "deadline", "halted")

    @property
    def reason(self) -> str:
        return self.outcome.reason if self.is_final else f"{self.agent}: {self.outcome.reason}"


class _Ladder:
    def __init__(self, work: Work, bench: Bench, allowance: Allowance) -> None:
        self._work, self._bench = work, bench
        self._allowance, self._coverage = allowance, bench.coverage
        self._briefings: dict[Group, asyncio.Task[GroupBriefing]] = {}
        self._tasks = asyncio.TaskGroup()

    async def climb(self) -> None:
        """Fills in the coverage when the reviewers end, and returns when the verifiers have."""
        group, agents = self._work.group, self._work.agents
        async with self._tasks:
            shortfalls = await self._all([(agent, group) for agent in agents], may_split=True)
            lost = [each for each in shortfalls if each.is_final or self._bench.is_quick]
            retried = [each for each in shortfalls if each not in lost]
            parts = dict.fromkeys(each.group for each in retried)
            parts = {group: None} if group in parts else parts
            attempts = [(self._bench.crew.quick_pass(agents), part) for part in parts]
            lost += await self._all(attempts, may_split=False)
            for each in retried:
                self._coverage.quick.update(dict.fromkeys(each.group.paths, each.reason))
            for each in lost:
                self._coverage.failed.update(dict.fromkeys(each.group.paths, each.reason))
            summaries = (briefing.result().summary for briefing in self._briefings.values())
            self._coverage.finish(group, next(filter(None, summaries), ""))

    async def _all(
        self, attempts: list[tuple[AgentDefinition, Group]], *, may_split: bool
    ) -> list[Shortfall]:
        tasks = [self._tasks.create_task(self._attempt(*each, may_split)) for each in attempts]
        return [shortfall for task in tasks for shortfall in await task]

    async def _attempt(
        self, agent: AgentDefinition, group: Group, may_split: bool
    ) -> list[Shortfall]:
        bench, label = self._bench, self._work.group.name
        if group not in self._briefings:
            self._briefings[group] = self._tasks.create_task(self._prepare(group))
        briefing = await self._briefings[group]
        bench.progress.task(label, agent.name, "running")
        outcome = await bench.team.run(agent, briefing, self._allowance)
        shortfalls = [] if outcome.stop == "done" else [Shortfall(group, agent.name, outcome)]
        if may_split and outcome.stop in ("overflow", "stalled"):
            halves = [(agent, half) for half in split_group(group)]
            shortfalls = await self._all(halves, may_split=False)
        bench.progress.task(label, agent.name, "failed" if shortfalls else "done")
        return shortfalls

    async def _prepare(self, group: Group) -> GroupBriefing:
        # The first agent writes the most, so a sentence from another delays nothing.
        summariser = self._work.agents[-1].name
        async with self._bench.preparing:
            return await asyncio.to_thread(
                GroupBriefing, group, self._bench.background, summariser, self._on_claims
            )

    def _on_claims(self, claims: list[Claim], dropped: list[Dropped]) -> None:
        bench, group = self._bench, self._work.group
        bench.docket.dropped += dropped
        due, task = bench.docket.add(claims), asyncio.current_task()
        if due and task and not task.cancelling():
            self._tasks.create_task(bench.verify(group.name, due, group.paths, self._allowance))
