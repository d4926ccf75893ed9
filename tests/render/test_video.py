import av
import numpy as np
import pytest

from clawback.core.errors import ClawbackError
from clawback.render.video import (
    Stamp,
    VideoInfo,
    Yuv420,
    is_ours,
    last_frame,
    probe,
    read_stamp,
    read_video,
    write_video,
)

STAMP = Stamp(kind="ego", content_digest="a", settings_digest="b")
COLORS = [(255, 0, 0), (0, 255, 0), (20, 40, 250), (255, 255, 255), (0, 0, 0)]


def flat(color):
    return np.full((48, 64, len(color)), color, np.uint8)


def write(path, frames):
    with write_video(path, (64, 48), 30, STAMP) as video:
        for frame in frames:
            video.write(frame)
    return path


@pytest.mark.parametrize("count", [1, 2, 61])
def test_a_video_is_tagged_h264_that_starts_fast_with_every_frame(tmp_path, count):
    path = write(tmp_path / "视频: a.mp4", [flat(COLORS[n % 5]) for n in range(count)])
    assert probe(path) == VideoInfo((64, 48), count, 30) and read_stamp(path) == STAMP
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        codec = stream.codec_context
        assert (codec.name, codec.pix_fmt, stream.frames) == ("h264", "yuv420p", count)
        assert (codec.colorspace, codec.color_primaries, codec.color_trc, codec.color_range) == (1, 1, 13, 1)
        assert [frame.time for frame in container.decode(stream)] == pytest.approx(np.arange(count) / 30)


def test_colours_are_bt709_from_every_kind_of_frame(tmp_path):
    red = flat(COLORS[0])
    bt601 = av.VideoFrame.from_ndarray(red, "rgb24").reformat(format="yuv420p")
    kinds = [red, flat((*COLORS[0], 0)), flat((*COLORS[0], 0))[..., :3], Yuv420()(red).to_ndarray(), Yuv420()(bt601)]
    for frame in read_video(write(tmp_path / "a.mp4", kinds)):
        assert np.allclose(frame.to_ndarray()[[0, 48, 60], 0], [63, 102, 240], atol=2)


@pytest.mark.parametrize("at", [0, 0.3, 0.6, -60, -35, -1])
def test_a_changed_or_cut_video_has_no_stamp(tmp_path, at):
    path = write(tmp_path / "a.mp4", map(flat, COLORS))
    data = bytearray(path.read_bytes())
    at = at if at < 0 else int(at * len(data))
    data[at] ^= 1
    for damaged in (data, data[:at]):
        path.write_bytes(damaged)
        assert read_stamp(path) is None


@pytest.mark.parametrize("b_frames", [True, False])
def test_b_frames_can_be_left_out(tmp_path, b_frames):
    with write_video(tmp_path / "a.mp4", (64, 48), 30, STAMP, b_frames=b_frames) as video:
        for _ in range(12):
            video.write(flat(COLORS[0]))
    kinds = {frame.pict_type for frame in read_video(tmp_path / "a.mp4")}
    assert (av.video.frame.PictureType.B in kinds) == b_frames


def test_a_failure_leaves_the_earlier_video_and_nothing_else(tmp_path):
    path = write(tmp_path / "a.mp4", map(flat, COLORS))
    before = path.read_bytes()
    with pytest.raises(KeyboardInterrupt), write_video(path, (64, 48), 30, STAMP) as video:
        video.write(flat(COLORS[0]))
        raise KeyboardInterrupt
    with pytest.raises(ValueError, match="size"):
        write(path, [flat(COLORS[0])[:20]])
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == before


def test_other_files_are_told_from_ours(tmp_path, humanclaw):
    theirs = humanclaw / "rollouts/flat_ep0_couch/rollout_00/ego.mp4"
    (tmp_path / "text.mp4").write_text("no video")
    assert is_ours(write(tmp_path / "a.mp4", map(flat, COLORS))) and not is_ours(theirs) and not read_stamp(theirs)
    with pytest.raises(ClawbackError, match=r"text\.mp4"):
        probe(tmp_path / "text.mp4")


@pytest.mark.parametrize("count", [1, 2, 251, 263])
def test_the_last_frame_is_found_without_reading_the_rest(tmp_path, count):
    path = write(tmp_path / "a.mp4", [flat((n * 5 % 250,) * 3) for n in range(count)])
    *_, expected = read_video(path)
    assert last_frame(path).pts == expected.pts and np.array_equal(last_frame(path).to_ndarray(), expected.to_ndarray())
