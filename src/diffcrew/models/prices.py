"""Model ids and what their tokens cost."""

import re
from collections.abc import Mapping

from diffcrew.core.settings import Price
from diffcrew.core.usage import Usage

ALIASES = {
    "sonnet": "claude-sonnet-5-6",
    "opus": "claude-opus-5-6",
    "fable": "claude-fable-5-2",
    "haiku": "claude-haiku-5-5",
}
# USD for a million tokens: input, output and cache reads.
LIST_PRICES = {
    "claude-sonnet-5-6": (2, 10, 0.10),
    "claude-opus-5-6": (4, 20, 0.20),
    "claude-fable-5-2": (8, 40, 0.20),
    "claude-haiku-5-5": (0.10, 0.50, 0.01),
    "claude-sonnet-5-5": (2, 10, 0.10),
    "claude-sonnet-5": (2, 10, 0.20),
    "claude-opus-5-5": (4, 20, 0.20),
    "claude-opus-5": (5, 25, 0.50),
    "claude-fable-5-1": (10, 50, 0.25),
    "claude-fable-5": (10, 50, 1),
    "claude-haiku-4-5": (1, 5, 0.10),
}
# Past this many tokens of prompt, the whole request costs this many times more.
SURCHARGES = {"claude-haiku-5-5": (100_000, 5)}
# Bedrock charges a tenth more for an id that is tied to a region.
REGIONAL_ID = re.compile(r"(?<!global\.)anthropic\.claude-")
REGIONAL_FACTOR = 1.1
CACHE_WRITE_SHARE = 1.25
CACHE_READ_SHARE = 0.1
# As in us.anthropic.claude-opus-5-6-20261101-v1:0 and claude-opus-5-6@20261101.
DECORATED_ID = re.compile(r"(?:.*[./])?(claude-.+?)(?:[-@](?:\d{8}|latest))?(?:-v\d+(?::\d+)?)?")


def resolve_model(name: str, provider: str) -> str:
    """The id that a provider knows a model by. Ids that we do not know pass through."""
    model = ALIASES.get(name, name)
    if provider == "bedrock" and model.startswith("claude-"):
        return f"global.anthropic.{model}"
    return model


class Prices:
    """The list prices, and the team's own in their place."""

    def __init__(self, overrides: Mapping[str, Price]) -> None:
        self._overrides = {ALIASES.get(name, name): price for name, price in overrides.items()}

    def knows(self, model: str) -> bool:
        return self._price(model, prompt_tokens=0) is not None

    def priced(self, model: str, usage: Usage) -> Usage:
        """The usage with its cost, which is 0 for a model with no known price."""
        prompt_tokens = (usage.tokens - usage.output_tokens) // max(usage.requests, 1)
        price = self._price(model, prompt_tokens)
        if price is None:
            return usage
        write = price.input * CACHE_WRITE_SHARE if price.cache_write is None else price.cache_write
        read = price.input * CACHE_READ_SHARE if price.cache_read is None else price.cache_read
        millionths = (
            usage.input_tokens * price.input
            + usage.cache_write_tokens * write
            + usage.cache_read_tokens * read
            + usage.output_tokens * price.output
        )
        return usage.model_copy(update={"cost_usd": millionths / 1e6})

    def _price(self, model: str, prompt_tokens: int) -> Price | None:
        decorated = DECORATED_ID.fullmatch(model)
        plain = decorated[1] if decorated else ALIASES.get(model, model)
        if override := self._overrides.get(model) or self._overrides.get(plain):
            return override
        if plain not in LIST_PRICES:
            return None
        threshold, factor = SURCHARGES.get(plain, (0, 1))
        times = factor if prompt_tokens > threshold else 1.0
        if REGIONAL_ID.search(model):
            times *= REGIONAL_FACTOR
        input_price, output_price, read_price = (usd * times for usd in LIST_PRICES[plain])
        return Price(input=input_price, output=output_price, cache_read=read_price)
