import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from toy_recordings import GOAL, SIT, STOP, WALK, WORLD, says, toy

from clawback.core.decisions import Attempt, Decision, Plan, Review, Usage
from clawback.core.errors import UsageError
from clawback.core.header import AgentInfo
from clawback.core.scene.skeleton import LINK_NAMES
from clawback.core.state import Pairs
from clawback.replay.score import EpisodeScore, Rules, score_recording
from clawback.replay.score.contacts import body_group, spread
from clawback.replay.score.jerk import motion_jerk
from clawback.replay.score.mention import acknowledges
from clawback.replay.score.rules import as_rules, parse_assignments


@pytest.mark.parametrize(
    ("text", "category", "standard", "released"),
    [
        ("A bed is ahead.", "bed", True, True),
        ("This is a bedroom.", "bed", False, True),
        ("Two COUCHES, side by side", "couch", True, True),
        ("Some mattresses.", "bed", True, True),
        ("The TV's frame.", "tv", True, True),
        ("I see the potted_plant", "potted_plant", True, True),
        ("前面有bed吗", "bed", True, True),
        ("The target is near.", "toilet", True, True),
        ("No bed here.", "bed", False, False),
        ("No door here. A bed!", "bed", True, True),
        ("No door here.A bed!", "bed", False, False),
        ("Nothing but a bed.", "bed", True, True),
        ("It doesn't show a bed.", "bed", False, True),
        ("I can\u2019t see a bed.", "bed", False, True),
        ("I can't see a bed.", "bed", False, False),
        ("A coffee table.", "coffee_table", True, True),
        ("", "bed", False, False),
    ],
)
def test_acknowledgement(text, category, standard, released):
    assert (acknowledges(text, category, False), acknowledges(text, category, True)) == (standard, released)


def test_find_needs_pixels_and_words_at_one_decision(tmp_path):
    steps = [says("A tv."), says("A wall."), Decision(action=WALK, planner_error="no reply about the tv"), STOP]
    recording = toy(tmp_path, steps, pixels=[99, 100, 900, 0])
    success = score_recording(recording).success
    assert (success.geo_find_sr, success.find_sr, success.max_target_pixel_count) == (True, False, 900)
    assert score_recording(recording, Rules(find_pixel_threshold=99)).success.find_sr


def test_only_the_released_rules_count_the_point_outside_the_body(tmp_path):
    recording = toy(tmp_path, end_x=1.5)
    standard, released = score_recording(recording), score_recording(recording, "humanclaw")
    assert standard.success.final_body_target_aabb_distance_m == 0.5
    assert released.success.final_body_target_aabb_distance_m == pytest.approx(0.15)
    assert (standard.success.nav_sr_20cm, released.success.nav_sr_20cm) == (False, True)
    assert standard.other_rules.flipped == released.other_rules.flipped == ("nav_sr_20cm", "geo_nav_sr_20cm")


def test_the_near_limit_is_inclusive_and_the_loose_one_is_not(tmp_path):
    success = score_recording(toy(tmp_path, end_x=1.0), Rules(nav_distance_m=1.0)).success
    assert (success.nav_sr_20cm, success.nav_sr_1m) == (True, False)


def test_the_step_limit_is_no_stop(tmp_path):
    success = score_recording(toy(tmp_path, [WALK])).success
    assert (success.geo_nav_sr_20cm, success.nav_sr_20cm, success.nav_sr_1m) == (True, False, False)


def test_a_pushed_goal_counts_where_it_ends(tmp_path):
    objects = np.zeros((30, 3, 3))
    objects[-1, 0] = 5, 1, 0
    world = WORLD.model_copy(update={"goals": (GOAL.model_copy(update={"other": 3}),)})
    score = score_recording(toy(tmp_path, end_x=2, objects=objects, world=world))
    assert score.success.final_body_target_aabb_distance_m == 2.5


@pytest.mark.parametrize("steps", [[], [STOP]])
def test_an_episode_without_frames(tmp_path, steps):
    score = score_recording(toy(tmp_path, steps))
    assert score.success.final_body_target_aabb_distance_m == 2
    assert score.body_scene.collision_step_fraction == 0
    assert score.action_quality.motion_jerk_m_s3 is None


