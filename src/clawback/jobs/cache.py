"""Looking into the cache, and emptying it."""

from dataclasses import dataclass
from pathlib import Path

from clawback.core.cache import MAX_BYTES, cache_bytes, cache_root, clear_cache


@dataclass(frozen=True)
class CacheUsage:
    folder: Path
    used_bytes: int
    limit_bytes: int


def cache_usage(clear: bool = False) -> CacheUsage:
    """What the cache holds, after emptying it if asked to."""
    if clear:
        clear_cache()
    return CacheUsage(cache_root(), cache_bytes(), MAX_BYTES)
