import json

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from clawback.core.errors import ClawbackError
from clawback.jobs.mtc import mtc_reference
from clawback.replay.mtc.features import Track, features_of, resample
from clawback.replay.mtc.gaussian import Gaussian, frechet_distance
from clawback.replay.mtc.joints import Joints
from clawback.replay.mtc.motion import ClipOptions
from clawback.replay.mtc.reference import default_reference

CMU = 0.056444
SEEDS = st.integers(0, 10_000)


@pytest.fixture(scope="module")
def walks(fixtures):
    return sorted((fixtures / "mocap").glob("*_walk.bvh"))


def test_frechet_distance_of_diagonal_and_singular_gaussians():
    first = Gaussian(9, np.array([0.0, 0, 0]), np.diag([4.0, 1, 0]))
    second = Gaussian(9, np.array([3.0, 0, 4]), np.diag([9.0, 0, 0]))
    assert frechet_distance(first, second) == pytest.approx(np.sqrt(25 + 1 + 1))
    assert frechet_distance(first, first) == pytest.approx(0, abs=1e-7)


@given(SEEDS)
def test_frechet_distance_follows_the_formula(seed):
    random = np.random.default_rng(seed)
    first, second = (Gaussian.fit(random.normal(size=(30, 5)) @ random.normal(size=(5, 5))) for _ in range(2))
    spread = first.covariance + second.covariance - 2 * scipy.linalg.sqrtm(first.covariance @ second.covariance).real
    expected = np.sqrt(np.sum((first.mean - second.mean) ** 2) + np.trace(spread))
    assert frechet_distance(first, second) == pytest.approx(expected, rel=1e-5)


@given(SEEDS, st.integers(1, 28))
def test_leaving_frames_out_equals_fitting_without_them(seed, count):
    rows = np.random.default_rng(seed).normal(3, 2, (30, 4))
    found = Gaussian.fit(rows).without(Gaussian.fit(rows[:count]))
    assert found.mean == pytest.approx(rows[count:].mean(axis=0))
    assert found.covariance == pytest.approx(np.cov(rows[count:].T, bias=True), abs=1e-9)


@pytest.mark.parametrize("fps", [24, 30, 50, 59.94, 120])
def test_resampling_keeps_slow_motion_and_does_not_alias(fps):
    time_s = np.arange(int(4 * fps)) / fps
    hum = 0.5 * np.sin(2 * np.pi * 22 * time_s) * (fps > 44)
    found = resample((100 + time_s + np.sin(2 * np.pi * 2 * time_s) + hum)[:, None], fps)[:, 0]
    time_s = np.arange(len(found)) / 30
    assert found[10:-10] == pytest.approx((100 + time_s + np.sin(2 * np.pi * 2 * time_s))[10:-10], abs=2e-3)


def test_features_of_a_cubic_path():
    time_s = np.arange(90) / 30
    rows = np.zeros((90, 3, 3))
    rows[:, 0, 1], rows[:, 1, 0], rows[:, 2, 2] = 1 + time_s**2, time_s**3, 1.0  # Sideways is +z.
    features = features_of(Track("cubic", Joints(("pelvis", "foot"), (0, 1), (1,)), 30.0, (rows,)))
    at = {name: values[28] for name, values in features.items()}  # t = 1 s
    assert at["vertical_motion"] == pytest.approx([2, 2, 2], abs=1e-3)
    assert at["posture"] == pytest.approx([0, -2, -1, 0, -2, -3], abs=2e-3)
    assert at["smoothness"] == pytest.approx([0, 0, 0, 0, 0, -6], abs=1e-3)


def test_walks_left_out_score_near_one(walks, score):
    options = ClipOptions(scale=CMU)
    scores = [
        score(walk, mtc_reference([other for other in walks if other != walk], options=options), scale=CMU)
        for walk in walks
    ]
    totals = [each.adaptation.score for each in scores]
    assert np.median(totals) == pytest.approx(1, abs=0.2)
    assert all(0.5 < total < 2.6 for total in totals)


