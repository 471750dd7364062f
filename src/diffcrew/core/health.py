"""What `diffcrew doctor` finds out."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Health:
    """Unless all is well, the message gives the cause and the cure."""

    status: Literal["ok", "warning", "failed", "skipped"]
    message: str
