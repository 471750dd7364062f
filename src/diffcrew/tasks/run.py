"""One task, from the user's words to an answer and a patch."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

from diffcrew.core.agents import AgentDefinition
from diffcrew.core.errors import DiffcrewError, first_error
from diffcrew.core.record import Json
from diffcrew.core.result import TaskResult
from diffcrew.core.usage import Usage
from diffcrew.definitions.catalog import Catalog
from diffcrew.definitions.guidelines import Guidelines
from diffcrew.definitions.prompts import prompt
from diffcrew.definitions.rules import FORK
from diffcrew.masking.secrets import mask
from diffcrew.models.budget import Allowance, Budget
from diffcrew.models.prices import Prices
from diffcrew.runtime.host import Host
from diffcrew.runtime.loop import Outcome
from diffcrew.runtime.team import Team
from diffcrew.tasks.briefing import TaskBriefing
from diffcrew.tasks.testing import TestedBriefing
from diffcrew.tools.edits import edit_tools
from diffcrew.tools.lookups import lookup_tools
from diffcrew.tools.workspace import Workspace

MAIN = "main"
_MENTION = re.compile(r'\s*@(?:"([^"]+)"|([^\s,:]+))[,:]?\s*(.*)', re.DOTALL)


@dataclass(frozen=True)
class Workshop:
    """Where a task is done, and by which rules."""

    workspace: Workspace
    catalog: Catalog
    guidelines: Guidelines
    host: Host
    trust_head: bool = False


def addressee(words: str, catalog: Catalog) -> tuple[AgentDefinition, str]:
    """The agent that `@name TASK` names, or else the main agent; and the task."""
    if mention := _MENTION.fullmatch(words):
        definition = catalog.get(mention[1] or mention[2])
        return definition, "\n\n".join(filter(None, [definition.initial_prompt, mention[3]]))
    if not words.strip():
        raise DiffcrewError('The task is empty. Say what to do: diffcrew run "Explain src/app.py".')
    return agent_named(MAIN, catalog), words


def agent_named(name: str, catalog: Catalog) -> AgentDefinition:
    if name != MAIN:
        return catalog.get(name)
    everyone = ", ".join([*(each.name for each in catalog.all()), FORK])
    tools = ("*", f"Agent({everyone})")
    return AgentDefinition(MAIN, "The main agent.", prompt("main"), "built-in", MAIN, tools)


async def run_task(
    shop: Workshop, definition: AgentDefinition, task: str, history: tuple[Json, ...] = ()
) -> TaskResult:
    tools = (*lookup_tools(shop.workspace), *edit_tools(shop.workspace))
    briefing = TaskBriefing("task", tools, shop.guidelines, shop.host.settings.language)
    tested = TestedBriefing(briefing, shop.workspace, shop.host, trust_head=shop.trust_head)
    await tested.prepare(definition)

    async def work(team: Team, allowance: Allowance) -> Outcome:
        shop.host.progress.task(briefing.label, definition.name, "running")
        outcome = await tested.run(team, definition, allowance, task, history)
        state: Literal["done", "failed"] = "done" if outcome.stop == "done" else "failed"
        shop.host.progress.task(briefing.label, definition.name, state)
        return outcome

    return await carry_out(shop, "run", task, work)


async def carry_out(
    shop: Workshop,
    command: Literal["run", "fix"],
    task: str,
    work: Callable[[Team, Allowance], Awaitable[Outcome]],
) -> TaskResult:
    """Do the work within the run's bounds. However it ends, the edits so far are in the result."""
    host, settings = shop.host, shop.host.settings
    budget = Budget(settings.max_cost, settings.max_tokens, Prices(settings.prices), host.on_cost)
    outcomes: list[Outcome] = []

    async def bounded() -> None:
        rules = shop.workspace.trees.rules
        with closing(Team(host, await host.connect(), shop.catalog, rules)) as team:
            async with budget.allowance(Usage()) as allowance:
                outcomes.append(await work(team, allowance))

    try:
        cut_short = await host.within_bounds(bounded())
        outcome = Outcome("cancelled", cut_short) if cut_short else outcomes[0]
    except* DiffcrewError as errors:
        if not host.recorder.transcripts:
            raise  # a wrong call, for which nothing was paid
        outcome = Outcome("failed", mask(str(first_error(errors))))
    patch = await asyncio.to_thread(shop.workspace.patch)
    shown = mask(patch.decode(errors="replace"))
    story = {"task": mask(task), "result": outcome.answer, "patch": shown}
    record = host.recorder.record(command).model_copy(update=story)
    return TaskResult(
        outcome.stop, outcome.reason, patch, record, host.recorder.usage(budget.spent)
    )
