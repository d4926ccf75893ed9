"""MuJoCo replays of Habitat's rollouts."""

import numpy as np
import pytest

from clawback.core.store import Recording
from clawback.jobs.replay import replay_rollouts
from clawback.replay.score import score_recording


def test_mujoco_stays_close_to_habitat_on_every_fixture(humanclaw, imported, replayed):
    errors = []
    for name in sorted(path.name for path in (humanclaw / "rollouts").iterdir()):
        ours, theirs = replayed(name), imported(name)
        assert ours.commands().tobytes() == theirs.commands().tobytes() and ours.decisions == theirs.decisions
        assert ours.header.parent.content_digest == theirs.content_digest
        errors.append(np.linalg.norm(ours.poses().root_position - theirs.poses().root_position, axis=1).max(initial=0))
    assert max(errors) < 0.35 and np.median(errors) < 0.25


@pytest.mark.parametrize("name", ["flat_ep0_couch", "flat_ep8_bed"])
def test_both_sits_still_succeed(name, replayed):
    assert score_recording(replayed(name)).success.interact_sr


def test_the_wall_stops_the_body(replayed):
    recording = replayed("flat_ep2_potted_plant")
    commanded, realised = recording.commands()[:, [0, 2]], recording.poses().root_position[:, ::2]
    assert np.linalg.norm(commanded[-1] - commanded[-60]) > 1
    assert np.linalg.norm(realised[-1] - realised[-60]) < 0.2


def test_the_stairs_are_climbed(replayed):
    heights = replayed("flat_ep5_chair").poses().root_position[:, 1]
    assert heights.max() - heights[0] > 0.7 and abs(heights[-1] - heights[0]) < 0.2


def test_replaying_a_replay_gives_the_same_trajectory_and_is_not_repeated(replayed, tmp_path):
    original = replayed("flat_ep7_potted_plant")
    first, second = (replay_rollouts(original.path, tmp_path)[0].unwrap() for _ in range(2))
    assert Recording(tmp_path).trajectory_digest == original.trajectory_digest
    assert first == second and not (tmp_path / "earlier").exists()
