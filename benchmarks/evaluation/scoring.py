"""Matches findings to labels, each set by its own rule."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass

from evaluation.cases import Remark

Pair = tuple[Remark, Remark]  # a label and a finding


@dataclass(frozen=True)
class Score:
    labels: int = 0
    findings: int = 0
    matched: int = 0
    cost_usd: float = 0.0

    def __add__(self, other: "Score") -> "Score":
        return Score(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def precision(self) -> float:
        return self.matched / (self.findings or 1)

    @property
    def recall(self) -> float:
        return self.matched / (self.labels or 1)

    @property
    def f1(self) -> float:
        return 2 * self.matched / (self.labels + self.findings or 1)


def is_near(label: Remark, finding: Remark) -> bool:
    """AACR-Bench: the lines overlap or are next to each other. A judge then compares the texts."""
    gap = max(label.line, finding.line) - min(label.end_line, finding.end_line)
    return label.path == finding.path and gap <= 1


def is_on_line(label: Remark, finding: Remark) -> bool:
    """OpenSSF CVE Benchmark: an alert on the weak line is a hit, whatever it says."""
    return label.path == finding.path and finding.line <= label.line <= finding.end_line


def matched(
    labels: Sequence[Remark], findings: Sequence[Remark], fits: Callable[[Remark, Remark], bool]
) -> list[Pair]:
    """As many pairs as there can be when each label and each finding counts once."""
    owner: dict[int, int] = {}

    def place(label: int, tried: set[int]) -> bool:
        for index, finding in enumerate(findings):
            if index not in tried and fits(labels[label], finding):
                tried.add(index)
                if index not in owner or place(owner[index], tried):
                    owner[index] = label
                    return True
        return False

    for label in range(len(labels)):
        place(label, set())
    return [(labels[label], findings[index]) for index, label in owner.items()]
