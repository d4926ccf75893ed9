"""The parts of the reasoning video that hold text. Each is drawn once a step at most."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from clawback.compose import theme
from clawback.compose.fonts import Style
from clawback.compose.story import FIELD_LABELS, LANE_LABELS, Story, basis, figures, outcome, plan_texts, step_kind
from clawback.compose.text import Block, Box, Colour, draw, fit, write
from clawback.core.decisions import Decision, Plan

TRACK = Box(112, 8, theme.TIMELINE.width - 112 - theme.MARGIN, 54)  # Within the timeline.
_LANE_PX = 13
_GUTTER_PX = 24
_LABEL_PX = 18


def _blank(box: Box, colour: Colour = theme.BACKGROUND) -> Image.Image:
    return Image.new("RGB", (box.width, box.height), colour)


def _label(image: Image.Image, text: str, left: int, top: int, colour: Colour = theme.MUTED) -> Box:
    return write(image, text.upper(), Box(left, top, image.width - left, 16), theme.LABEL, colour)


def backdrop(story: Story) -> Image.Image:
    """The whole picture, with only what never changes."""
    image = Image.new("RGB", theme.SIZE, theme.BACKGROUND)
    task, labels_top = Box(theme.EGO.left, 5, 620, 27), theme.EGO_CAPTION.top
    used = write(image, story.instruction, task, theme.HEADING, theme.TEXT, smallest_px=14)
    credit = Box(used.right + 24, 11, theme.EXO.right - used.right - 24, 18)
    write(image, f"{story.title}  ·  {story.score.agent_label}", credit, theme.SMALL, theme.MUTED, align="right")
    _label(image, "Exo view", theme.EXO.left, labels_top)
    _label(image, "Map" if story.plan else "Path (no floor plan)", theme.MAP.left, labels_top)
    if len(story.goals_m):
        write(image, "● GOAL", theme.MAP._replace(top=labels_top, height=16), theme.LABEL, theme.GREEN, align="right")
    return image


def counter(story: Story, step: int | None) -> Image.Image:
    image = _blank(theme.COUNTER)
    count = "No steps" if step is None else f"Step {step + 1} of {len(story.decisions)}"
    write(image, count, Box(0, 5, image.width, 27), theme.HEADING, theme.TEXT, align="right")
    return image


def ego_caption(text: str) -> Image.Image:
    image = _blank(theme.EGO_CAPTION)
    _label(image, text, 0, 0)
    return image


def column_widths(decisions: Sequence[Decision], least_share: float = 0.14) -> list[int]:
    """Wider for the fields that say more. Bytes stand in for width, since wide characters take more of them."""
    plans = [plan_texts(decision.plan) for decision in decisions if decision.plan]
    typical = np.quantile([[len(text.encode()) for text in texts] for texts in plans] or [[0] * 4], 0.75, axis=0) + 1
    shares = least_share + (1 - 4 * least_share) * typical / typical.sum()
    room = theme.REASONING.width - 2 * theme.MARGIN - 3 * _GUTTER_PX
    return [int(share * room) for share in shares]


def _columns(decision: Decision, plan: Plan, usual_widths: Sequence[int], height: int) -> list[tuple[int, Block]]:
    """The episode's usual widths keep each field in its place, unless that would make this step's text small."""
    for widths in (usual_widths, column_widths([decision], least_share=0.1)):
        texts = zip(plan_texts(plan), widths, strict=True)
        columns = [(width, fit(text, width, height, theme.BODY, theme.SMALLEST_PX)) for text, width in texts]
        if all(block.style.size_px > theme.SMALL.size_px for _, block in columns):
            break
    return columns


def reasoning(decision: Decision | None, widths: Sequence[int]) -> Image.Image:
    image = _blank(theme.REASONING)
    area = Box(theme.MARGIN, 4 + _LABEL_PX, image.width - 2 * theme.MARGIN, image.height - 7 - _LABEL_PX)
    if decision is None:
        write(image, "The episode ended before its first decision.", area, theme.BODY, theme.MUTED)
    elif decision.planner_error is not None:
        _label(image, "Planner call failed: no reasoning was given", area.left, 4, theme.RED)
        write(image, decision.planner_error, area, theme.BODY, theme.TEXT, smallest_px=theme.SMALLEST_PX)
    elif decision.plan is None:
        write(image, "No reasoning was saved for this step.", area, theme.BODY, theme.MUTED)
    else:
        columns = _columns(decision, decision.plan, widths, area.height)
        for label, (width, block) in zip(FIELD_LABELS, columns, strict=True):
            area = area._replace(width=width)
            _label(image, label, area.left, 4, theme.BLUE)
            draw(image, block, area, theme.TEXT)
            area = area._replace(left=area.right + _GUTTER_PX)
    return image


def action(decision: Decision | None, was_executed: bool) -> Image.Image:
    """What was done, and what the verifier made of the planner's choice."""
    image = _blank(theme.ACTION, theme.SURFACE)
    if decision is None:
        return image
    left, width = 12, image.width - 24
    replaced = decision.review is not None and decision.review.verdict == "replace"
    failed = decision.planner_error is not None
    colour = theme.RED if failed else theme.AMBER if replaced else theme.TEXT
    if replaced or failed:
        ImageDraw.Draw(image).rectangle((0, 0, image.width - 1, image.height - 1), outline=colour, width=2)
    title = "Never executed" if not was_executed else "Fallback action" if failed else "Executed action"
    _label(image, title, left, 11)
    write(image, decision.action.text, Box(left, 30, width, 30), Style(21, 600), colour, smallest_px=13)
    verdict, verdict_colour, reason = _verdict(decision)
    _pill(image, verdict, image.width - 10, 8, verdict_colour)
    top = 64
    if replaced and decision.plan:
        used = write(image, "instead of", Box(left, top - 3, width, 20), Style(14), theme.MUTED)
        rest = Box(used.right + 6, used.top, width - used.width - 6, 20)
        write(image, decision.plan.action_name, rest, Style(14, 600), theme.TEXT, smallest_px=theme.SMALLEST_PX)
        top += 20
    area = Box(left, top, width, image.height - top - 2)
    write(image, reason, area, Style(15), theme.TEXT, smallest_px=theme.SMALLEST_PX)
    return image


