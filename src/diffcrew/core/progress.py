"""How a run tells its watcher what is going on."""

from typing import Literal

TaskState = Literal["waiting", "running", "done", "failed"]


class Progress:
    """Ignores everything. Displays override it."""

    def task(self, label: str, agent: str, state: TaskState) -> None:
        """An agent's work on a group, or on a task, changed state."""

    def cost(self, usd: float) -> None:
        """The run has cost this much so far."""
