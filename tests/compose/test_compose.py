"""The command, with the real encoder."""

import shutil

import av
import numpy as np
import pytest

from clawback.compose import theme
from clawback.core.errors import ClawbackError, MissingError, UsageError
from clawback.core.store import REASONING_VIDEO
from clawback.jobs.compose import compose_videos
from clawback.render.video import Encoding, probe

FAST = Encoding("ultrafast")


def compose(*arguments, **options):
    (outcome,) = compose_videos(*arguments, encoding=FAST, **options)
    return outcome.unwrap()


def views(path, index):
    with av.open(str(path)) as container:
        frame = next(frame for number, frame in enumerate(container.decode(video=0)) if number == index)
    pixels = frame.to_ndarray(format="rgb24").astype(int)
    return [pixels[box.top : box.bottom, box.left : box.right] for box in (theme.EGO, theme.EXO)]


@pytest.fixture
def theirs(humanclaw, tmp_path):
    """A HumanCLAW folder of 75 frames that may be written to."""
    folder = tmp_path / "flat_ep4_bed" / "rollout_00"
    folder.mkdir(parents=True)
    for file in (humanclaw / "rollouts" / "flat_ep4_bed" / "rollout_00").iterdir():
        shutil.copyfile(file, folder / file.name)
    return folder


@pytest.mark.parametrize("first_moment", [0, 1])
def test_humanclaws_videos_need_no_scene_and_keep_their_colours(theirs, flat_videos, first_moment):
    green, red = (20, 200, 40), (220, 30, 30)
    flat_videos(theirs, [red if moment == 31 else green for moment in range(first_moment, 76)])
    video = compose(theirs)
    assert (video.path, video.views_from) == (theirs / REASONING_VIDEO, theirs)
    assert (probe(video.path).size, probe(video.path).frame_count) == ((1280, 720), 76 + 150)
    for index, colour in ((30, green), (31, red), (32, green)):
        for view in views(video.path, index):
            assert view.mean(axis=(0, 1)) == pytest.approx(colour, abs=5)


def test_videos_of_another_length_are_named_and_not_used(theirs, flat_videos):
    flat_videos(theirs, [0] * 70)
    with pytest.raises(MissingError, match=r"ego.mp4 has 70 frames, but the rollout has 75.*--scene-dataset-config"):
        compose(theirs)
    assert not (theirs / REASONING_VIDEO).exists()


def test_humanclaws_own_reasoning_video_is_never_replaced(theirs, flat_videos):
    flat_videos(theirs, [0] * 76)
    (theirs / REASONING_VIDEO).write_bytes(b"theirs")
    with pytest.raises(ClawbackError, match="never replaced"):
        compose(theirs, force=True)
    assert (theirs / REASONING_VIDEO).read_bytes() == b"theirs"


def test_rendering_straight_in_matches_composing_from_videos(recorded, copied, tmp_path):
    from_videos = compose(recorded.path, tmp_path / "a.mp4")
    (copied / "exo.mp4").write_bytes((recorded.folder / "exo.mp4").read_bytes()[:-500])
    straight = compose(copied, tmp_path / "b.mp4")
    assert from_videos.views_from == recorded.folder and straight.views_from is None
    assert "exo.mp4" in straight.passed_over[0]
    for one, other in zip(views(from_videos.path, 20), views(straight.path, 20), strict=True):
        assert one.std() > 10 and np.abs(one - other).mean() < 5
    assert np.abs(views(straight.path, 0)[0] - recorded.image(0)).mean() < 6


@pytest.fixture
def copied(recorded, tmp_path):
    return shutil.copytree(recorded.folder, tmp_path / "copy")


def test_only_an_intact_video_of_the_same_settings_is_skipped(humanclaw, fixture_assets, tmp_path):
    def again(**options):
        return compose(humanclaw / "rollouts" / "flat_ep3_toilet", tmp_path, assets=fixture_assets, **options)

    path = again().path
    assert path == tmp_path / "rollout_00" / REASONING_VIDEO and probe(path).frame_count == 60 + 90
    assert again().up_to_date
    path.write_bytes(path.read_bytes()[:-2000])
    assert not again().up_to_date
    assert not again(hold_s=2.1).up_to_date


@pytest.mark.parametrize("b_frames", [False, True])
def test_b_frames_are_used_only_on_request(recorded, tmp_path, b_frames):
    (outcome,) = compose_videos(recorded.path, tmp_path, b_frames=b_frames)
    with av.open(str(outcome.unwrap().path)) as container:
        assert container.streams.video[0].codec_context.has_b_frames == b_frames


def test_render_batch_then_compose_video_batch(cli, humanclaw, asset_flags, tmp_path):
    rollouts, rendered = humanclaw / "rollouts" / "flat_ep3_toilet", tmp_path / "rendered"
    assert cli("render-batch", "--input-root", rollouts, "--output-root", rendered, *asset_flags).returncode == 0
    for source, output in ((rendered, tmp_path / "composed"), (rollouts, rendered)):
        options = "--max-parallel", 1, "--threads", 2, "--preset", "ultrafast", "--crf", 25
        result = cli("compose-video-batch", "--input-root", source, "--output-root", output, *options)
        assert result.stdout.strip() == str(output / "rollout_00" / REASONING_VIDEO), result.stderr
        assert result.returncode == 0


def test_bad_outputs_are_refused(humanclaw, tmp_path):
    with pytest.raises(UsageError, match="one file, but 10 rollouts"):
        compose_videos(humanclaw / "rollouts", tmp_path / "all.mp4")
    with pytest.raises(UsageError, match="a view's video"):
        compose_videos(humanclaw / "rollouts" / "flat_ep0_couch", tmp_path / "ego.mp4")
