"""How a batch is spread over workers, GPUs and machines."""

import math
import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from clawback.core.errors import UsageError

MAX_TIMEOUT_S = 14 * 24 * 3600


class Shard(NamedTuple):
    """Part `number` of `total`, counted from 0."""

    number: int
    total: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        if not (match := re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)):
            raise UsageError(f"--shard is {text!r}. Give it as I/N, such as 0/8.")
        return cls(int(match[1]), int(match[2]))


@dataclass(frozen=True)
class BatchOptions:
    workers: int | None = None  # By default one a core, as memory allows, or `workers_per_gpu` on each device.
    devices: tuple[int, ...] | Literal["auto"] = ()  # GPUs as nvidia-smi numbers them.
    workers_per_gpu: int | None = None  # Without `devices`, implies "auto".
    timeout_s: float | None = None  # For each attempt at a job. By default the job's own.
    ray: str | None = None  # The address of a running cluster.
    shard: tuple[int, int] | None = None  # (I, N), with I counted from 0.
    progress: bool = False

    def __post_init__(self) -> None:
        for option, count in (("--workers", self.workers), ("--workers-per-gpu", self.workers_per_gpu)):
            if count is not None and count < 1:
                raise UsageError(f"{option} is {count}. Give 1 or more.")
        if self.timeout_s is not None and (math.isnan(self.timeout_s) or not 0 < self.timeout_s <= MAX_TIMEOUT_S):
            raise UsageError(f"--timeout is {self.timeout_s:g}. Give seconds, above 0 and up to {MAX_TIMEOUT_S}.")
        if self.shard and not 0 <= self.shard[0] < self.shard[1]:
            number, total = self.shard
            raise UsageError(f"--shard is {number}/{total}. Shards count from 0, so give I from 0 to N-1.")


def parse_devices(text: str) -> tuple[int, ...] | Literal["auto"]:
    if text.strip().lower() == "auto":
        return "auto"
    words = text.lower().replace("cuda:", "").replace(",", " ").split()
    if not all(word.isdecimal() for word in words):
        raise UsageError(f"--devices is {text!r}. Give 'auto' or GPU numbers, such as 0,1.")
    return tuple(map(int, words))
