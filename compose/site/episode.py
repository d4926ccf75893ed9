"""An episode's page."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
from pydantic import JsonValue

from clawback.compose.floor_map import MapWindow
from clawback.compose.footage import Footage
from clawback.compose.site.pages import Verified, fill, pathless
from clawback.compose.site.pictures import image_name
from clawback.compose.story import FIELD_LABELS, Story, plan_texts, step_kind
from clawback.core.arrays import Floats
from clawback.core.decisions import Attempt, Decision
from clawback.core.store import Recording

_MAP_SIDE = 1000


@dataclass(frozen=True)
class _Map:
    """SVG path data, in whole units of the side."""

    furniture: str
    walls: str
    goals: str
    marks: list[tuple[str, int, int]]
    bar_m: int
    bar_px: int
    side: int = _MAP_SIDE


def episode_page(
    recording: Recording, story: Story, verification: Verified | None, footage: Footage | None, image_count: int
) -> str:
    """`image_count` is how many of the decisions have their image in the page's folder."""
    window = MapWindow.around(story)
    lines: dict[str, int] = {}
    attempts = _attempts(recording, lines)
    data = {
        "fps": story.fps,
        "seen": story.seen.tolist(),
        "firstMoments": [footage.ego.first_moment, footage.exo.first_moment] if footage else [],
        "points": _units(window, story.path_m),
        "headings": np.degrees(story.heading_rad).round().astype(int).tolist(),
        "lines": list(lines),
        "decisions": [
            {
                "heading": f"Step {step + 1} of {len(story.decisions)}",
                "image": image_name(step) if step < image_count else None,
                "verdict": _verdict(decision, story.was_executed(step)),
                "fields": _fields(decision),
                "attempts": attempts[step],
            }
            for step, decision in enumerate(story.decisions)
        ],
    }
    return fill(
        "episode.html",
        root="../../",
        story=story,
        data=data,
        map=_map(story, window),
        verification=verification,
        has_videos=footage is not None,
        image_size=recording.header.settings.ego_size,
        image_note=_image_note(recording, image_count),
        provenance=_provenance(recording, story, verification),
        step_kind=step_kind,
    )


def _units(window: MapWindow, points_m: Floats) -> list[list[int]]:
    """A flat row for each point or shape."""
    units = window.to_px(points_m, _MAP_SIDE).round().astype(int)
    rows: list[list[int]] = units.reshape(len(units), math.prod(units.shape[1:])).tolist()
    return rows


def _map(story: Story, window: MapWindow) -> _Map:
    def outline(shapes_m: Floats, ending: str) -> str:
        corners = window.visible(shapes_m)
        pattern = "M{} {}" + "L{} {}" * (corners.shape[1] - 1) + ending
        return "".join(pattern.format(*row) for row in _units(window, corners))

    placed = [(mark.lane, _units(window, mark.point_m[None])[0]) for mark in story.marks if mark.point_m is not None]
    return _Map(
        furniture=outline(story.plan.footprints, "Z") if story.plan else "",
        walls=outline(story.plan.walls, "") if story.plan else "",
        goals=outline(story.goals_m, "Z"),
        marks=[(lane, x, y) for lane, (x, y) in placed],
        bar_m=window.scale_bar_m,
        bar_px=round(window.scale_bar_m / window.span_m * _MAP_SIDE),
    )


def _verdict(decision: Decision, was_executed: bool) -> list[tuple[str, str, str]]:
    """Rows of label, text and tone."""
    tone = {"fallback": "bad", "replacement": "warn"}.get(step_kind(decision), "")
    rows = [("Executed action" if was_executed else "Chosen, never executed", decision.action.text, tone)]
    if decision.verifier_error is not None:
        return [*rows, ("Verifier call failed", pathless(decision.verifier_error), "bad")]
    if (review := decision.review) is None:
        return [*rows, ("Verifier", "Not asked.", "")]
    if review.verdict == "accept":
        return [*rows, ("Verifier: accepted", review.reason, "")]
    planned = [("Planned action", decision.plan.action_name, "")] if decision.plan else []
    return [*rows, *planned, ("Verifier: replaced", review.reason, "warn")]


def _fields(decision: Decision) -> list[tuple[str, str, str]]:
    if decision.planner_error is not None:
        return [("Planner call failed", pathless(decision.planner_error), "bad")]
    texts = zip(FIELD_LABELS, plan_texts(decision.plan), strict=True) if decision.plan else ()
    return [(label, text, "") for label, text in texts]


def _attempts(recording: Recording, lines: dict[str, int]) -> dict[int, list[dict[str, JsonValue]]]:
    """By step. Prompts repeat each other, so each is a list of numbers into `lines`, which this fills."""
    by_step, counts = defaultdict(list), Counter[tuple[int, str]]()
    for attempt, prompt in zip(recording.attempts, recording.prompts(), strict=True):
        counts[attempt.step, attempt.stage] += 1
        number = counts[attempt.step, attempt.stage]
        which = "last attempt" if recording.header.agent.kind == "imported" else f"attempt {number}"
        described: dict[str, JsonValue] = {
            "title": f"{attempt.stage.capitalize()}, {which}",
            "usage": _usage(attempt),
            "prompt": [lines.setdefault(line, len(lines)) for line in prompt.split("\n")],
            "reply": attempt.reply,
            "error": attempt.error and pathless(attempt.error),
        }
        by_step[attempt.step].append(described)
    return by_step


def _usage(attempt: Attempt) -> str:
    if (usage := attempt.usage) is None:
        return ""
    thought = f", {usage.reasoning_tokens:,} reasoning" if usage.reasoning_tokens else ""
    text = f"{usage.input_tokens:,} tokens in, {usage.visible_output_tokens:,} out{thought}"
    return text if usage.exact else f"{text} (estimated)"


def _image_note(recording: Recording, image_count: int) -> str:
    if image_count or not recording.decisions:
        return ""
    if recording.image(0) is None:
        return "The images that the agent saw are not in this recording."
    return "The images that the agent saw were left out of this site."


def _provenance(recording: Recording, story: Story, verification: Verified | None) -> dict[str, str]:
    header, score = recording.header, story.score
    parent = header.parent and f"{header.parent.relation} of {header.parent.content_digest}"
    contacts: str = score.contact_source or "unavailable"
    if score.content_digest is None:
        contacts += f" for the saved scores; {header.contact_source or 'unavailable'} for the events"
    facts = {
        "Model": score.agent_label,
        "Engine": header.settings.engine,
        "Rules": score.rules.label,
        "Contacts": contacts,
        "Verification": ": ".join(verification) if verification else "not verified",
        "Status": ", ".join(filter(None, (recording.status, recording.end_reason, recording.error))),
        "Origin": parent or header.origin,
        "Settings": f"profile {header.settings.profile}, {header.settings.motion} motion, seed {header.settings.seed}",
        "Content digest": recording.content_digest,
        "Trajectory digest": recording.trajectory_digest,
        "Environment": ", ".join(f"{name} {version}" for name, version in header.environment.items()),
        "Notes": " ".join(dict.fromkeys((*header.notes, *score.notes))),
    }
    return {label: text for label, text in facts.items() if text}
