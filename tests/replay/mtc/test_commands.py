import json

import numpy as np
import pytest
import trimesh
from PIL import Image

from clawback.core.errors import ClawbackError
from clawback.core.scene.assets import AssetOptions
from clawback.core.store import Recording
from clawback.jobs.inputs.conversion import Import
from clawback.jobs.metrics import Scoring, metrics
from clawback.jobs.mtc import mtc_reference, recording_mtc


def beam_over(rows, path, underside_m, turn=None):
    """Across the whole path of the pelvis."""
    low, high = rows[:, :2].min(axis=0) - 1, rows[:, :2].max(axis=0) + 1
    beam = trimesh.creation.box(bounds=[[*low, underside_m], [*high, underside_m + 0.4]])
    (beam if turn is None else beam.apply_transform(turn)).export(path)
    return path


def test_the_g1_crouches_under_a_beam_that_it_hits_upright(cli, fixtures, g1, g1_rows, tmp_path):
    upright, crouch = g1_rows[900:1500], g1_rows[5200:6000]
    for name, rows in (("upright", upright), ("crouch", crouch)):
        np.savetxt(tmp_path / f"{name}.csv", rows, delimiter=",")
    beam = beam_over(np.vstack([upright, crouch]), tmp_path / "beam.stl", 1.2)
    robot = ("--robot", g1, "--fps", 30, "--up", "Z")
    fitted = cli("mtc", "reference", fixtures / "g1/walk1_subject1.csv", *robot, "--output", tmp_path / "g1.json")
    assert fitted.returncode == 0, fitted.stderr
    options = ("--reference", "g1.json", "--scene", beam, "--json", "--plot", "plot.png", "--workers", 1)
    result = cli("mtc", "score", "upright.csv", "crouch.csv", *robot, *options, cwd=tmp_path)
    upright, crouch = map(json.loads, result.stdout.splitlines())
    assert upright["adaptation_score"] < 1.5 < 2.5 < crouch["adaptation_score"]
    assert upright["r_col_without_ground"] > 0.5
    assert (upright["events"][0]["link"], upright["events"][0]["object"]) == ("head_link", "beam.stl")
    assert (crouch["d_max"], crouch["events"]) == (0, [])
    assert Image.open(tmp_path / "plot.png").height > 900


def test_a_scene_with_another_up_axis_is_turned(g1, g1_rows, score, tmp_path):
    np.savez(tmp_path / "a.npz", qpos=(rows := g1_rows[900:910]))
    y_up = trimesh.transformations.rotation_matrix(-np.pi / 2, [1, 0, 0])
    plain = score(tmp_path / "a.npz", scene=beam_over(rows, tmp_path / "z.stl", 1.2), robot=g1)
    turned = score(tmp_path / "a.npz", scene=beam_over(rows, tmp_path / "y.glb", 1.2, y_up), scene_up="y", robot=g1)
    assert plain.penetration.depth_m.min() > 0.05
    assert turned.penetration.depth_m == pytest.approx(plain.penetration.depth_m, abs=1e-5)
    assert plain.values()["adaptation_score"] is None
    assert "too short" in plain.notes[-1]


def test_a_bare_skeleton_gets_capsules(cli, fixtures, tmp_path):
    trimesh.creation.box(bounds=[[-9, 1.3, -9], [9, 2, 9]]).export(tmp_path / "beam.stl")
    result = cli(
        "mtc", "score", fixtures / "mocap/cmu_02_01_walk.bvh", "--scale", 0.056444, "--scene", tmp_path / "beam.stl"
    )
    assert "capsules" in result.stderr
    assert "Adaptation score" in result.stdout
    assert "beam.stl  Head" in result.stdout


def test_a_reference_never_replaces_a_clip(tmp_path):
    with pytest.raises(ClawbackError, match="JSON"):
        mtc_reference([], tmp_path / "walk.bvh")


def test_a_recording_scores_as_its_smpl_file_does(imported, humanclaw, fixture_assets, score):
    saved = humanclaw / "rollouts/flat_ep0_couch/rollout_00/trajectory_after.npz"
    expected = score(saved, assets=fixture_assets).adaptation.parts
    assert recording_mtc(imported("flat_ep0_couch"), fixture_assets).adaptation.parts == pytest.approx(
        expected, rel=1e-3
    )


def test_metrics_reports_the_values_and_events(imported, fixture_assets):
    recording = imported("flat_ep8_bed")
    (entry,) = metrics(recording.folder, Scoring(mtc=True), assets=fixture_assets).run.entries
    found = recording_mtc(recording, fixture_assets)
    assert entry.score.mtc == found.values()
    assert None not in found.values().values()
    assert found.penetration.events[0].first_frame == 0  # It starts inside a stool.


def test_without_the_scene_depth_is_unavailable(humanclaw, fixture_assets, tmp_path):
    body_only = AssetOptions(agent_asset=fixture_assets.agent_asset)
    recording = Recording(
        Import(humanclaw / "rollouts/flat_ep8_bed/rollout_00", body_only, evidence=False).write(tmp_path)
    )
    found = recording_mtc(recording)
    assert found.values()["adaptation_score"] > 0
    assert (found.values()["d_max"], found.as_json()["events"]) == (None, None)
    assert "--scene-dataset-config" in found.notes[0]


def test_a_recording_without_frames_has_no_values(imported, fixture_assets):
    found = recording_mtc(imported("flat_ep3_toilet"), fixture_assets)
    assert set(found.values().values()) == {None}
    assert "too short" in found.notes[0]
