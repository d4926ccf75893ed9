"""The reasoning video: what is on the screen in each of its frames."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from clawback.compose import theme
from clawback.compose.screen import Screen, View
from clawback.compose.story import Story
from clawback.core.arrays import Pixels
from clawback.core.errors import ClawbackError, UsageError

DESIGN_VERSION = 1  # Raise it when the picture changes, so that finished videos are redone.
STOP_S = 2.0
CLOSING_S = 3.0
MAX_HOLD_S = 60.0


@dataclass(frozen=True)
class Pacing:
    hold_s: float = 0.0  # The pause at each decision.

    def __post_init__(self) -> None:
        if not 0 <= self.hold_s <= MAX_HOLD_S:
            raise UsageError(f"--hold is {self.hold_s:g}. Give seconds from 0 to {MAX_HOLD_S:g}.")

    def pause_frames(self, story: Story, step: int) -> int:
        """A decision that made no frames, such as Stop, is only ever seen in its pause."""
        first, last = story.moments(step)
        return round((self.hold_s if last > first else max(self.hold_s, STOP_S)) * story.fps)


def reasoning_frames(
    story: Story, views: Iterable[Sequence[View]], image_seen: Callable[[int], Pixels | None], pacing: Pacing
) -> Iterator[Pixels]:
    """Packed yuv420p frames. `views` has the ego and exo view of every moment, the reset first."""
    screen, upcoming = Screen(story), iter(views)

    def advance(moment: int) -> None:
        if (pair := next(upcoming, None)) is None:
            raise ClawbackError(f"The videos of {story.title} end at frame {moment}. Render them again.")
        screen.show_view(pair[0], theme.EGO)
        screen.show_view(pair[1], theme.EXO)
        screen.show_moment(moment)

    advance(0)
    if not story.decisions:
        screen.show_decision(None)
    for step in range(len(story.decisions)):
        screen.show_decision(step)
        if pause := pacing.pause_frames(story, step):
            if (image := image_seen(step)) is not None:
                screen.show_view(image, theme.EGO)
            pause_on = "at the decision" if image is None else "on the image that the agent saw"
            screen.show_caption(f"Ego view, paused {pause_on}")
            yield from itertools.repeat(screen.frame(), pause)
            screen.show_caption()
        elif step == 0:
            yield screen.frame()
        first, last = story.moments(step)
        for moment in range(first + 1, last + 1):
            advance(moment)
            yield screen.frame()
    screen.show_closing_card()
    yield from itertools.repeat(screen.frame(), max(round(CLOSING_S * story.fps), 1))
