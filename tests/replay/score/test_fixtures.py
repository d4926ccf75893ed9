"""Against what HumanCLAW reported for its own rollouts."""

import json

import numpy as np
import pytest

from clawback.core.scene.skeleton import LINK_INDEX
from clawback.core.state import Contacts, Frames, Pairs
from clawback.core.store import Contents, Recording, write_recording
from clawback.replay.score import score_recording
from clawback.replay.score.episode import dotted
from clawback.replay.score.result import FLAGS

SCORED = [
    *("flat_ep0_couch", "flat_ep1_tv", "flat_ep2_potted_plant", "flat_ep3_toilet", "flat_ep4_bed", "flat_ep5_chair"),
    *("flat_ep7_potted_plant", "flat_ep8_bed", "house_ep0_tv"),
]
DISTANCE = "final_body_target_aabb_distance_m"


def reported(humanclaw, name):
    return json.loads((humanclaw / "rollouts" / name / "rollout_00" / "metrics.json").read_text())


def with_truth(recording, truth, folder):
    """The import, with Habitat's own contacts and pixel counts in place of the estimates."""
    index = {name: number for number, name in enumerate(recording.header.world.names)}

    def numbers(key, table=index):
        return np.array([table[name] for name in truth[key]], int)

    links, others = numbers("contact_link", LINK_INDEX), numbers("contact_other")
    points = truth["contact_position"].reshape(-1, 3)
    contacts = Contacts(truth["contact_frame"], links, others, points, -truth["contact_distance"])
    pairs = Pairs(truth["pair_frame"], *np.sort([numbers("pair_a"), numbers("pair_b")], axis=0))
    contents = Contents(
        header=recording.header.model_copy(update={"contact_source": "recorded"}),
        reset=recording.reset_pose,
        commands=recording.commands(),
        frame_step=recording.frame_step,
        frames=Frames(recording.poses(), contacts, pairs),
        decisions=recording.decisions,
        status=recording.status,
        end_reason=recording.end_reason,
        target_pixels=truth["target_pixels"].tolist(),
    )
    return Recording(write_recording(folder, contents))


@pytest.mark.parametrize("name", SCORED)
def test_true_evidence_gives_every_reported_value(humanclaw, imported, tmp_path, name):
    with np.load(humanclaw / "truth" / name / "truth.npz") as truth:
        recording = with_truth(imported(name), truth, tmp_path)
    ours = dict(dotted(json.loads(score_recording(recording, "humanclaw").to_json())))
    # Habitat's links lag the saved poses, its floor ray is float32, and the truth has no contacts before frame 0.
    tolerances = {f"success.{DISTANCE}": 0.03, "body_scene.episode_floor_y": 1e-5}
    for key, value in dotted(reported(humanclaw, name)):
        if not key.endswith(("initial_penetration_depth_m", "initial_penetration_detected")):
            expected = pytest.approx(value, abs=tolerances.get(key, 1e-9)) if isinstance(value, float) else value
            assert ours[key] == expected, key


@pytest.mark.parametrize("name", SCORED)
def test_estimated_evidence_comes_close(humanclaw, imported, name):
    score, theirs = score_recording(imported(name), "humanclaw"), reported(humanclaw, name)
    assert score.contact_source == "estimated"
    assert {flag: getattr(score.success, flag) for flag in FLAGS} == {flag: theirs["success"][flag] for flag in FLAGS}
    assert getattr(score.success, DISTANCE) == pytest.approx(theirs["success"][DISTANCE], abs=0.03)
    slack = {
        "direct_dynamic_object_count": 0,
        "initial_penetration_detected": 0,
        "collision_steps": 1,
        "affected_dynamic_object_count": 1,
    }
    for key, allowed in slack.items():
        assert abs(getattr(score.body_scene, key) - theirs["body_scene"][key]) <= allowed, key


def test_a_rollout_recorded_without_metrics_gets_them(imported):
    score = score_recording(imported("flat_ep6_toilet"), "humanclaw")
    values = dict(dotted(score.model_dump(include={"success", "body_scene", "action_quality", "cost"})))
    assert [key for key, value in values.items() if value is None] == ["body_scene.affected_object_path_length_mean_m"]
    assert score.cost.token_source == "estimated_chars_div_4"


def test_the_standard_rules_take_away_what_rested_on_the_released_ones(imported):
    scores = {name: score_recording(imported(name)) for name in SCORED}
    near = ("nav_sr_20cm", "geo_nav_sr_20cm")
    flips = {name: score.other_rules.flipped for name, score in scores.items() if score.other_rules.flipped}
    assert flips == {"flat_ep1_tv": near, "flat_ep4_bed": ("find_sr",), "flat_ep7_potted_plant": near}
    assert not any(getattr(scores[name].success, flag) for name, flags in flips.items() for flag in flags)
    assert getattr(scores["flat_ep7_potted_plant"].success, DISTANCE) == pytest.approx(0.459, abs=0.03)
