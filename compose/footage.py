"""Ego and exo videos that already exist, and whether they show a given recording."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import av

from clawback.core.errors import ClawbackError
from clawback.core.files import digest, sha256_file
from clawback.core.store import EGO_VIDEO, EXO_VIDEO, Recording
from clawback.render.frames import drawn_digest
from clawback.render.video import is_ours, probe, read_stamp, read_video

VIEW_FILES = {"ego": EGO_VIDEO, "exo": EXO_VIDEO}


@dataclass(frozen=True)
class Clip:
    path: Path
    first_moment: int  # 0 if it opens with the reset, and 1 if it does not.

    def frames(self) -> Generator[av.VideoFrame, None, None]:
        """One for every moment. Without the reset, the first frame stands in for it."""
        with contextlib.closing(read_video(self.path)) as frames:
            for first in itertools.islice(frames, 1):
                yield from itertools.repeat(first, 1 + self.first_moment)
            yield from frames


@dataclass(frozen=True)
class Footage:
    ego: Clip
    exo: Clip

    def digest(self) -> str:
        return digest(sha256_file(self.ego.path), sha256_file(self.exo.path))

    def views(self) -> Iterator[tuple[av.VideoFrame, av.VideoFrame]]:
        return zip(self.ego.frames(), self.exo.frames(), strict=False)


def find_footage(recording: Recording, folders: Iterable[Path]) -> tuple[Footage | None, list[str]]:
    """The first folder's pair of videos that can be used, and what is wrong with those before it."""
    problems, drawn = list[str](), functools.cache(lambda: drawn_digest(recording))
    for folder in dict.fromkeys(folders):
        if any((folder / name).exists() for name in VIEW_FILES.values()):
            try:
                clips = (_clip(recording, drawn, folder / name, kind) for kind, name in VIEW_FILES.items())
                return Footage(*clips), problems
            except ClawbackError as error:
                problems.append(str(error))
    return None, problems


def _clip(recording: Recording, drawn: Callable[[], str], path: Path, kind: str) -> Clip:
    """Ours say which recording they show. HumanCLAW's do not, so only their length can be checked."""
    if stamp := read_stamp(path):
        if (stamp.kind, stamp.content_digest, stamp.whole) != (kind, drawn(), True):
            raise ClawbackError(f"{path} shows another recording, or only part of this one.")
    elif not path.exists():
        raise ClawbackError(f"{path} is missing.")
    elif is_ours(path) or recording.header.origin != "import":
        raise ClawbackError(f"{path} is not as Clawback rendered it.")
    count, expected = probe(path).frame_count, recording.frame_count
    if not count or count not in (expected, expected + 1):
        raise ClawbackError(f"{path} has {count} frames, but the rollout has {expected}.")
    return Clip(path, expected + 1 - count)
