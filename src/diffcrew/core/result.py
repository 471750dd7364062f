"""What came of a task."""

from dataclasses import dataclass

from diffcrew.core.record import Record, Stop
from diffcrew.core.usage import RunUsage


@dataclass(frozen=True)
class TaskResult:
    stop: Stop
    reason: str  # why it did not finish
    patch: bytes  # exact; the record's copy is masked
    record: Record
    usage: RunUsage
