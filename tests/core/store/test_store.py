import json
import warnings
from dataclasses import replace

import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst
from toy_recordings import toy

from clawback.core import actions
from clawback.core.decisions import Attempt, Decision, Plan
from clawback.core.errors import ClawbackError, CorruptError
from clawback.core.protocols import View
from clawback.core.settings import Settings
from clawback.core.state import Contacts, Frames, Pairs, Poses
from clawback.core.store import Contents, Recording, Writer, write_recording
from clawback.core.store.chunks import Chunking
from clawback.core.store.layout import Spec

WALK = Decision(action=actions.walk(), plan=Plan(visible_state="墙\u2028 \n 😀"))


@pytest.fixture(scope="module")
def header(tmp_path_factory):
    return toy(tmp_path_factory.mktemp("toy"), settings=Settings(ego_size=(24, 16))).header


def noise(start, count, objects=3):
    random = np.random.default_rng(start + 1)
    shapes = (3,), (4,), (54, 4), (objects, 3), (objects, 4)
    poses = Poses(*(random.random((count, *shape), np.float32) for shape in shapes))
    frames = np.repeat(np.arange(start, start + count, dtype=np.int32), 40)
    ones = np.ones_like(frames)
    contacts = Contacts(
        frames, ones, ones, random.random((len(frames), 3), np.float32), random.random(len(frames), np.float32)
    )
    return random.random((count, 75), np.float32), Frames(
        poses, contacts, Pairs(frames[:2], 3 * ones[:2], 4 * ones[:2])
    )


def view(step):
    return View(np.random.default_rng(step).integers(0, 256, (16, 24, 3), np.uint8), step)


def record(writer, lengths, start=0):
    for length in lengths:
        step = len(writer.decisions)
        writer.add(Attempt(step=step, stage="planner", reply="reply"), f"prompt {step}")
        writer.add_decision(WALK, view(step))
        writer.add_frames(*noise(start, length, len(writer.header.world.dynamic)))
        start += length


@pytest.mark.parametrize("objects", [(), (3, 4, 5)])
@pytest.mark.parametrize("sealed", [False, True])
def test_stock_zarr_reads_what_we_read(tmp_path, header, sealed, objects):
    header = header.model_copy(update={"world": header.world.model_copy(update={"dynamic": objects})})
    with Writer.create(tmp_path, header, noise(-1, 1, len(objects))[1]) as writer:
        record(writer, [15, 7, 15])
        if sealed:
            writer.finish("step_limit")
    recording = Recording(tmp_path)
    recording.check()
    assert recording.commands(15, 22).tobytes() == noise(15, 7, len(objects))[0].tobytes()
    assert (recording.decisions, recording.prompts()[2]) == ((WALK,) * 3, "prompt 2")
    assert np.array_equal(recording.image(1), view(1).image) and recording.step_starts.tolist() == [0, 15, 22, 37]
    for consolidated in (True, False) if sealed else (True,):
        with warnings.catch_warnings(action="error"):
            group = zarr.open_group(recording.path, mode="r", use_consolidated=consolidated)
            arrays = {name: node for name, node in group.members(max_depth=None) if isinstance(node, zarr.Array)}
        assert arrays["body/joint_rotations"].shape == (37, 54, 4)
        assert arrays["objects/position"].attrs["frame"] == "world, Y-up"
        for name, array in arrays.items():
            assert np.array_equal(array[:], recording.array(name)), name


def test_the_trajectory_digest_ignores_chunking_pixels_and_text(tmp_path, header):
    with Writer.create(tmp_path / "live", header, noise(-1, 1)[1]) as writer:
        record(writer, [15, 7])
        live = Recording(tmp_path / "live").trajectory_digest
        writer.finish("step_limit")
    sealed = Recording(tmp_path / "live")
    frames, silent = Frames(sealed.poses(), sealed.contacts, sealed.pairs), [Decision(action=WALK.action)] * 2
    contents = Contents(
        header, sealed.reset_pose, sealed.commands(), sealed.frame_step, frames, silent, "complete", "stop"
    )
    at_once = Recording(write_recording(tmp_path / "at-once", contents))
    assert live == sealed.trajectory_digest == at_once.trajectory_digest
    assert sealed.content_digest != at_once.content_digest
    turned = replace(contents, decisions=[Decision(action=actions.turn(30))] * 2)
    assert Recording(write_recording(tmp_path / "turned", turned)).trajectory_digest != live


