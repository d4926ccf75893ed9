"""A bounded disk cache, keyed by content and safe under concurrent workers. Losing it only costs time."""

import contextlib
import functools
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from importlib import metadata
from pathlib import Path

import numpy as np
import platformdirs

from clawback.core.arrays import Array
from clawback.core.errors import ClawbackError
from clawback.core.files import read_npz

MAX_BYTES = 10 << 30
_IN_USE_S = 3600


def cache_root() -> Path:
    return Path(os.environ.get("CLAWBACK_CACHE") or platformdirs.user_cache_dir("clawback")) / "entries"


def cached_folder(kind: str, key: str, build: Callable[[Path], object]) -> Path:
    """The folder that `build` fills, made only if no process has made it yet.

    `key` is a digest of everything the contents depend on, a version number of the code that builds them included.
    """
    entry = cache_root() / f"{kind}-{_release()}-{key[:40]}"
    if entry.is_dir():
        with contextlib.suppress(OSError):
            entry.touch()
        return entry
    with _staging() as staging:
        build(staging)
        try:
            staging.rename(entry)
        except OSError:
            if not entry.is_dir():  # Otherwise another worker got there first.
                raise
    _evict()
    return entry


def cached_arrays(kind: str, key: str, build: Callable[[], dict[str, Array]]) -> dict[str, Array]:
    """Like `cached_folder`, for named arrays. A damaged entry is built again."""

    def save(folder: Path) -> None:
        np.savez(folder / "arrays.npz", **build())  # type: ignore[arg-type]

    entry = cached_folder(kind, key, save)
    try:
        return read_npz(entry / "arrays.npz")
    except ClawbackError:
        discard(entry)
        return read_npz(cached_folder(kind, key, save) / "arrays.npz")


def discard(entry: Path) -> None:
    """Remove an entry so that no other process sees half of it."""
    with _staging() as staging, contextlib.suppress(FileNotFoundError):
        entry.rename(staging / "discarded")


def cache_bytes() -> int:
    return _size(cache_root())


def clear_cache() -> None:
    shutil.rmtree(cache_root(), ignore_errors=True)


@functools.cache
def _release() -> str:
    """No release uses another's entries, so a fix to a reader reaches all that was built from its output."""
    return metadata.version("clawback")


@contextlib.contextmanager
def _staging() -> Iterator[Path]:
    try:
        cache_root().mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(prefix="staging-", dir=cache_root()))
    except OSError as error:
        raise ClawbackError(
            f"Cannot write to the cache at {cache_root()}: {error.strerror}. Set CLAWBACK_CACHE to a writable folder."
        ) from None
    try:
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _size(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                total += Path(parent, name).stat().st_size
    return total


def _evict() -> None:
    """Drop the least recently used entries past the bound, at most once a minute, sparing those that may be in use."""
    stamp = cache_root() / "last-eviction"
    with contextlib.suppress(FileNotFoundError):  # Another worker may be evicting too.
        if stamp.exists() and time.time() - stamp.stat().st_mtime < 60:
            return
        stamp.touch()
        excess = cache_bytes() - MAX_BYTES
        for used, entry in sorted((entry.stat().st_mtime, entry) for entry in cache_root().iterdir()):
            if excess <= 0 or time.time() - used < _IN_USE_S:
                return
            excess -= _size(entry)
            discard(entry)
