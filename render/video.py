"""H.264 videos that say what they were made from, and notice when their bytes change."""

import contextlib
import hashlib
import math
import os
import struct
import sys
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import IO

import av
from av.video.reformatter import VideoReformatter
from pydantic import ValidationError

from clawback.core.arrays import Pixels
from clawback.core.cores import own_cores
from clawback.core.errors import ClawbackError, UsageError
from clawback.core.files import atomic_path, suggest
from clawback.core.record import Record

PRESETS = ("ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow", "slower", "veryslow", "placebo")

_BT709, _SRGB_TRANSFER, _LIMITED_RANGE = 1, 13, 1
_BACKLOG_BYTES, _BACKLOG_FRAMES = 24 << 20, (2, 24)
_COMMENT = "Made by Clawback"
# A stamp is the file's last box, of the type that players skip: its JSON, then the JSON's length, this mark, and the
# SHA-256 of all that comes before the digest.
_MARK = b"clawback"
_TRAILER = struct.Struct(">I8s32s")
_MAX_STAMP_BYTES = 1 << 16


@dataclass(frozen=True)
class Encoding:
    preset: str = "veryfast"
    crf: int = 20

    def __post_init__(self) -> None:
        if self.preset not in PRESETS:
            raise UsageError(f"{self.preset!r} is not an x264 preset. {suggest(self.preset, PRESETS)}")
        if not 0 <= self.crf <= 51:
            raise UsageError(f"--crf is {self.crf}. Give a number from 0 (lossless) to 51.")


class Stamp(Record):
    kind: str  # "ego", "exo", "top" or "reasoning".
    content_digest: str  # Of the recording; for ego, exo and top, its `drawn_digest`.
    settings_digest: str  # Of all else that shapes the video.
    whole: bool = True  # False for a range of steps.


@dataclass(frozen=True)
class VideoInfo:
    size: tuple[int, int]
    frame_count: int
    fps: float


class Yuv420:
    """Turns RGB, RGBA or frames of any colour space into what we encode: limited-range BT.709 yuv420p."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()

    def __call__(self, image: Pixels | av.VideoFrame, size: tuple[int, int] | None = None) -> av.VideoFrame:
        if isinstance(image, av.VideoFrame):
            frame = image
        else:
            wrap = av.VideoFrame.from_numpy_buffer if image.flags.c_contiguous else av.VideoFrame.from_ndarray
            frame = wrap(image, "rgba" if image.shape[2] == 4 else "rgb24")
        width, height = size or (frame.width, frame.height)
        return self._reformatter.reformat(
            frame, width, height, "yuv420p", dst_colorspace=_BT709, dst_color_range=_LIMITED_RANGE, threads=1
        )


class VideoWriter:
    """Encodes on a thread of its own. Get one from `write_video`."""

    def __init__(self, stream: av.VideoStream, container: av.container.OutputContainer) -> None:
        self.frame_count = 0
        self._stream, self._container, self._size = stream, container, _size(stream)
        least, most = _BACKLOG_FRAMES
        self._backlog = min(max(_BACKLOG_BYTES // (4 * math.prod(self._size)), least), most)
        self._to_yuv = Yuv420()
        self._thread = ThreadPoolExecutor(1, "encoder", _give_way)
        self._pending: deque[Future[None]] = deque()

    def write(self, image: Pixels | av.VideoFrame) -> None:
        """Add a frame, which the caller must not change afterwards.

        It is (height, width, 3 or 4) RGB; or BT.709 yuv420p, as a frame or as a (height * 3 / 2, width) array.
        """
        self._pending.append(self._thread.submit(self._encode, image, self.frame_count))
        self.frame_count += 1
        if len(self._pending) > self._backlog:
            self._pending.popleft().result()

    def _encode(self, image: Pixels | av.VideoFrame, index: int) -> None:
        if isinstance(image, av.VideoFrame):
            frame = image if image.format.name == "yuv420p" else self._to_yuv(image)
        else:
            frame = av.VideoFrame.from_numpy_buffer(image, "yuv420p") if image.ndim == 2 else self._to_yuv(image)
        if (frame.width, frame.height) != self._size:
            raise ValueError(f"frame {index} is {frame.width}x{frame.height}, which is not the video's size")
        frame.pts, frame.time_base = index, self._stream.codec_context.time_base
        frame.pict_type = av.video.frame.PictureType.NONE
        self._container.mux(self._stream.encode(frame))

    def _finish(self) -> None:
        while self._pending:
            self._pending.popleft().result()
        self._container.mux(self._stream.encode(None))


def _size(stream: av.VideoStream) -> tuple[int, int]:
    return stream.codec_context.width, stream.codec_context.height


def _give_way() -> None:
    """At a lower priority, encoding fills the gaps that drawing leaves. Only on Linux does each thread have its own."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.nice(10)