def test_sealing_leaves_a_few_large_chunks(tmp_path, header):
    with Writer.create(tmp_path, header, noise(-1, 1)[1]) as writer:
        record(writer, [15] * 8)
        writer.finish("step_limit")
    commands = tmp_path / "rollout.zarr" / "command" / "xb_world_75"
    assert sorted(path.relative_to(commands).as_posix() for path in commands.rglob("*") if path.is_file()) == [
        "c/0/0",
        "zarr.json",
    ]
    with Writer.resume(tmp_path) as writer:
        assert writer is None


def test_a_reader_keeps_its_view_while_the_store_grows_and_is_sealed(tmp_path, header):
    with Writer.create(tmp_path, header, noise(-1, 1)[1]) as writer:
        record(writer, [7])
        early, unread = Recording(tmp_path), Recording(tmp_path)
        record(writer, [15], start=7)
        assert early.commands().tobytes() == noise(0, 7)[0].tobytes()
        writer.finish("step_limit")
    unread.check()
    assert (unread.status, len(unread.poses()), len(unread.decisions)) == ("recording", 7, 1)


def test_a_failed_recording_resumes_with_its_saved_calls(tmp_path, header):
    answered = Attempt(step=1, stage="planner", reply="paid for")
    with Writer.create(tmp_path, header, noise(-1, 1)[1]) as writer:
        record(writer, [7])
        writer.add(answered, "prompt")
        writer.fail("model_error", "The key was rejected.")
    assert (Recording(tmp_path).status, Recording(tmp_path).error) == ("failed", "The key was rejected.")
    with Writer.resume(tmp_path) as writer:
        assert writer.saved == (answered,)
        record(writer, [15], start=7)
        writer.finish("stop")
    Recording(tmp_path).check()
    assert (Recording(tmp_path).status, Recording(tmp_path).error, Recording(tmp_path).frame_count) == (
        "complete",
        None,
        22,
    )


def test_a_new_attempt_keeps_the_old_one_and_its_results(tmp_path, header):
    old = toy(tmp_path)
    (old.folder / "metrics.json").write_text("{}")
    with Writer.create(old.folder, header, noise(-1, 1)[1]):
        assert Recording(old.folder / "earlier" / "attempt_00").content_digest == old.content_digest
        assert (old.folder / "earlier" / "attempt_00" / "metrics.json").exists()
        assert not (old.folder / "metrics.json").exists()


def test_a_lone_surrogate_in_a_reply_does_not_lose_the_step(tmp_path, header):
    with Writer.create(tmp_path, header, noise(-1, 1)[1]) as writer:
        writer.add_decision(
            Decision(action=actions.STOP, plan=Plan(additional_info=json.loads('{"a": "b\\ud83d"}'))), view(0)
        )
    assert Recording(tmp_path).decisions[0].plan.additional_info == {"a": "b?"}


def test_a_missing_chunk_is_never_read_as_zeros(tmp_path):
    recording = toy(tmp_path)
    (recording.path / "body/root_position/c/0/0").unlink()
    with pytest.raises(CorruptError, match=r"body/root_position, frames 0-29: the chunk c/0/0 is missing"):
        recording.poses()


def test_an_unknown_format_version_is_named(tmp_path):
    marker = toy(tmp_path).path / "zarr.json"
    marker.write_text(marker.read_text().replace('"format_version":1', '"format_version":7'))
    with pytest.raises(ClawbackError, match=r"format version 7.*Upgrade"):
        Recording(marker.parent)


@given(npst.arrays(np.float32, npst.array_shapes(max_dims=3)), st.booleans())
def test_chunks_keep_every_bit(rows, sealed):
    chunking = Chunking(Spec("float32", rows.shape[1:], "frames", {}), len(rows) + 2, sealed)
    assert chunking.decode(chunking.encode(rows))[: len(rows)].tobytes() == rows.tobytes()