def _verdict(decision: Decision) -> tuple[str, Colour, str]:
    if decision.verifier_error is not None:
        return "VERIFIER FAILED", theme.RED, decision.verifier_error
    if decision.review is None:
        return "VERIFIER NOT ASKED", theme.RAISED, ""
    if decision.review.verdict == "replace":
        return "VERIFIER REPLACED", theme.AMBER, decision.review.reason
    return "VERIFIER ACCEPTED", theme.GREEN, decision.review.reason


def _pill(image: Image.Image, text: str, right: int, top: int, colour: Colour) -> None:
    width, factor = 136, 3
    left = right - width
    mask = Image.new("L", (width * factor, 21 * factor))
    ImageDraw.Draw(mask).rounded_rectangle((0, 0, mask.width - 1, mask.height - 1), mask.height // 2, 255)
    image.paste(colour, (left, top), mask.reduce(factor))
    ink = theme.MUTED if colour == theme.RAISED else theme.BACKGROUND
    write(image, text, Box(left, top + 3, width, 16), theme.LABEL, ink, align="centre")


def track_x(story: Story, moment: int) -> int:
    """Where a moment lies in the timeline."""
    return TRACK.left + round(moment / max(story.frame_count, 1) * (TRACK.width - 4))


def timeline(story: Story) -> Image.Image:
    image = _blank(theme.TIMELINE)

    def mark(lane: int, first: int, last: int, colour: Colour, least_px: int = 4, gap_px: int = 0) -> None:
        top, left = TRACK.top + 2 + lane * _LANE_PX, track_x(story, first)
        right = TRACK.right if last == story.frame_count else track_x(story, last) - gap_px
        image.paste(colour, (left, top, min(max(right, left + least_px), TRACK.right), top + _LANE_PX - 3))

    for lane, (kind, label) in enumerate([("step", "Steps"), *LANE_LABELS.items()]):
        box = Box(theme.MARGIN, TRACK.top - 1 + lane * _LANE_PX, 96, 15)
        write(image, label, box, Style(11, 600), theme.LANE_COLOURS.get(kind, theme.MUTED))
        if kind in story.unknown:
            write(image, "unavailable", box._replace(left=TRACK.left), Style(11), theme.MUTED)
        elif lane:
            mark(lane, 0, story.frame_count, theme.SURFACE)
    for step, decision in enumerate(story.decisions):
        mark(
            0,
            *story.moments(step),
            theme.STEP_COLOURS[step_kind(decision)],
            least_px=4 if decision.action.is_stop else 1,
            gap_px=1,
        )
    for each in story.marks:
        mark(1 + list(LANE_LABELS).index(each.lane), each.first, each.last, theme.LANE_COLOURS[each.lane])
    return image


def closing_card(story: Story, views: Image.Image) -> Image.Image:
    """The outcome and the scores, over the last views."""
    image = Image.blend(views.filter(ImageFilter.GaussianBlur(24)), _blank(theme.VIEWS), 0.9)
    left, width = 56, image.width - 96
    tones = {True: theme.GREEN, False: theme.RED, None: theme.TEXT}
    sentence, succeeded = outcome(story.score)
    _label(image, "Outcome", left, 44)
    used = write(image, sentence, Box(left, 62, width, 96), Style(32, 600), tones[succeeded], smallest_px=18)
    write(image, basis(story.score), Box(left, used.bottom + 6, width, 44), Style(15), theme.MUTED, smallest_px=12)
    for place, figure in enumerate(figures(story.score)):
        box = Box(left + place % 4 * width // 4, 222 + place // 4 * 100, width // 4 - 24, 40)
        image.paste(theme.LINE, (box.left, box.top, box.right, box.top + 1))
        write(image, figure.label, box._replace(top=box.top + 10, height=20), Style(14), theme.MUTED, smallest_px=11)
        tone = tones[figure.passed] if figure.text else theme.MUTED
        value, style = (figure.text, Style(28, 600)) if figure.text else ("unavailable", Style(20))
        write(image, value, box._replace(top=box.top + 32), style, tone, smallest_px=16)
    return image
