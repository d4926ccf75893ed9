"""Pictures as yuv420p planes, so that a video's frames are assembled without leaving its colour space."""

from typing import NamedTuple, Self

import av
import numpy as np

from clawback.compose.text import Box
from clawback.core.arrays import Pixels


class Planes(NamedTuple):
    """Views of luma and of the two half-size chroma planes. Positions and sizes are even, in luma pixels."""

    y: Pixels
    u: Pixels
    v: Pixels

    @classmethod
    def of_frame(cls, frame: av.VideoFrame) -> Self:
        return cls(
            *(
                np.asarray(plane, np.uint8).reshape(plane.height, plane.line_size)[:, : plane.width]
                for plane in frame.planes
            )
        )

    @classmethod
    def of_array(cls, packed: Pixels) -> Self:
        """From the (height * 3 / 2, width) array that the encoder takes."""
        height, width = len(packed) * 2 // 3, packed.shape[1]
        u, v = packed[height:].reshape(2, height // 2, width // 2)
        return cls(packed[:height], u, v)

    def crop(self, box: Box) -> "Planes":
        full = slice(box.top, box.bottom), slice(box.left, box.right)
        half = slice(box.top // 2, box.bottom // 2), slice(box.left // 2, box.right // 2)
        return Planes(self.y[full], self.u[half], self.v[half])

    def fill_from(self, other: "Planes") -> None:
        for mine, theirs in zip(self, other, strict=True):
            mine[...] = theirs

    def draw_white(self, coverage: Pixels, left: int, top: int) -> None:
        """Blend towards white. The position may be odd; `coverage` must lie inside and have even sides."""
        half = coverage[::2, ::2]
        layers = (self.y, coverage, 1, 230), (self.u, half, 2, 128), (self.v, half, 2, 128)
        for plane, alpha, scale, level in layers:
            patch = plane[top // scale :, left // scale :][: len(alpha), : alpha.shape[1]]
            patch[...] = patch + (level - patch.astype(np.int32)) * alpha // 255
