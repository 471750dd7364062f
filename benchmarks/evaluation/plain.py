"""The two requests that do not go through diffcrew: the baseline's and the judge's."""

import json
from collections.abc import Sequence

import anthropic
from pydantic import TypeAdapter

from diffcrew.core.usage import Usage
from diffcrew.models.prices import Prices
from evaluation.cases import Remark

BASELINE = """Review this pull request and list the problems that you find in it.
Answer with only a JSON list. Each item has "path", "line" and "end_line" (in the new version of the
file) and "text" (the problem, in a sentence or two).

Title: {title}

{diff}"""

JUDGE = """Each numbered pair holds two review comments on the same place in a code change.
Decide for each whether the two raise the same concern: the same underlying problem, even if the
wording, the severity or the proposed fix differs. Different problems in the same code do not count.
Answer with only a JSON list of the numbers of the pairs that do.

{pairs}"""


def baseline(title: str, diff: str, model: str) -> tuple[list[Remark], float]:
    """The findings of the whole diff in one plain request, and what they cost."""
    answer, cost = _ask(BASELINE.format(title=title, diff=diff), model)
    return TypeAdapter(list[Remark]).validate_python(answer), cost


def judge(pairs: Sequence[tuple[Remark, Remark]], model: str) -> list[bool]:
    """The judge is not told which tool wrote a finding."""
    rows = (f"{n}. {a.path}:{a.line}\nA: {a.text}\nB: {b.text}" for n, (a, b) in enumerate(pairs))
    same = _ask(JUDGE.format(pairs="\n\n".join(rows)), model)[0] if pairs else []
    return [number in same for number in range(len(pairs))]


def _ask(question: str, model: str) -> tuple[list[object], float]:
    messages = [{"role": "user", "content": question}]
    with anthropic.Anthropic().messages.stream(
        model=model, max_tokens=32_000, messages=messages
    ) as stream:
        message = stream.get_final_message()
    text = "".join(block.text for block in message.content if block.type == "text")
    used = Usage(input_tokens=message.usage.input_tokens, output_tokens=message.usage.output_tokens)
    answer = json.loads(text[text.index("[") : text.rindex("]") + 1])
    return answer, Prices({}).priced(model, used).cost_usd
