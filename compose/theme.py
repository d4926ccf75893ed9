"""The reasoning video's colours and layout, in pixels. Views start on multiples of 16, which H.264 codes cheapest."""

from clawback.compose.fonts import Style
from clawback.compose.text import Box, Colour

SIZE = (1280, 720)
COUNTER = Box(944, 0, 320, 32)
EGO_CAPTION = Box(16, 32, 448, 16)
EGO = Box(16, 48, 448, 448)
EXO = Box(480, 48, 448, 448)
VIEWS = Box(16, 48, 912, 448)
MAP = Box(944, 48, 320, 256)
ACTION = Box(944, 320, 320, 176)
TIMELINE = Box(0, 496, 1280, 64)
REASONING = Box(0, 560, 1280, 160)
MARGIN = 16

BACKGROUND: Colour = (15, 18, 25)
SURFACE: Colour = (25, 30, 41)
RAISED: Colour = (42, 49, 65)
LINE: Colour = (72, 82, 104)
MUTED: Colour = (150, 160, 180)
TEXT: Colour = (236, 239, 245)
BLUE: Colour = (112, 184, 255)
GREEN: Colour = (84, 214, 150)
AMBER: Colour = (255, 190, 80)
RED: Colour = (255, 110, 110)

STEP_COLOURS = {"fallback": RED, "replacement": AMBER, "stop": BLUE, "plain": LINE}
LANE_COLOURS = {"sighting": GREEN, "collision": RED, "disturbance": AMBER}

LABEL = Style(11, 700)
SMALL = Style(13)
BODY = Style(17)
HEADING = Style(19, 600)
SMALLEST_PX = 11
