"""Culling, levels of detail and the exo camera, on whole rollouts."""

from contextlib import closing

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from small_scenes import FLOOR, box, small_scene

from clawback.core import quaternion
from clawback.core.scene.assets import Assets, find_assets
from clawback.core.scene.skeleton import JOINT_COUNT
from clawback.core.state import Poses
from clawback.render.cameras import UP, Lens, look_along, paper_exo_cameras
from clawback.render.follow import Track, follow_cameras
from clawback.render.frames import render_frames
from clawback.render.viewport import Viewport
from clawback.render.world import BODY, World, open_world

SMALL = Lens((100, 76))  # Not a whole number of tiles.


def load(imported, options, name):
    recording = imported(name)
    header = recording.header
    return recording, find_assets(header.assets, header.episode.scene_id, recording.folder, options)


@pytest.fixture(scope="module")
def house(imported, fixture_assets):
    return load(imported, fixture_assets, "house_ep0_tv")


@pytest.mark.parametrize("start", [130, 760, 1390])
def test_video_frames_have_no_holes_or_pops_against_full_detail(house, start):
    *_, fast = render_frames(*house, frames=range(start - 3, start + 1))
    (exact,) = render_frames(*house, frames=range(start, start + 1), exact=True)
    for ours, theirs in zip(fast, exact, strict=True):
        error = np.abs(ours[..., :3].astype(int) - theirs[..., :3]).max(axis=2)
        assert error.mean() < 2 and (error > 32).mean() < 0.004
        assert not ndimage.binary_erosion(error > 32, np.ones((3, 3))).any()


@given(
    eye=st.tuples(st.floats(0.3, 19), st.floats(0.2, 2.6), st.floats(0.3, 14)),
    rotvec=st.tuples(st.floats(-1, 1), st.floats(-3, 3), st.floats(-1, 1)),
)
def test_culling_loses_nothing_from_anywhere_after_a_jump(house, eye, rotvec):
    world = open_world(house[1], simplified=True)
    moving = world.motion(house[0].reset_pose).world_from_moving[0]
    clip = SMALL.clip_from_world(quaternion.to_transform(eye, quaternion.from_rotvec(rotvec)))
    with closing(Viewport(world, SMALL)) as culled, closing(Viewport(world, SMALL, culling="none")) as whole:
        culled.draw(moving, SMALL.clip_from_world(look_along(np.array([[2.0, 1, 2]]), np.array([-1.0, 0, 0]), UP))[0])
        differ = (culled.draw(moving, clip) != whole.draw(moving, clip)).any(axis=2)
    assert differ.sum() <= 4  # Where two surfaces tie in depth, the order of drawing decides.


def visible_shares(world, poses, cameras):
    """Of the body's pixels, how many the scene leaves visible; and how many there are."""
    motion, shares, counts = world.motion(poses), [], []
    with closing(Viewport(world, SMALL, [BODY])) as viewport, closing(Viewport(world, SMALL, [BODY])) as alone:
        alone._corners[..., : world.first_moving] = np.nan
        for moving, clip in zip(motion.world_from_moving, SMALL.clip_from_world(cameras), strict=True):
            counts.append((viewport.draw(moving, clip)[..., 3] > 127).sum())
            shares.append(counts[-1] / max((alone.draw(moving, clip)[..., 3] > 127).sum(), 1))
    return np.array(shares), np.array(counts)


def follow(world, poses):
    return follow_cameras(Track.of(world.body.skeleton, poses), world, world.motion(poses[[0, -1]]), SMALL)


def assert_smooth(cameras):
    assert np.linalg.norm(np.diff(cameras[:, :3, 3], 2, axis=0), axis=1).max() < 0.015  # 13 m/s^2.
    assert np.linalg.norm(np.diff(cameras[:, :3, 2], axis=0), axis=1).max() < np.radians(4)