@pytest.mark.parametrize(
    ("steps", "contact", "interact", "geo", "outcome"),
    [
        ([WALK, SIT, STOP], (29, "pelvis", "goal"), True, True, "sat on the bed and stopped"),
        ([WALK, SIT], (29, "pelvis", "goal"), False, True, "reached the step limit 0.10 m from the bed"),
        ([SIT, WALK, STOP], (14, "pelvis", "goal"), False, True, "reached the bed, but left it before stopping"),
        ([SIT, WALK, STOP], (29, "pelvis", "goal"), True, False, "sat on the bed and stopped"),
        ([WALK, WALK, STOP], (29, "pelvis", "goal"), False, False, "reached the bed, but did not sit"),
        ([WALK, SIT, STOP], (28, "pelvis", "goal"), False, False, "reached the bed, but missed the seat"),
        ([WALK, SIT, STOP], (29, "left_hip", "goal"), False, False, "reached the bed, but missed the seat"),
        ([WALK, SIT, STOP], (29, "pelvis", "table"), False, False, "reached the bed, but missed the seat"),
    ],
)
def test_sitting(tmp_path, steps, contact, interact, geo, outcome):
    score = score_recording(toy(tmp_path, steps, contacts=[(*contact, 0.5)], category="bed"))
    assert (score.success.interact_sr, score.success.geo_interact_sr, score.outcome.text) == (interact, geo, outcome)
    assert any(event.kind == "sit_contact" for event in score.events) == geo


def test_body_groups():
    groups = [body_group(link) for link in LINK_NAMES]
    torso = [link for link in LINK_NAMES if body_group(link) == "torso"]
    assert torso == ["pelvis", "spine1", "spine2", "spine3", "neck"]
    assert (groups.count("head"), groups.count("leg"), groups.count("hand_arm")) == (4, 8, 38)


def test_collisions_count_steps_and_name_what_was_hit(tmp_path):
    contacts = [
        (-1, "head", "table", 1.5, 0.05),
        (3, "left_foot", "stage", 0.02),
        (4, "left_wrist", "cup", 1.0),
        (16, "left_knee", "table", 0.5),
        (20, "head", "table", 1.5),
    ]
    score = score_recording(toy(tmp_path, contacts=contacts))
    body = score.body_scene
    assert (body.collision_steps, body.collision_step_fraction) == (1, 0.5)
    assert dict(body.by_body_group_step_fraction) == {"hand_arm": 0, "torso": 0, "leg": 0.5, "head": 0.5}
    assert body.initial_penetration_detected and body.initial_penetration_depth_m == pytest.approx(0.05)
    assert [(e.kind, e.frame, e.last_frame, e.step, e.link, e.other) for e in score.events if e.link] == [
        ("initial_penetration", -1, None, 0, "head", "table"),
        ("disturbance", 4, None, 0, "left_wrist", "cup"),
        ("collision", 16, 20, 1, "left_knee", "table"),
    ]


def test_a_thick_margin_makes_footsteps_collide_only_as_released(tmp_path):
    floor = WORLD.floor.model_copy(update={"height_m": 3.0, "stage_margin_m": 0.04})
    contacts = [(0, "left_foot", "stage", 3.04), (15, "right_foot", "stage", 3.04)]
    recording = toy(tmp_path, contacts=contacts, world=WORLD.model_copy(update={"floor": floor}))
    standard = score_recording(recording)
    assert (standard.body_scene.collision_steps, standard.other_rules.collision_steps) == (0, 2)
    assert score_recording(recording, "humanclaw").body_scene.collision_steps == 2


def test_disturbance_spreads_forward_in_time(tmp_path):
    objects = np.zeros((30, 3, 3))
    objects[:, :, 0] = np.arange(30)[:, None] / 4
    objects[:, 1] = np.nan
    pairs = [(5, "cup", "ball"), (12, "cup", "vase")]
    score = score_recording(toy(tmp_path, contacts=[(9, "left_foot", "cup", 0)], pairs=pairs, objects=objects))
    body = score.body_scene
    assert (body.affected_dynamic_object_count, body.direct_dynamic_object_count) == (2, 1)
    assert (body.mapped_affected_dynamic_object_count, body.affected_object_path_length_mean_m) == (1, 5.0)
    texts = [event.text for event in score.events if event.kind == "disturbance"]
    assert texts == ["left_foot touched cup, which then moved 5.00 m", "cup touched vase"]


@given(
    st.lists(st.sampled_from([0, 2, 4, 99, 99]), min_size=6, max_size=6),
    st.lists(st.tuples(*[st.integers(0, 5)] * 3), max_size=20),
)
def test_spread_matches_a_frame_by_frame_search(touched, rows):
    expected = {}
    for frame in range(6):
        expected |= {other: frame for other, first in enumerate(touched) if first == frame and other not in expected}
        for _, *two in [row for row in rows if row[0] == frame] * 6:
            if expected.keys() & two:
                expected = dict.fromkeys(two, frame) | expected
    since, _ = spread(np.array(touched), Pairs(*np.array(rows, int).reshape(-1, 3).T))
    assert since.tolist() == [expected.get(other, 99) for other in range(6)]


