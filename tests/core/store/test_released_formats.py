"""Recordings stored by earlier releases. Never make these files again: add one for each new format version."""

import zipfile
from pathlib import Path

import pytest
import zarr

import clawback

FORMAT_1 = Path(__file__).parents[2] / "data" / "demo-format-1.zarr.zip"  # The demo's episode, with 96x96 images.


@pytest.mark.parametrize("unpacked", [False, True])
def test_format_1_opens_whole_and_scores(unpacked, tmp_path):
    if unpacked:
        with zipfile.ZipFile(FORMAT_1) as archive:
            archive.extractall(tmp_path / "rollout.zarr")
        assert zarr.open_group(tmp_path / "rollout.zarr", mode="r")["body/root_position"][:].shape == (360, 3)
    recording = clawback.Recording(tmp_path if unpacked else FORMAT_1)
    recording.check()
    assert recording.trajectory_digest == "4e89cb0cbdacaacf773b1eaf77137a7b13969cc9b73317e67658133d7ea74c6a"
    assert (len(recording.decisions), recording.image(24).shape, recording.prompts()) == (25, (96, 96, 3), ())
    score = clawback.score_recording(recording)
    assert score.success.find_sr and score.success.interact_sr
    assert (score.body_scene.collision_steps, score.body_scene.affected_dynamic_object_count) == (1, 6)
    assert score.action_quality.motion_jerk_m_s3 == pytest.approx(11.536686, abs=1e-5)
