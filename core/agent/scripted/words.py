"""Sentences about what the agent sees and where things are."""

import numpy as np

from clawback.core.agent.scripted.routes import Route
from clawback.core.agent.scripted.situation import Boxes, Situation

SIGHTING_PIXELS = 100  # The benchmark's threshold for having found the target.
_HALF_VIEW_DEGREES = 50


def side(left: float) -> str:
    return "left" if left > 0 else "right"


def direction(left_degrees: float) -> str:
    size = abs(left_degrees)
    if size < 15 or size > 135:
        return "straight ahead" if size < 15 else "behind me"
    return f"ahead on my {side(left_degrees)}" if size < 60 else f"on my {side(left_degrees)}"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def describe_view(target: str, pixels: int, image_pixels: int, here: Situation, goals: Boxes) -> str:
    """The pixel count does not say which goal shows, so a direction is given only if it holds for any that could."""
    if not pixels:
        return f"I cannot see the {target} from here."
    if pixels < SIGHTING_PIXELS:
        return f"I cannot make out the {target}: it shows in only {count(pixels, 'pixel')}."
    bearings = np.array([here.bearing(centre[::2]) for centre in goals.centres])
    could_show = (np.abs(bearings) < _HALF_VIEW_DEGREES + 20) | (goals.gaps_m(here.pelvis[None]) < 1.5)
    directions = {direction(bearing) for bearing in bearings[could_show]}
    where = f" {directions.pop()}" if len(directions) == 1 and np.abs(bearings[could_show]).max() < 90 else ""
    share = 100 * pixels / image_pixels
    return f"I can see the {target}{where}. It fills {'under 1' if share < 1 else f'{share:.0f}'}% of my view."


def describe_route(target: str, route: Route) -> str:
    up, down = route.risers
    stairs = " and ".join(f"{count(steps, 'step')} {way}" for steps, way in ((up, "up"), (down, "down")) if steps)
    return f"My route to the {target} has {route.length_m:.1f} m left{f', with {stairs}' if stairs else ''}."