@pytest.mark.parametrize("name", ["14_21_stairs", "14_31_sit_stand", "127_29_duck"])
def test_other_motion_scores_clearly_above(fixtures, score, name):
    adaptation = score(fixtures / "mocap" / f"cmu_{name}.bvh", scale=CMU).adaptation
    assert adaptation.score > 3
    assert adaptation.score == pytest.approx(np.mean(list(adaptation.parts.values())))


def test_the_default_reference_is_what_the_cmu_walks_give(walks):
    fitted, shipped = mtc_reference(walks, options=ClipOptions(scale=CMU)), default_reference()
    assert (fitted.joints, fitted.clips) == (shipped.joints, shipped.clips)
    for name, part in fitted.subspaces.items():
        assert part.normaliser == pytest.approx(shipped.subspaces[name].normaliser, rel=1e-5)
        np.testing.assert_allclose(part.covariance, shipped.subspaces[name].covariance, atol=1e-6)


def test_a_glitch_is_left_out_and_reported(fixtures, score):
    found = score(fixtures / "mocap" / "cmu_16_15_walk.bvh", scale=CMU)
    (glitch,) = found.adaptation.glitches
    assert (glitch.first_frame, glitch.joint) == (0, "left_wrist")
    assert "glitch" in found.notes[0]
    assert found.adaptation.parts["smoothness"] < 1


@pytest.mark.parametrize("name", ["02_01_walk", "16_15_walk", "14_21_stairs"])
@pytest.mark.parametrize("stride", [2, 3, 4])
def test_the_frame_rate_does_not_matter(fixtures, score, tmp_path, name, stride):
    original = fixtures / "mocap" / f"cmu_{name}.bvh"
    head, motion = original.read_text().split("MOTION")
    rows = motion.strip().splitlines()[2::stride]
    (tmp_path / "slow.bvh").write_text(
        f"{head}MOTION\nFrames: {len(rows)}\nFrame Time: {stride / 120}\n" + "\n".join(rows)
    )
    expected = score(original, scale=CMU).adaptation.score
    assert score(tmp_path / "slow.bvh", scale=CMU).adaptation.score == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("up", ["z", "y"])
def test_position_heading_and_up_axis_do_not_matter(g1, g1_rows, g1_reference, score, tmp_path, up):
    rows = g1_rows[5000:5400].copy()
    np.savez(tmp_path / "here.npz", qpos=rows, fps=30)
    turn = Rotation.from_euler("zx", [137, -90 if up == "y" else 0], degrees=True)
    rows[:, :3] = turn.apply(rows[:, :3]) + np.array([40, -7, 3])
    rows[:, 3:7] = (turn * Rotation.from_quat(rows[:, 3:7])).as_quat()
    np.savez(tmp_path / "there.npz", qpos=rows, fps=30)
    here = score(tmp_path / "here.npz", g1_reference, robot=g1)
    there = score(tmp_path / "there.npz", g1_reference, robot=g1, up=up)
    assert there.adaptation.parts == pytest.approx(here.adaptation.parts, rel=1e-5)


def test_a_reference_needs_two_different_walks(walks, tmp_path):
    (tmp_path / "copy.bvh").write_bytes(walks[0].read_bytes())
    with pytest.raises(ClawbackError, match="at least two walks"):
        mtc_reference(walks[0], options=ClipOptions(scale=CMU))
    with pytest.raises(ClawbackError, match="two different walks"):
        mtc_reference([walks[0], tmp_path / "copy.bvh"], options=ClipOptions(scale=CMU))


def test_a_reference_for_other_joints_is_refused(walks, g1_reference, score):
    with pytest.raises(ClawbackError, match="other joints"):
        score(walks[0], g1_reference, scale=CMU)


def test_a_damaged_reference_is_refused(walks, score, tmp_path):
    document = default_reference().model_dump(mode="json")
    document["subspaces"]["vertical_motion"]["mean"].pop()
    (tmp_path / "cut.json").write_text(json.dumps(document))
    with pytest.raises(ClawbackError, match="vertical_motion must have"):
        score(walks[0], tmp_path / "cut.json", scale=CMU)
