import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from clawback.core import cache


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAWBACK_CACHE", str(tmp_path))


def test_an_entry_is_built_once_and_again_if_damaged():
    built = []

    def get():
        return cache.cached_arrays("kind", "key", lambda: built.append(1) or {"values": np.arange(1000)})["values"]

    assert get().sum() == get().sum() == 499_500 and len(built) == 1
    file = next(cache.cache_root().glob("kind-*/*"))
    file.write_bytes(file.read_bytes().replace(np.int64(777).tobytes(), bytes(8)))
    assert get().sum() == 499_500 and len(built) == 2


def test_racing_builders_all_get_a_whole_entry():
    def get(_):
        return cache.cached_arrays("kind", "key", lambda: {"values": np.ones(200_000)})["values"].sum()

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(get, range(16))) == {200_000}


def test_the_least_recently_used_entries_go_when_the_bound_is_passed(monkeypatch):
    def add(key):
        return cache.cached_folder("kind", key, lambda folder: (folder / "data").write_bytes(bytes(1000)))

    monkeypatch.setattr(cache, "MAX_BYTES", 2500)
    entries = [add("a"), add("b")]
    for age, entry in enumerate(sorted(cache.cache_root().iterdir())):
        os.utime(entry, (age, age))
    entries.append(add("c"))
    assert [entry.exists() for entry in entries] == [False, True, True]
