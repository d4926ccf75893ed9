"""Commands are judged through the skeleton's own forward kinematics, and on MuJoCo."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clawback.core import actions, quaternion
from clawback.core.frames import commanded_pose
from clawback.core.motion.procedural import ProceduralMotion
from clawback.core.physics.engines import open_simulator
from clawback.core.scene.assets import Assets
from clawback.core.scene.body import load_body
from clawback.core.scene.dataset import load_scene
from clawback.core.scene.episodes import load_episodes
from clawback.core.scene.generated import write_body, write_home
from clawback.core.scene.skeleton import JOINT_COUNT, LINK_INDEX
from clawback.core.settings import Settings
from clawback.core.state import Poses

LEVEL_ACTIONS = st.one_of(
    st.sampled_from(list(actions.WALK_METRES)).map(actions.walk),
    st.floats(-120, 120).map(actions.turn),
    st.floats(-0.5, 0.5).map(actions.side_step),
    st.floats(0.1, 0.6).map(actions.step_back),
)
ANY_ACTIONS = st.one_of(
    LEVEL_ACTIONS,
    st.floats(0.15, 0.85).map(actions.sit),
    st.sampled_from([actions.CLIMB_UP, actions.CLIMB_DOWN, actions.STOP]),
)


@pytest.fixture(scope="module", params=["generated", "benchmark"])
def body(request, once):
    generated = request.param == "generated"
    folder = once("generated-body", write_body) if generated else request.getfixturevalue("humanclaw") / "body"
    return load_body(next(folder.glob("*.urdf")))


def commands(body, sequence, yaw=0.0):
    """The start pose, then every chunk."""
    motion = ProceduralMotion(body)
    start = motion.reset(np.zeros(3), yaw, 0)
    return np.vstack([start, *(motion.generate(action, step) for step, action in enumerate(sequence))])


def points(body, rows, *links):
    """The world positions of the links' collision vertices in each frame."""
    position, rotation, driven = commanded_pose(rows, body.pelvis_offset_m)
    joints = np.tile(quaternion.IDENTITY, (len(rows), JOINT_COUNT, 1))
    joints[:, : driven.shape[1]] = driven
    origins, turns = body.skeleton.link_poses(Poses(position, rotation, joints, None, None))
    parts = [
        origins[:, index, None] + quaternion.rotate(turns[:, index, None], mesh.vertices)
        for index in map(LINK_INDEX.get, links)
        for shape in body.links[index].collisions
        for mesh in shape.meshes()
    ]
    return np.concatenate(parts, axis=1)


def feet(body, rows):
    return [points(body, rows, f"{side}_ankle", f"{side}_foot") for side in ("left", "right")]


@pytest.mark.parametrize(
    ("action", "shift", "degrees"),
    [
        (actions.walk("slow"), (0, 0, 0.2), 0),
        (actions.walk("fast"), (0, 0, 0.6), 0),
        (actions.turn(75), (0, 0, 0), 75),
        (actions.turn(-120), (0, 0, 0), -120),
        (actions.side_step(0.3), (0.3, 0, 0), 0),
        (actions.side_step(-0.5), (-0.5, 0, 0), 0),
        (actions.step_back(0.4), (0, 0, -0.4), 0),
        (actions.CLIMB_UP, (0, 0.28, 0.3), 0),
        (actions.CLIMB_DOWN, (0, -0.2, 0.4), 0),
        (actions.STOP, (0, 0, 0), 0),
    ],
)
def test_each_skill_goes_as_far_as_its_condition_says(body, action, shift, degrees):
    rows = commands(body, [action], yaw=0.7)
    assert (rows.shape, rows.dtype) == ((16, 75), np.float32)
    assert rows[-1, :3] - rows[0, :3] == pytest.approx(quaternion.rotate(quaternion.about_y(0.7), shift), abs=0.016)
    assert rows[-1, 3:6] == pytest.approx((0, 0.7 + math.radians(degrees), 0), abs=1e-5)