def test_a_cubic_path_has_a_known_jerk():
    commands = np.zeros((90, 75))
    commands[:, 0] = 2 * (np.arange(90) / 30) ** 3
    commands[:, 3:6] = Rotation.random(random_state=0).as_rotvec()
    assert motion_jerk(commands, 30, 8, 1) == pytest.approx(12)
    assert motion_jerk(commands, 30, 3, 1) == pytest.approx(12)
    assert motion_jerk(commands[:24], 30, 8, 3) is None
    assert motion_jerk(commands[:25], 30, 8, 3) > 0


def test_cost_covers_every_attempt(tmp_path):
    exact = Usage(input_tokens=100, visible_output_tokens=10, reasoning_tokens=5)
    calls = [
        Attempt(step=0, stage="planner", error="timed out"),
        Attempt(step=0, stage="planner", reply="{}", error="no action", usage=exact),
        Attempt(step=0, stage="planner", reply="...", usage=Usage.estimate("x" * 77, "x" * 5)),
    ]
    cost = score_recording(toy(tmp_path, calls=calls)).cost
    assert (cost.vlm_calls, cost.token_source, cost.reasoning_tokens) == (3, "mixed_exact_and_estimated", 5)
    assert (cost.input_tokens_per_step, cost.visible_output_tokens_per_step) == (40, 4)


def test_fallbacks_and_replacements_are_counted_and_placed(tmp_path):
    steps = [
        Decision(action=WALK, planner_error="cut off"),
        Decision(action=WALK, plan=Plan(action_name="Stop/Stand"), review=Review(verdict="replace")),
        Decision(action=STOP, plan=Plan(), verifier_error="timed out"),
    ]
    score = score_recording(toy(tmp_path, steps, pixels=0))
    assert set(dict(score.interventions).values()) == {1}
    placed = [(event.kind, event.step, event.frame) for event in score.events]
    assert placed == [("fallback", 0, -1), ("replacement", 1, 14), ("fallback", 2, 29)]


@pytest.mark.parametrize(
    ("changes", "kind", "words"),
    [
        ({}, "success", "stopped at the tv"),
        ({"end_x": 0.5}, "stopped_short", "stopped 1.5 m short"),
        ({"end_x": 0.5, "pixels": 0}, "never_saw_target", "never saw the target"),
        ({"steps": [WALK]}, "step_limit", "step limit"),
        ({"steps": [WALK], "status": "failed", "end_reason": "model_error"}, "model_failure", "model failure"),
        ({"steps": [Decision(action=WALK, planner_error="401")] * 2}, "model_failure", "never answered"),
        ({"steps": [WALK], "status": "failed", "end_reason": "physics_error", "end_x": np.nan}, "failed", "physics"),
        ({"steps": [WALK], "status": "incomplete", "end_reason": "crashed"}, "incomplete", "after 1 decision"),
    ],
)
def test_outcomes(tmp_path, changes, kind, words):
    outcome = score_recording(toy(tmp_path, **changes)).outcome
    assert outcome.kind == kind and words in outcome.text


def test_missing_evidence_is_null_and_the_json_reads_back(tmp_path):
    world = WORLD.model_copy(update={"goals": None, "floor": None})
    agent = AgentInfo(kind="scripted", name="route")
    recording = toy(tmp_path, [SIT], category="bed", pixels=None, world=world, contact_source=None, agent=agent)
    score = score_recording(recording)
    saved = json.loads(score.to_json())
    assert {value for key, value in saved["success"].items() if "_sr" in key} == {None}
    assert saved["body_scene"]["collision_steps"] is saved["body_scene"]["affected_dynamic_object_count"] is None
    assert saved["cost"]["input_tokens_per_step"] is None
    assert (saved["agent"]["kind"], saved["content_digest"]) == ("scripted", recording.content_digest)
    assert EpisodeScore.model_validate(saved) == score


@pytest.mark.parametrize(
    ("assignments", "message"),
    [
        (["nav_distance=1"], "nav_distance_m, nav_relaxed_distance_m"),
        (["name=humanclaw"], "not a threshold"),
        (["nav_distance_m"], "KEY=VALUE"),
        (["nav_distance_m=-1"], "metres from 0 to 100"),
        (["nav_distance_m=nan"], "metres from 0 to 100"),
        (["nav_distance_m=0,5"], "metres from 0 to 100"),
        (["jerk_stride=2.5"], "whole number"),
        (["jerk_smooth_window=4"], "odd"),
        (["jerk_stride=2", "jerk_stride=3"], "two values"),
    ],
)
def test_a_bad_threshold_names_the_valid_ones(assignments, message):
    with pytest.raises(UsageError, match=message):
        Rules().changed(parse_assignments(assignments))


def test_a_bad_rule_set_names_the_valid_ones():
    with pytest.raises(UsageError, match="standard, humanclaw"):
        as_rules("paper")
