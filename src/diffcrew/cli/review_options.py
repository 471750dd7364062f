"""What the command line asked of a review."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from diffcrew.changes.source import Source
from diffcrew.core.report import Depth, Shard


@dataclass(frozen=True)
class ReviewOptions:
    source: Source = field(default_factory=Source)
    flags: Mapping[str, object] = field(default_factory=dict)  # settings, by field name
    agents: tuple[str, ...] = ()
    kind: Depth = "full"
    full: bool = False
    shard: Shard | None = None
    run_tests: bool = False
    trust_head: bool = False