@given(st.lists(ANY_ACTIONS, min_size=1, max_size=8))
def test_any_sequence_stays_within_what_half_physics_can_follow(body, sequence):
    rows = commands(body, sequence)
    steps = np.diff(rows[:, :3], axis=0)
    assert np.abs(steps[::15, ::2]).max() < 1e-5  # A chunk's first frame gets no translation.
    assert np.abs(steps[::15, 1]).max() < 0.02  # The legs set the height, whatever is commanded.
    assert np.linalg.norm(steps, axis=1).max() < 0.11
    rotations = quaternion.from_rotvec(rows[:, 3:].reshape(len(rows), -1, 3))
    turns = quaternion.to_rotvec(quaternion.multiply(quaternion.inverse(rotations[:-1]), rotations[1:]))
    assert np.degrees(np.linalg.norm(turns, axis=-1)).max() < 30


@given(st.lists(LEVEL_ACTIONS, min_size=1, max_size=5))
def test_on_level_ground_a_foot_is_always_down_and_none_goes_through(body, sequence):
    lowest = np.min([foot[..., 1].min(axis=1) for foot in feet(body, commands(body, sequence))], axis=0)
    assert lowest.min() > lowest[0] - 0.006
    assert lowest.max() < lowest[0] + 0.012


@pytest.mark.parametrize("action", [actions.walk("fast"), actions.side_step(0.4), actions.step_back(0.5)])
def test_the_supporting_foot_does_not_slide(body, action):
    both = np.concatenate(feet(body, commands(body, [action] * 4)), axis=1)
    floor = both[0, :, 1].min()
    down = (both[1:, :, 1] < floor + 0.012) & (both[:-1, :, 1] < floor + 0.012)
    slides = np.where(down, np.linalg.norm(np.diff(both[..., ::2], axis=0), axis=-1), np.inf).min(axis=1)
    assert np.quantile(slides, 0.9) < 0.002


def test_walking_alternates_the_feet_and_swings_the_opposite_arm(body):
    rows = commands(body, [actions.walk()] * 4)[8::15]
    left, right = (foot[..., 2].mean(axis=1) for foot in feet(body, rows))
    hands = [points(body, rows, f"{side}_wrist")[..., 2].mean(axis=1) for side in ("left", "right")]
    assert np.sign(left - right).tolist() == [-1, 1, -1, 1]
    assert np.sign(hands[0] - hands[1]).tolist() == [1, -1, 1, -1]


@pytest.mark.parametrize("height", [0.3, 0.5, 0.65])
def test_a_sit_puts_the_pelvis_on_the_seat_and_the_next_action_stands_up(body, height):
    rows = commands(body, [actions.sit(height)] * 3 + [actions.turn(30)])
    pelvis, thighs = (points(body, rows[45:46], *links)[..., 1].min() for links in (["pelvis"], ["left_hip"]))
    floor = feet(body, rows[:1])[0][..., 1].min()
    assert height - 0.05 < pelvis - floor < height
    assert pelvis < thighs
    assert rows[45, 2] < -0.3
    assert rows[-1] == pytest.approx(rows[0], abs=1e-5)


def test_a_reset_forgets_everything(body):
    motion, fresh = ProceduralMotion(body), commands(body, [actions.walk()])
    for step, action in enumerate([actions.walk(), actions.sit()]):
        motion.generate(action, step)
    assert np.array_equal(np.vstack([motion.reset(np.zeros(3), 0.0, 5), motion.generate(actions.walk(), 0)]), fresh)


def test_physics_follows_the_commands(body, tmp_path):
    home = write_home(tmp_path)
    simulator = open_simulator(Assets(load_scene(home.dataset_config, home.scene_id), body), Settings())
    motion = ProceduralMotion(body)
    start = simulator.reset(motion.reset(*load_episodes(home.episodes_dir, home.scene_id)[0].start, 0))
    assert not (start.contacts.depth > 0).any()
    sequence = [actions.walk("fast")] * 3 + [actions.step_back(0.4), actions.side_step(-0.2), actions.turn(90)]
    for step, action in enumerate(sequence):
        rows = motion.generate(action, step)
        realised = simulator.step(rows).poses.root_position
        assert np.abs(realised - commanded_pose(rows, body.pelvis_offset_m)[0]).max() < 0.07
