"""The arrays of a motion NPZ, under the names that people give them."""

from pathlib import Path

import numpy as np

from clawback.core.arrays import Floats
from clawback.core.errors import ClawbackError
from clawback.core.files import read_npz
from clawback.replay.mtc.motion import check_values, checked_fps

_FPS_NAMES = ("fps", "mocap_framerate", "mocap_frame_rate", "frame_rate", "framerate")


class MotionArrays:
    """Reads only what is asked for: AMASS files keep pickled extras beside their poses."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def rows(self, *names: str) -> Floats | None:
        """The first of `names` that is there, with a row for each frame."""
        arrays = read_npz(self.path, names=names)
        for name in filter(arrays.__contains__, names):
            values, origin = arrays[name], f"{self.path}, {name}"
            if values.dtype.kind not in "fiu" or values.ndim < 2:
                raise ClawbackError(f"{origin} holds {values.dtype} {values.shape}. Save a row of numbers a frame.")
            rows = values.reshape(len(values), values[:1].size).astype(np.float64)
            check_values(origin, rows)
            return rows
        return None

    def joined(self, *parts: Floats) -> Floats:
        if len({len(part) for part in parts}) > 1:
            lengths = ", ".join(str(len(part)) for part in parts)
            raise ClawbackError(f"{self.path} holds arrays of {lengths} frames. Save them equally long.")
        return np.concatenate(parts, axis=1)

    def words(self, *names: str) -> tuple[str, ...] | None:
        arrays = read_npz(self.path, names=names).values()
        return next((tuple(map(str, values.ravel())) for values in arrays if values.dtype.kind == "U"), None)

    def fps(self) -> float | None:
        for name, values in read_npz(self.path, names=_FPS_NAMES).items():
            if values.dtype.kind not in "fiu" or values.size != 1:
                raise ClawbackError(f"{self.path}, {name} holds {values.dtype} {values.shape}. Save it as one number.")
            return checked_fps(self.path, float(values.item()))
        return None
