"""The base of every value that is stored or sent."""

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    """Immutable, and blind to unknown fields so that later releases can add some."""

    # Most commands use few of these types; building them on first use shortens start-up.
    model_config = ConfigDict(frozen=True, defer_build=True)
