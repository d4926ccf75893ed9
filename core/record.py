"""The bases of our own records, and of other programs' files."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """Frozen, finite, and strict about unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Foreign(BaseModel):
    """The part that we use of another program's file, which may hold any other keys."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True)
