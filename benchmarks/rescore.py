"""Re-scoring a whole benchmark's worth of recordings, each the size of the house rollout, under a new contact rule."""

import dataclasses
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import FIXTURE_FLAGS, HOUSE, Row, baseline, clawback, cold_and_warm
from clawback.core.store import STORE_NAME, Recording, layout, rollout_folder
from clawback.core.store.chunks import Chunking
from clawback.core.store.marker import encode_json, encode_marker
from clawback.core.store.reader import Reader, rows_digest

EPISODES, SCENES = 1218, 41
CHANGE = ("--set", "fixed_contact_min_height_m=0.05")


def measure(scratch: Path) -> Iterator[Row]:
    one, tree = scratch / "one", scratch / "tree"
    clawback("import", HOUSE, "-o", one, *FIXTURE_FLAGS)
    multiply(Recording(one), tree)
    yield Row("score one recording", **cold_and_warm(lambda cache: clawback("metrics", one, cache=cache), repeats=5))
    replay = baseline("replay", 59.8)
    yield Row(
        f"re-score {EPISODES:,} recordings",
        **cold_and_warm(lambda cache: clawback("metrics", tree, *CHANGE, cache=cache), repeats=1),
        baseline=dataclasses.replace(replay, seconds=replay.seconds * EPISODES),
        remark="Scores are never cached. HumanCLAW's time is one replay's, extrapolated",
    )
    yield Row("the same on one worker", clawback("metrics", tree, *CHANGE, "--workers", 1))
    sweep = ("--sweep", "fixed_contact_min_height_m=0.0205,0.05,0.1,0.2,0.5")
    yield Row("the same as a sweep of five values", clawback("metrics", tree, *sweep))


def multiply(recording: Recording, tree: Path) -> None:
    """Whole copies of a store, each with a header of its own. Compressing every one anew would take minutes."""
    marker, header = Reader(recording.path).marker, recording.header
    for number in range(EPISODES):
        episode = header.episode.model_copy(update={"scene_id": f"home{number % SCENES}", "episode_id": str(number)})
        store = shutil.copytree(recording.path, rollout_folder(tree, episode, 0) / STORE_NAME)
        text = np.frombuffer(header.model_copy(update={"episode": episode}).model_dump_json().encode(), np.uint8)
        chunking = Chunking.for_sealing(marker.arrays[layout.HEADER][0].spec, len(text))
        (store / layout.HEADER / chunking.key(0)).write_bytes(chunking.encode(text))
        (store / layout.HEADER / layout.METADATA_FILE).write_bytes(encode_json(chunking.metadata(len(text))))
        segments = marker.state.segments | {layout.HEADER: [(len(text), rows_digest(text))]}
        state = marker.state.model_copy(update={"segments": segments})
        arrays = marker.arrays | {layout.HEADER: (chunking, len(text))}
        (store / layout.METADATA_FILE).write_bytes(encode_marker(state, arrays))
