"""The reasoning video's picture, of which only the parts that change are drawn again."""

import functools
import math

import av
import numpy as np
from PIL import Image

from clawback.compose import panels, theme
from clawback.compose.floor_map import MapWindow, draw_maps, draw_walker
from clawback.compose.planes import Planes
from clawback.compose.story import Story
from clawback.compose.text import Box
from clawback.core.arrays import Pixels
from clawback.render.video import Yuv420

View = Pixels | av.VideoFrame

_WALKER_PX = 22
_HEADINGS = 72
_PLAYHEAD = np.full((panels.TRACK.height, 2), 255, np.uint8)


@functools.cache
def _walker(heading: int) -> Pixels:
    return np.asarray(draw_walker(heading * math.tau / _HEADINGS, _WALKER_PX))


def fitted(size: tuple[int, ...], box: Box) -> Box:
    """The middle of `box`, as large as it allows with the proportions of `size`."""
    scale = min(box.width / size[0], box.height / size[1])
    width, height = (max(round(side * scale / 4), 1) * 4 for side in size)
    return Box(box.left + (box.width - width) // 2, box.top + (box.height - height) // 2, width, height)


class Screen:
    def __init__(self, story: Story) -> None:
        self._story = story
        self._packed = np.empty((theme.SIZE[1] * 3 // 2, theme.SIZE[0]), np.uint8)
        self._planes = Planes.of_array(self._packed)
        self._converters: dict[Box, Yuv420] = {}  # One each, since a scaler is slow to set up for a new size.
        self._show(panels.backdrop(story), Box(0, 0, *theme.SIZE))
        self.show_caption()
        self._widths = panels.column_widths(story.decisions)
        self._timeline = self._convert(np.asarray(panels.timeline(story)), theme.TIMELINE)
        window = MapWindow.around(story, theme.MAP.height / theme.MAP.width)
        maps = draw_maps(story, window, theme.MAP.width)
        self._map, self._walked = (self._convert(np.asarray(image), theme.MAP) for image in maps)
        reach = _WALKER_PX // 2
        limit = theme.MAP.width - reach, theme.MAP.height - reach
        self._path_px = window.to_px(story.path_m, theme.MAP.width).round().clip(reach, limit)

    def frame(self) -> Pixels:
        """A copy of the picture, as the encoder takes it."""
        return self._packed.copy()

    def show_caption(self, text: str = "Ego view") -> None:
        self._show(panels.ego_caption(text), theme.EGO_CAPTION)

    def show_decision(self, step: int | None) -> None:
        decision = None if step is None else self._story.decisions[step]
        self._show(panels.counter(self._story, step), theme.COUNTER)
        self._show(panels.reasoning(decision, self._widths), theme.REASONING)
        self._show(panels.action(decision, step is not None and self._story.was_executed(step)), theme.ACTION)

    def show_view(self, view: View, box: Box) -> None:
        box = fitted((view.width, view.height) if isinstance(view, av.VideoFrame) else view.shape[1::-1], box)
        self._planes.crop(box).fill_from(self._convert(view, box))

    def show_moment(self, moment: int) -> None:
        """Move the playhead and the body on the map. Moments must come in order, for the trail behind it."""
        timeline = self._planes.crop(theme.TIMELINE)
        timeline.fill_from(self._timeline)
        timeline.draw_white(_PLAYHEAD, panels.track_x(self._story, moment), panels.TRACK.top)
        x, y = map(int, self._path_px[moment])
        underfoot = Box(x // 2 * 2 - 4, y // 2 * 2 - 4, 8, 8)
        self._map.crop(underfoot).fill_from(self._walked.crop(underfoot))
        floor = self._planes.crop(theme.MAP)
        floor.fill_from(self._map)
        heading = round(self._story.heading_rad[moment] * _HEADINGS / math.tau) % _HEADINGS
        floor.draw_white(_walker(heading), x - _WALKER_PX // 2, y - _WALKER_PX // 2)

    def show_closing_card(self) -> None:
        rgb = av.VideoFrame.from_ndarray(self._packed, "yuv420p").to_ndarray(format="rgb24", src_colorspace="ITU709")
        views = Image.fromarray(rgb).crop((theme.VIEWS.left, theme.VIEWS.top, theme.VIEWS.right, theme.VIEWS.bottom))
        self._show(panels.closing_card(self._story, views), theme.VIEWS)

    def _show(self, image: Image.Image, box: Box) -> None:
        self._planes.crop(box).fill_from(self._convert(np.asarray(image), box))

    def _convert(self, view: View, box: Box) -> Planes:
        if box not in self._converters:
            self._converters[box] = Yuv420()
        return Planes.of_frame(self._converters[box](view, (box.width, box.height)))