@pytest.mark.parametrize(
    "name", ["flat_ep0_couch", "flat_ep2_potted_plant", "flat_ep5_chair", "flat_ep8_bed", "house_ep0_tv"]
)
def test_the_exo_camera_keeps_the_body_in_view_and_moves_smoothly(imported, fixture_assets, name):
    recording, assets = load(imported, fixture_assets, name)
    world, poses = open_world(assets, simplified=True), recording.poses()
    cameras, every = follow(world, poses), slice(None, None, max(len(poses) // 60, 3))
    shares, counts = visible_shares(world, poses[every], cameras[every])
    assert shares.min() > 0.45 and np.median(shares) > 0.95 and counts.min() > 60
    assert_smooth(cameras)


def test_the_papers_camera_loses_the_sit(imported, fixture_assets):
    recording, assets = load(imported, fixture_assets, "flat_ep0_couch")
    last = recording.pose_before(recording.frame_count)
    cameras = paper_exo_cameras(last.root_position, last.root_rotation)
    assert visible_shares(open_world(assets, simplified=True), last, cameras)[1] == [0]


def walk(frames=200):
    """Along +Z from z = -4 to z = 4."""
    position = np.linspace([0, 0.9, -4], [0, 0.9, 4], frames)
    still = np.tile(quaternion.IDENTITY, (frames, JOINT_COUNT + 1, 1))
    return Poses(position, still[:, 0], still[:, 1:], np.zeros((frames, 0, 3)), np.zeros((frames, 0, 4)))


def test_in_the_open_the_exo_camera_is_the_papers(tmp_path, own_body):
    poses = walk()
    cameras = follow(World(Assets(small_scene(tmp_path), own_body), simplified=True), poses)
    assert np.allclose(cameras[20:-20, :, 3], paper_exo_cameras(poses.root_position, poses.root_rotation)[20:-20, :, 3])


def test_the_exo_camera_follows_through_a_low_narrow_passage(tmp_path, own_body):
    passage = [box((-9, 0, -1), (-0.4, 3, 1)), box((0.4, 0, -1), (9, 3, 1)), box((-1, 2, -1), (1, 3, 1))]
    world, poses = World(Assets(small_scene(tmp_path, stage=[FLOOR, *passage]), own_body), simplified=True), walk()
    cameras = follow(world, poses)
    assert visible_shares(world, poses[::4], cameras[::4])[0].min() > 0.7
    assert_smooth(cameras)


def test_thin_layers_do_not_sink_into_each_other_at_any_distance(tmp_path, own_body):
    """A rug on the floor, and a picture on a rounded board: lifted by less than a pixel, yet all of each shows."""
    rug, picture = box((-1, 0, -1), (1, 0.006, 1)), box((-0.4, 0.001, -0.4), (0.4, 0.021, 0.4))
    board = box((-0.6, -0.02, -0.6), (0.6, 0.02, 0.6))
    board = trimesh.convex.convex_hull(np.vstack([board.vertices, board.vertices * (1.02, 0.5, 1.02)]))
    picture.visual.vertex_colors = 255, 0, 0, 255
    objects = [
        ("rug", [rug.subdivide().subdivide()], {"translation": [-1, 0, 0]}, {}),
        ("picture", [board.subdivide().subdivide(), picture], {"translation": [1, 0.1, 0]}, {}),
    ]
    assets, lens = Assets(small_scene(tmp_path, objects=objects), own_body), Lens((256, 256))
    worlds = World(assets, simplified=True), World(assets, simplified=False)
    no_body = np.full_like(worlds[0].world_from_local[worlds[0].first_moving :], np.nan)
    with closing(Viewport(worlds[0], lens, [1])) as fast, closing(Viewport(worlds[1], lens, [1])) as exact:
        for eye in np.geomspace([0.1, 1.5, 1], [1, 12, 8], 10)[:, None]:
            ours, theirs = (
                each.draw(no_body, lens.clip_from_world(look_along(eye, -eye, UP))[0]) for each in (fast, exact)
            )
            assert not ndimage.binary_erosion(
                (np.abs(ours.astype(int) - theirs) > 64).any(axis=2), np.ones((3, 3))
            ).any()
