"""Joins one problem told several times, and keeps two problems on one line apart."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import combinations, product

from diffcrew.core.findings import RANK, Finding, finding_id, worst_first
from diffcrew.review.claims import Claim

NEIGHBOURING_LINES = 3
# High on purpose: a wrong merge loses a bug, and the verifier joins what words cannot.
SAME_WORDING = 0.5
SAME_WORDING_IF_LOW = 0.3  # no verifier joins these, and little is lost with one
# Told as a plain bug, a vulnerability loses the attack and the line where the harm is done.
SPEAKING_ORDER = ("security", "code-reviewer")
STEM_LETTERS = 5
LEAST_TELLING_QUOTE = 20
_WORD = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}|\d+|[^\W\da-zA-Z_]+")
_FILLER = re.compile(
    "the|and|for|that|this|with|when|then|are|was|its|not|but|from|into|which|can|will|has|have"
    "|any|all|each|every|because|instead"
)


def same_problem(one: Finding, other: Finding) -> bool:
    """Whether place and wording alone show it."""
    gap = _gap(one, other)
    if gap > NEIGHBOURING_LINES or (gap > 0 and not set(one.agents).isdisjoint(other.agents)):
        return False
    # Two bugs on one line both name its variables, so those words prove nothing.
    code = _terms(f"{one.quote} {other.quote}")
    ours, theirs = (_terms(f"{each.title} {each.detail}") - code for each in (one, other))
    shared = 2 * len(ours & theirs) / max(1, len(ours) + len(theirs))
    is_retold = gap <= 0 and set(one.agents).isdisjoint(other.agents)
    is_slight = is_retold and one.severity == other.severity == "low"
    return _is_verbatim(one, other) or shared >= (
        SAME_WORDING_IF_LOW if is_slight else SAME_WORDING
    )


def merge(claims: Iterable[Claim], retired: Collection[str] = ()) -> list[Claim]:
    """One claim for each problem, with its lasting id, whatever order they came in.

    No new finding gets one of the `retired` ids.
    """
    joined = [_joined(cluster) for cluster in _clusters(sorted(claims, key=_standing))]
    taken = {*retired, *(claim.id for claim in joined if claim.is_carried)}
    named = []
    for claim in joined:
        if not claim.is_carried:
            name = _unused_id(claim.finding, taken)
            claim = replace(claim, finding=claim.finding.model_copy(update={"id": name}))
            taken.add(name)
        named.append(claim)
    return sorted(named, key=lambda claim: worst_first(claim.finding))


def _is_verbatim(one: Finding, other: Finding) -> bool:
    return (one.title, one.detail) == (other.title, other.detail)


def _gap(one: Finding, other: Finding) -> float:
    """The lines from one to the other; 0 or less when they overlap."""
    lines = max(one.line, other.line) - min(one.end_line, other.end_line)
    return lines if one.path == other.path else math.inf


def _terms(text: str) -> set[str]:
    terms: set[str] = set()
    for word in _WORD.findall(text):
        if word.isascii():
            terms |= set() if _FILLER.fullmatch(word.lower()) else {word.lower()[:STEM_LETTERS]}
        else:
            # Hangul and Han glue endings and words together; pairs of letters survive that.
            terms |= {word[index : index + 2] for index in range(max(1, len(word) - 1))}
    return terms


def _standing(claim: Claim) -> tuple[object, ...]:
    """The first claim of a cluster speaks for it: what was checked goes before what was not."""
    finding = claim.finding
    checked = 1 if claim.refutation else 0 if finding.verified else 2
    voice = [agent not in finding.agents for agent in SPEAKING_ORDER]
    telling = (not claim.is_carried, *voice, not finding.suggestion)
    place = (finding.path, finding.line, finding.title, finding.detail, finding.agents)
    return checked, -RANK[finding.severity], *telling, *place


def _clusters(claims: Sequence[Claim]) -> list[list[Claim]]:
    index_of = {claim.id: index for index, claim in enumerate(claims)}
    by_path: dict[str, list[int]] = defaultdict(list)
    for index, claim in enumerate(claims):
        by_path[claim.finding.path].append(index)
    named = [(i, index_of[c.same_as]) for i, c in enumerate(claims) if c.same_as in index_of]
    worded = [
        (one, other)
        for indices in by_path.values()
        for one, other in combinations(indices, 2)
        if same_problem(claims[one].finding, claims[other].finding)
    ]
    members = {index: {index} for index in range(len(claims))}

    def join(one: int, other: int) -> None:
        # Each open finding has its own thread, which nothing but a fix may close.
        both = members[one] | members[other]
        if sum(claims[index].is_carried for index in both) <= 1:
            members.update(dict.fromkeys(both, both))

    for one, other in worded:  # first, since a repeat relies on the verdict on what it repeats
        join(one, other)
    for one, other in named:
        pairs = product(members[one], members[other])
        if all(_may_join(claims[ours], claims[theirs]) for ours, theirs in pairs):
            join(one, other)
    leaders = [index for index, cluster in members.items() if index == min(cluster)]
    return [[claims[index] for index in sorted(members[leader])] for leader in leaders]


def _may_join(one: Claim, other: Claim) -> bool:
    """A mistake that is made at several places is fixed, or dismissed, at each by itself."""
    gap = _gap(one.finding, other.finding)
    if one.is_dismissed or other.is_dismissed:
        return gap <= NEIGHBOURING_LINES
    return gap <= 0 or not _is_verbatim(one.finding, other.finding)


def _joined(cluster: list[Claim]) -> Claim:
    # A verdict on a milder telling says nothing of a graver one whose verifier failed.
    unheard = [c for c in cluster if c.is_due and not (c.refutation or c.finding.verified)]
    speaker = max([cluster[0], *unheard], key=lambda claim: RANK[claim.finding.severity])
    standing = [claim for claim in cluster if not claim.refutation] or cluster
    agents = sorted({agent for claim in standing for agent in claim.finding.agents})
    carried = next((claim for claim in cluster if claim.is_carried), None)
    update = {"agents": tuple(agents), "id": (carried or speaker).id}
    return replace(
        speaker, finding=speaker.finding.model_copy(update=update), is_carried=bool(carried)
    )


def _unused_id(finding: Finding, taken: set[str]) -> str:
    """Wording changes from run to run, so it counts only where the code alone says too little."""
    subject = "" if len(finding.quote.strip()) >= LEAST_TELLING_QUOTE else finding.title
    while (name := finding_id(finding.path, finding.quote, subject)) in taken:
        subject += "+"
    return name
