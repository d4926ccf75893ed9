"""The review site of a whole benchmark's worth of recordings, without videos."""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import FIXTURE_FLAGS, HOUSE, Row, clawback
from benchmarks.rescore import EPISODES, multiply
from clawback.core.store import STORE_NAME, Recording


def measure(scratch: Path) -> Iterator[Row]:
    house, demo = scratch / "house", scratch / "demo"
    clawback("import", HOUSE, "-o", house, *FIXTURE_FLAGS)
    yield from _site(Recording(house), scratch, "100 decisions each, no images")
    clawback("run", "--output", demo)
    recording = Recording(next(demo.rglob(STORE_NAME)))
    yield from _site(recording, scratch, f"{len(recording.decisions)} decisions each, with their images")


def _site(recording: Recording, scratch: Path, kind: str) -> Iterator[Row]:
    tree, site = scratch / "tree", scratch / "site"
    multiply(recording, tree)
    first, again = (clawback("report", tree, "-o", site, "--no-video") for _ in range(2))
    size_gb = sum(path.stat().st_size for path in site.rglob("*") if path.is_file()) / 1e9
    remark = f"Cold builds it all ({size_gb:.1f} GB); warm finds it up to date. {_index_time(site)}"
    yield Row(f"report on {EPISODES:,} recordings: {kind}", again, first, remark=remark)
    shutil.rmtree(tree)
    shutil.rmtree(site)


def _index_time(site: Path) -> str:
    """From asking for the index until its table has been filtered."""
    if not (chromium := shutil.which("chromium")):
        return "The index was not timed: Chromium is absent"
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        start = time.perf_counter()
        page.goto((site / "index.html").as_uri(), wait_until="domcontentloaded")
        page.fill("[name=q]", "home7_")
        page.wait_for_function("() => count.value.startsWith('30 of')")
        return f"Its index loads and filters in {time.perf_counter() - start:.2f} s"
