"""The storey from above, with x to the right and z down: its geometry, and a drawing of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image, ImageDraw

from clawback.compose import theme
from clawback.compose.story import Story
from clawback.compose.text import Box, Colour, write
from clawback.core.arrays import Floats

_BORDER_M = 1.2
_LEAST_SPAN_M = 6.0
_FARTHEST_GOAL_M = 40.0  # Scenes park unused objects far outside the house.
_OVERSAMPLING = 3


@dataclass(frozen=True)
class MapWindow:
    """The part of the floor that holds the path and the goals."""

    corner_m: Floats
    span_m: float  # Across.
    aspect: float  # Height over width.

    @classmethod
    def around(cls, story: Story, aspect: float = 1.0) -> Self:
        goals = story.goals_m.reshape(-1, 2)
        near = goals[np.linalg.norm(goals - story.path_m[0], axis=1) < _FARTHEST_GOAL_M]
        points = np.concatenate([story.path_m, near])
        low, high = points.min(axis=0), points.max(axis=0)
        shape = np.array([1.0, aspect])
        span = max(float(((high - low + 2 * _BORDER_M) / shape).max()), _LEAST_SPAN_M)
        return cls((low + high - span * shape) / 2, span, aspect)

    def to_px(self, points_m: Floats, width_px: int) -> Floats:
        return (points_m - self.corner_m) * (width_px / self.span_m)

    def visible(self, shapes_m: Floats) -> Floats:
        """Those of the (N, corners, 2) shapes whose bounds reach into the window."""
        far_m = self.corner_m + np.array([1.0, self.aspect]) * self.span_m
        inside = (shapes_m.max(axis=1) >= self.corner_m) & (shapes_m.min(axis=1) <= far_m)
        return shapes_m[np.flatnonzero(inside.all(axis=1))]

    @property
    def scale_bar_m(self) -> int:
        return next((metres for metres in (50, 20, 10, 5, 2) if metres <= self.span_m / 4), 1)


def draw_maps(story: Story, window: MapWindow, width_px: int) -> tuple[Image.Image, Image.Image]:
    """The map with the whole path faint, and again with it bright."""
    side = width_px * _OVERSAMPLING
    floor = Image.new("RGB", (side, round(width_px * window.aspect) * _OVERSAMPLING), theme.SURFACE)
    pen = ImageDraw.Draw(floor)

    def px(points_m: Floats) -> list[float]:
        points: list[float] = window.to_px(points_m, side).clip(-100 * side, 100 * side).ravel().tolist()
        return points

    def each_px(shapes_m: Floats) -> Iterator[list[float]]:
        flat, size = px(window.visible(shapes_m)), 2 * shapes_m.shape[1]
        return (flat[start : start + size] for start in range(0, len(flat), size))

    if story.plan:
        for footprint in each_px(story.plan.footprints):
            pen.polygon(footprint, fill=theme.RAISED)
        for wall in each_px(story.plan.walls):
            pen.line(wall, fill=theme.MUTED, width=4)
    for goal in window.visible(story.goals_m):
        pen.polygon(px(goal), fill=(38, 104, 80), outline=theme.GREEN, width=4)
        _dot(pen, px(goal.mean(axis=0)), 8, theme.GREEN)

    def with_path(colour: Colour, width: int) -> Image.Image:
        image = floor.copy()
        pen = ImageDraw.Draw(image)
        pen.line(px(story.path_m), fill=colour, width=width, joint="curve")
        _dot(pen, px(story.path_m[0]), 10, theme.BLUE)
        _dot(pen, px(story.path_m[0]), 5, theme.SURFACE)
        for mark in story.marks:
            if mark.point_m is not None:
                _dot(pen, px(mark.point_m), 8, theme.LANE_COLOURS[mark.lane])
        return _with_scale_bar(image.reduce(_OVERSAMPLING), window)

    return with_path((62, 92, 130), 4), with_path(theme.BLUE, 7)


def draw_walker(heading_rad: float, side_px: int) -> Image.Image:
    """An arrowhead's coverage. The heading is the angle from the map's right towards its bottom."""
    side = side_px * _OVERSAMPLING
    image = Image.new("L", (side, side))
    corners = np.array([0.44, -0.3 + 0.3j, -0.14, -0.3 - 0.3j]) * np.exp(1j * heading_rad) * side + side * (0.5 + 0.5j)
    ImageDraw.Draw(image).polygon([(corner.real, corner.imag) for corner in corners], fill=255)
    return image.reduce(_OVERSAMPLING)


def _dot(pen: ImageDraw.ImageDraw, centre: list[float], radius: float, colour: Colour) -> None:
    x, y = centre
    pen.ellipse((x - radius, y - radius, x + radius, y + radius), fill=colour)


def _with_scale_bar(image: Image.Image, window: MapWindow) -> Image.Image:
    length, y = round(window.scale_bar_m * image.width / window.span_m), image.height - 11
    image.paste(theme.MUTED, (10, y, 10 + length, y + 2))
    write(image, f"{window.scale_bar_m} m", Box(15 + length, y - 7, 60, 16), theme.LABEL, theme.MUTED)
    return image
