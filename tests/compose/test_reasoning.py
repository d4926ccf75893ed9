"""The picture, before it is encoded."""

import dataclasses

import numpy as np
import pytest

from clawback.compose import panels, theme
from clawback.compose.floor_map import MapWindow
from clawback.compose.reasoning import Pacing, reasoning_frames
from clawback.compose.story import figures, tell
from clawback.core.actions import STOP, walk
from clawback.core.decisions import Decision, Plan, Review
from clawback.core.errors import ClawbackError, UsageError
from clawback.replay.score import score_recording


def story_of(recording):
    return tell(recording, score_recording(recording))


def luma(frame, box):
    return frame[box.top : box.bottom, box.left : box.right]


def grey_views(count):
    return [(np.full((32, 32, 3), 3 * moment, np.uint8),) * 2 for moment in range(count)]


def moment_shown(frame, box=theme.EGO):
    return round((luma(frame, box).mean() - 16) * 255 / 219 / 3)


def changes(frames, box):
    return [i for i in range(1, len(frames)) if not np.array_equal(luma(frames[i], box), luma(frames[i - 1], box))]


def has_colour(image, colour):
    return (np.asarray(image) == colour).all(axis=-1).any()


@pytest.fixture(scope="module")
def bed(imported):
    """Five steps of 15 frames, then Stop."""
    return story_of(imported("flat_ep4_bed"))


def test_text_changes_on_each_steps_first_frame(bed):
    frames = list(reasoning_frames(bed, grey_views(76), lambda step: None, Pacing()))
    assert len(frames) == 1 + 75 + 60 + 90
    assert [moment_shown(frame) for frame in frames[:136]] == [*range(76), *[75] * 60]
    assert changes(frames, theme.REASONING) == changes(frames, theme.COUNTER) == [16, 31, 46, 61, 76]
    assert changes(frames, theme.VIEWS)[-1] == 136


def test_a_hold_pauses_on_the_image_seen_with_the_new_text(bed):
    def image(step):
        return np.full((32, 32, 3), 3 * 80, np.uint8) if step == 1 else None

    frames = list(reasoning_frames(bed, grey_views(76), image, Pacing(0.1)))
    assert [moment_shown(frame) for frame in frames[:22]] == [0, 0, 0, *range(1, 16), 80, 80, 80, 16]
    assert [moment_shown(frame, theme.EXO) for frame in frames[17:22]] == [15, 15, 15, 15, 16]
    assert changes(frames, theme.REASONING) == [18, 36, 54, 72, 90]


def test_the_marker_and_the_playhead_follow_the_body(bed):
    frames = list(reasoning_frames(bed, grey_views(76), lambda step: None, Pacing()))
    window = MapWindow.around(bed, theme.MAP.height / theme.MAP.width)
    for moment in (0, 40, 75):
        rows, columns = np.nonzero(luma(frames[moment], theme.MAP) > 215)
        expected = window.to_px(bed.path_m[moment], theme.MAP.width)
        assert [columns.mean(), rows.mean()] == pytest.approx(expected, abs=2.5)
        playhead = np.flatnonzero(luma(frames[moment], theme.TIMELINE)[panels.TRACK.top] > 215)[0]
        assert (playhead - panels.TRACK.left) / panels.TRACK.width == pytest.approx(moment / 75, abs=0.01)


def test_marks_and_goals_match_what_habitat_reported(imported, humanclaw):
    story = story_of(imported("flat_ep1_tv"))
    truth = np.load(humanclaw / "truth" / "flat_ep1_tv" / "truth.npz")
    marked = {m for mark in story.marks if mark.lane == "sighting" for m in range(mark.first, mark.last)}
    seen = [int(moment) in marked for moment in story.seen[:-2]]
    assert np.mean(seen == (truth["target_pixels"][:-1] >= 100)) > 0.9
    assert sum(mark.lane == "disturbance" for mark in story.marks) == 2
    box = truth["target_aabbs"].reshape(-1, 2, 3)[0][:, [0, 2]]
    assert np.array([story.goals_m[0].min(axis=0), story.goals_m[0].max(axis=0)]) == pytest.approx(box, abs=0.01)
    walking = np.diff(story.path_m[-15::14], axis=0)[0]
    assert np.cos(np.arctan2(walking[1], walking[0]) - story.heading_rad[-1]) > 0.9


def test_replacements_and_failures_stand_out():
    plan = Plan(action_name="Stop/Stand")
    accepted = panels.action(Decision(action=STOP, plan=plan, review=Review(verdict="accept")), True)
    replaced = panels.action(Decision(action=walk(), plan=plan, review=Review(verdict="replace")), True)
    failed = Decision(action=walk("slow"), planner_error="no JSON")
    assert has_colour(accepted, theme.GREEN) and not has_colour(accepted, theme.AMBER)
    assert replaced.getpixel((0, 0)) == theme.AMBER
    assert panels.action(failed, True).getpixel((0, 0)) == theme.RED
    assert has_colour(panels.action(Decision(action=STOP, plan=plan, verifier_error="timeout"), True), theme.RED)


def test_a_long_field_takes_room_from_short_ones_before_it_is_cut(bed):
    usual = panels.column_widths(bed.decisions)
    longer = [
        Decision(action=STOP, plan=Plan(visible_state="墙" * 400 + ending, mid_level_goal="Sit.")) for ending in "甲乙"
    ]
    assert panels.reasoning(longer[0], usual).tobytes() != panels.reasoning(longer[1], usual).tobytes()


def test_missing_evidence_is_unavailable_rather_than_zero(humanclaw, tmp_path):
    from clawback.core.scene.assets import AssetOptions
    from clawback.core.store import Recording
    from clawback.jobs.inputs.conversion import Import

    story = story_of(Recording(Import(humanclaw / "rollouts/flat_ep4_bed/rollout_00", AssetOptions()).write(tmp_path)))
    assert story.unknown == {"sighting", "collision", "disturbance"} and story.plan is None
    texts = {figure.label: figure.text for figure in figures(story.score)}
    assert texts["FindSR"] is texts["Steps with a collision"] is texts["Objects disturbed"] is None
    assert next(reasoning_frames(story, grey_views(1), lambda step: None, Pacing())).shape == (1080, 1280)


def test_an_episode_with_no_decisions_is_its_closing_card(bed):
    empty = dataclasses.replace(bed, decisions=(), seen=np.array([0]), path_m=bed.path_m[:1], marks=())
    assert len(list(reasoning_frames(empty, grey_views(1), lambda step: None, Pacing()))) == 90


def test_views_that_run_out_are_an_error(bed):
    with pytest.raises(ClawbackError, match="end at frame 20"):
        list(reasoning_frames(bed, grey_views(20), lambda step: None, Pacing()))


@pytest.mark.parametrize("seconds", [-1, 61, float("nan"), float("inf")])
def test_an_absurd_hold_is_refused(seconds):
    with pytest.raises(UsageError, match="--hold"):
        Pacing(seconds)
