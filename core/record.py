"""The bases of our own records, and of other programs' files."""

from typing import Annotated, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

MAX_MAGNITUDE = 1e9  # Of a length, scale or mass in a user's file; products of a few stay finite.
Number: TypeAlias = Annotated[float, Field(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]
Triple: TypeAlias = tuple[Number, Number, Number]


class Record(BaseModel):
    """Frozen, finite, and strict about unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Foreign(BaseModel):
    """The part that we use of another program's file, which may hold any other keys."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True)
