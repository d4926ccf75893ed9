import importlib.util
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import zarr

from clawback.core.physics.mujoco import simulator
from clawback.core.state import Frames
from clawback.core.store import Contents, Recording, write_recording
from clawback.jobs.replay import replay_rollouts
from clawback.jobs.verify import verify_rollouts
from clawback.verify.verdict import saved_verification

NAME = "flat_ep8_bed"


@pytest.fixture
def folder(replayed, tmp_path):
    return shutil.copytree(replayed(NAME).folder, tmp_path / "copy")


def verdict(folder, **options):
    return verify_rollouts(folder, **options)[0].unwrap()


def rewritten(recording, folder, frames=None, **changes):
    """A store whose digests are right, whatever it holds."""
    frames = frames or Frames(recording.poses(), recording.contacts, recording.pairs)
    contents = Contents(
        recording.header,
        recording.reset_pose,
        recording.commands(),
        recording.frame_step,
        frames,
        recording.decisions,
        "complete",
        "stop",
    )
    return write_recording(folder, replace(contents, **changes))


@pytest.mark.parametrize("name", ["flat_ep1_tv", "flat_ep3_toilet", "flat_ep6_toilet", "house_ep0_tv"])
def test_mujoco_recordings_are_exact(name, replayed, tmp_path):
    assert verdict(replayed(name).path, output=tmp_path).verdict == "exact"


def test_exact_in_a_new_process_after_moving_everything_with_a_cold_and_a_warm_cache(folder, humanclaw, tmp_path, cli):
    homes, body = (shutil.copytree(humanclaw / name, tmp_path / "moved é" / name) for name in ("homes", "body"))
    for _ in ("cold", "warm"):
        flags = "--scene-dataset-config", homes / "homes.scene_dataset_config.json", "--agent-asset", body
        result = cli("verify", folder, "--json", *flags, env={"CLAWBACK_CACHE": str(tmp_path / "cache")})
        assert (result.returncode, json.loads(result.stdout)["verdict"]) == (0, "exact")
    assert saved_verification(folder, Recording(folder).content_digest).verdict == "exact"
    assert saved_verification(folder, "another digest") is None


@pytest.mark.parametrize("name", ["command/xb_world_75", "body/root_position", "objects/rotation"])
def test_one_changed_bit_is_corrupt(folder, name):
    array = zarr.open_group(folder / "rollout.zarr", mode="r+")[name]
    row = array[100]
    row.reshape(-1).view(np.uint32)[0] ^= 1
    array[100] = row
    result = verdict(folder)
    assert (result.verdict, result.exit_code, result.array, result.where) == ("corrupt", 1, name, "frames 0-209")


def test_different_physics_is_diverged_with_the_first_frame_body_and_size(imported, tmp_path, monkeypatch, cli):
    monkeypatch.setattr(simulator, "_MOTOR_ERROR_REDUCTION", 0.19)
    monkeypatch.setattr("platform.python_version", lambda: "3.0")
    replay_rollouts(imported(NAME).path, tmp_path, "mujoco")[0].unwrap()
    result = cli("verify", tmp_path, "--json")
    report = json.loads(result.stdout)
    assert (result.returncode, report["verdict"], list(report["environment_differences"])) == (
        1,
        "diverged",
        ["python"],
    )
    assert report["difference"]["frame"] < 5 and 0 < report["difference"]["size"] < 0.01


def test_the_difference_is_located_to_the_last_bit(replayed, tmp_path):
    recording = replayed(NAME)
    poses = recording.poses()
    joints = poses.joint_rotations.copy()
    joints[137, 3, 0] = np.nextafter(joints[137, 3, 0], np.float32(2))
    frames = Frames(replace(poses, joint_rotations=joints), recording.contacts, recording.pairs)
    found = verdict(rewritten(recording, tmp_path, frames)).difference
    assert (found.frame, found.body, found.field) == (137, "left_knee", "joint_rotations") and found.size < 1e-7


def test_a_dropped_contact_is_diverged(replayed, tmp_path):
    recording = replayed(NAME)
    frames = Frames(recording.poses(), recording.contacts[recording.contacts.frame != 90], recording.pairs)
    assert verdict(rewritten(recording, tmp_path, frames)).difference.frame == 90


def test_an_unfinished_recording_is_incomplete(replayed, tmp_path):
    result = verdict(rewritten(replayed(NAME), tmp_path, status="incomplete", end_reason="crashed"))
    assert (result.verdict, result.exit_code) == ("incomplete", 1)


def test_a_changed_asset_is_unverifiable_and_named(folder, humanclaw, tmp_path, cli):
    homes = shutil.copytree(humanclaw / "homes", tmp_path / "homes", copy_function=shutil.copyfile)
    with (homes / "stages" / "flat.stage_config.json").open("a") as file:
        file.write("\n")
    result = cli("verify", folder, "--scene-dataset-config", homes)
    assert (
        result.returncode == 3
        and result.stdout.startswith("unverifiable")
        and "flat.stage_config.json" in result.stdout
    )


@pytest.mark.skipif(importlib.util.find_spec("habitat_sim") is not None, reason="Habitat-Sim is installed")
def test_an_import_without_habitat_is_unverifiable(imported, tmp_path, cli):
    result = cli("verify", imported("flat_ep3_toilet").path, "-o", tmp_path)
    assert result.returncode == 3 and result.stdout.startswith("unverifiable") and "Habitat" in result.stdout


def test_all_that_is_missing_is_named_at_once(cli, humanclaw):
    result = cli("verify", humanclaw / "rollouts" / "flat_ep4_bed")
    assert result.returncode == 3 and "--scene-dataset-config" in result.stdout and "--agent-asset" in result.stdout
    assert ("Habitat-Sim is not installed" in result.stdout) == (importlib.util.find_spec("habitat_sim") is None)
