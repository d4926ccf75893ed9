"""The ego view, against what Habitat drew."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from clawback.core.scene.assets import find_assets
from clawback.render import world
from clawback.render.cameras import Lens, ego_cameras
from clawback.render.ego import EgoCamera
from clawback.render.frames import ViewOptions, render_frames
from clawback.render.video import read_video
from clawback.render.viewport import Viewport


@pytest.fixture
def episode(imported, fixture_assets):
    def get(name):
        recording = imported(name)
        header = recording.header
        assets = find_assets(header.assets, header.episode.scene_id, recording.folder, fixture_assets)
        return recording, assets, closing(EgoCamera(assets, [goal.other for goal in header.world.goals], (448, 448)))

    return get


def assert_alike(ours, theirs):
    """Close in colour and brightness, and closer than either is to the other moved by a few pixels."""
    ours, theirs = (np.asarray(image, np.float32)[..., :3] for image in (ours, theirs))
    error = np.abs(ours - theirs).mean()
    assert error < 14 and 0.85 < ours.mean() / theirs.mean() < 1.15
    assert all(error < np.abs(np.roll(ours, shift, axis) - theirs).mean() for shift in (-16, 16) for axis in (0, 1))


@pytest.mark.parametrize("name", ["flat_ep0_couch", "flat_ep1_tv", "flat_ep5_chair", "house_ep0_tv"])
def test_images_and_cameras_line_up_with_habitat(episode, humanclaw, name):
    recording, assets, opened = episode(name)
    cameras = np.load(humanclaw / "truth" / name / "truth.npz")["ego_camera_to_world"]
    with opened as camera:
        for path in sorted((humanclaw / "truth" / name).glob("ego_step*.png")):
            step = int(path.stem[-3:])
            pose = recording.pose_before(int(recording.step_starts[step]))
            assert np.abs(ego_cameras(*assets.body.skeleton.link_poses(pose))[0] - cameras[step]).max() < 0.03
            assert_alike(camera.observe(pose).image, Image.open(path))


@pytest.mark.parametrize("name", ["flat_ep0_couch", "flat_ep1_tv", "flat_ep5_chair", "flat_ep8_bed", "house_ep0_tv"])
def test_target_pixels_are_habitats(imported, humanclaw, name):
    truth, ours = np.load(humanclaw / "truth" / name / "truth.npz")["target_pixels"], imported(name).target_pixels
    assert truth.max() >= 100 and ((ours >= 100) == (truth >= 100)).all()
    assert (np.abs(ours - truth) <= 0.06 * truth)[truth >= 100].all()


@pytest.mark.parametrize("name", ["flat_ep1_tv", "house_ep0_tv"])
def test_from_habitats_own_camera_the_counts_agree_to_a_few_pixels(episode, humanclaw, name):
    recording, assets, _ = episode(name)
    truth, lens = np.load(humanclaw / "truth" / name / "truth.npz"), Lens((448, 448))
    loaded, misses = world.open_world(assets, simplified=False), []
    with closing(Viewport(loaded, lens, [goal.other for goal in recording.header.world.goals])) as viewport:
        for step in np.flatnonzero(truth["target_pixels"])[::4]:
            moving = loaded.motion(recording.pose_before(int(recording.step_starts[step]))).world_from_moving[0]
            pixels = viewport.draw(moving, lens.clip_from_world(truth["ego_camera_to_world"][step].astype(float)))
            misses.append(abs((pixels[..., 3] > 127).sum() - truth["target_pixels"][step]))
    assert np.percentile(misses, 75) <= 3  # The body, which Habitat draws a substep late, may cover a near goal.


def test_counting_alone_agrees_with_observing_whatever_came_before(episode):
    recording, _, opened = episode("house_ep0_tv")
    poses = [recording.pose_before(frame) for frame in (1500, 1200, 900, 0)]
    with opened as camera:
        views = [camera.observe(pose) for pose in poses]
        assert [camera.target_pixels(pose) for pose in poses] == [view.target_pixels for view in views]
        assert (camera.observe(poses[1]).image == views[1].image).all()
    assert any(view.target_pixels for view in views)


def test_objects_with_nan_poses_are_absent(episode):
    recording, assets, _ = episode("flat_ep0_couch")
    pose = recording.reset_pose
    with closing(EgoCamera(assets, assets.scene.dynamic, (128, 96))) as camera:
        gone = camera.observe(replace(pose, object_position=pose.object_position * np.nan))
        far = camera.observe(replace(pose, object_position=pose.object_position + 500))
        assert camera.target_pixels(pose) > 100
    assert gone.target_pixels == 0 and gone.image.shape == (96, 128, 3) and (gone.image == far.image).all()


def test_a_scene_is_loaded_once_and_evicted_models_come_back(episode, monkeypatch):
    recording, assets, opened = episode("flat_ep1_tv")
    loaded = world.open_world(assets, simplified=False)
    assert world.open_world(episode("flat_ep0_couch")[1], simplified=False) is loaded
    poses = [recording.pose_before(frame) for frame in range(0, recording.frame_count, 90)]
    with opened as camera:
        before = [camera.observe(pose).image for pose in poses]
        all_bytes = loaded.resident_bytes
        loaded.release()
        monkeypatch.setattr(world, "MAX_RESIDENT_BYTES", 0)
        monkeypatch.setattr(world, "_SPARE_VIEWS", 0)
        assert all((camera.observe(pose).image == image).all() for pose, image in zip(poses, before, strict=True))
    assert loaded.resident_bytes < all_bytes


@pytest.mark.parametrize("name", ["flat_ep0_couch", "flat_ep1_tv"])
def test_video_frames_line_up_with_habitats_videos(episode, humanclaw, name):
    recording, assets, _ = episode(name)
    theirs = [list(read_video(humanclaw / "rollouts" / name / "rollout_00" / f"{view}.mp4")) for view in ("ego", "exo")]
    assert len(theirs[0]) == recording.frame_count + 1
    for frame in (0, 70, 140):
        (views,) = render_frames(recording, assets, ViewOptions(exo_camera="paper"), frames=range(frame, frame + 1))
        for ours, video in zip(views, theirs, strict=True):
            assert_alike(ours, video[frame].to_ndarray(format="rgb24"))
