"""The reasoning video's colours and layout, in pixels. Views start on multiples of 16, which H.264 codes cheapest."""

from clawback.compose.fonts import Style
from clawback.compose.text import Box, Colour

SIZE = (1280, 768)
HEADER = Box(0, 0, 1280, 64)
EGO = Box(16, 64, 448, 448)
EXO = Box(480, 64, 448, 448)
VIEWS = Box(16, 64, 912, 448)
MAP = Box(944, 64, 320, 256)
ACTION = Box(944, 336, 320, 176)
TIMELINE = Box(0, 512, 1280, 72)
REASONING = Box(0, 584, 1280, 184)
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
BODY = Style(18)
HEADING = Style(21, 600)
SMALLEST_PX = 11