@contextlib.contextmanager
def write_video(
    path: Path,
    size: tuple[int, int],
    fps: float,
    stamp: Stamp,
    encoding: Encoding = Encoding(),
    threads: int | None = None,
    b_frames: bool = True,
) -> Iterator[VideoWriter]:
    """A writer whose video replaces `path` only if the block succeeds. `size` is an even width and height.

    Without `b_frames` the preset encodes sooner, into a larger file.
    """
    try:
        with atomic_path(path) as temporary:
            with av.open(str(temporary.absolute()), "w", "mp4", {"movflags": "+faststart"}) as container:
                container.metadata["comment"] = _COMMENT
                options = {"preset": encoding.preset, "crf": str(encoding.crf)} | ({} if b_frames else {"bf": "0"})
                writer = VideoWriter(_add_stream(container, size, fps, options, threads or own_cores()), container)
                try:
                    yield writer
                    writer._finish()
                finally:
                    writer._thread.shutdown(cancel_futures=True)
            _append_stamp(temporary, stamp)
    except (av.FFmpegError, OSError) as error:
        cause = error.strerror or error
        raise ClawbackError(f"Cannot write {path}: {cause}. Check its folder and the free space.") from None


def _add_stream(
    container: av.container.OutputContainer, size: tuple[int, int], fps: float, options: dict[str, str], threads: int
) -> av.VideoStream:
    rate = Fraction(fps).limit_denominator(1001)
    stream = container.add_stream("libx264", rate, options)
    codec = stream.codec_context
    codec.width, codec.height, codec.pix_fmt, codec.time_base = *size, "yuv420p", 1 / rate
    codec.colorspace, codec.color_primaries, codec.color_trc = _BT709, _BT709, _SRGB_TRANSFER
    codec.color_range = _LIMITED_RANGE
    codec.thread_type, codec.thread_count = "FRAME", min(threads, 8)
    return stream


def _append_stamp(path: Path, stamp: Stamp) -> None:
    text = stamp.model_dump_json().encode()
    with path.open("a+b") as file:
        file.write(struct.pack(">I4s", 8 + len(text) + _TRAILER.size, b"free") + text)
        file.write(struct.pack(">I8s", len(text), _MARK))
        file.write(_sha256(file, file.tell()))


def _sha256(file: IO[bytes], length: int) -> bytes:
    file.seek(0)
    running = hashlib.sha256()
    for start in range(0, length, 1 << 20):
        running.update(file.read(min(1 << 20, length - start)))
    return running.digest()


def read_stamp(path: Path) -> Stamp | None:
    """None if the video is absent, is not ours, or has changed since it was written."""
    try:
        with path.open("rb") as file:
            trailer = file.seek(-_TRAILER.size, os.SEEK_END)
            length, mark, sha256 = _TRAILER.unpack(file.read())
            if mark != _MARK or length > _MAX_STAMP_BYTES:
                return None
            file.seek(trailer - length)
            stamp = Stamp.model_validate_json(file.read(length))
            return stamp if _sha256(file, trailer + _TRAILER.size - len(sha256)) == sha256 else None
    except (OSError, ValidationError):
        return None


def is_ours(path: Path) -> bool:
    """Whether Clawback wrote this video, even if it has since been cut short."""
    try:
        with _open(path) as (container, _):
            return container.metadata.get("comment") == _COMMENT
    except ClawbackError:
        return False


def probe(path: Path) -> VideoInfo:
    """The frame count is of the frames that the file really holds."""
    with _open(path) as (container, stream):
        count = sum(packet.size > 0 and not packet.is_discard for packet in container.demux(stream))
        return VideoInfo(_size(stream), count, float(stream.average_rate or 0))


def read_video(path: Path) -> Generator[av.VideoFrame, None, None]:
    """Frames in their own format. HumanCLAW's are untagged BT.601, which `Yuv420` converts."""
    with _open(path) as (container, stream):
        stream.codec_context.thread_count = 1
        yield from container.decode(stream)


def last_frame(path: Path) -> av.VideoFrame | None:
    """Decodes from the last key frame on."""
    with _open(path) as (container, stream):
        stream.codec_context.thread_count = 1
        container.seek(stream.duration or 0, stream=stream)
        return next(iter(deque(container.decode(stream), maxlen=1)), None)


@contextlib.contextmanager
def _open(path: Path) -> Iterator[tuple[av.container.InputContainer, av.VideoStream]]:
    try:
        with av.open(str(path.absolute()), format="mp4") as container:
            if not container.streams.video:
                raise ClawbackError(f"{path} holds no video. Render it again.")
            yield container, container.streams.video[0]
    except (av.FFmpegError, OSError) as error:
        raise ClawbackError(f"Cannot read the video {path}: {error.strerror or error}. Render it again.") from None
