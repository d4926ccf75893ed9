import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from model_servers import plan

from clawback.core import actions
from clawback.core.agent.replies import ReplyError, read_plan, read_review
from clawback.core.decisions import Decision

TURN, STOP = plan(2, "Turn<right><45>"), plan(1, "Stop/Stand")


@pytest.mark.parametrize(
    ("number", "name", "skill", "condition"),
    [
        (0, "Walk<forward><fast>", "walk_forward", (0, 0.6, 0)),
        (1, "Stop/Stand", "stand", ()),
        (2, "Turn<right><500>", "turn", (-120,)),
        ("3", "Climb upstairs<normal>", "step_climb_up", (0.28, 0.3)),
        (4.0, "Sit down", "sit", (0.5,)),
        (5, "Step back<0.01>", "step_back", (0, -0.1)),
        (None, "Side step<left><0.3>", "side_walk", (0.3,)),
        (7, "Walk downstairs<normal>", "step_climb_down", (0.2, 0.4)),
    ],
)
def test_every_action(number, name, skill, condition):
    _, action = read_plan(plan(number, name))
    assert (action.skill, action.condition) == (skill, condition)


@pytest.mark.parametrize(
    "reply",
    [
        f"```json\n{TURN}\n```",
        f"Sure {{thing}}! Here it is: {TURN} I hope that helps.",
        f"<think>Perhaps {STOP}? No.</think>\n{TURN}",
        f"Perhaps {STOP}? No.</think>{TURN}",
        f'{{"draft": oops}} {TURN}',
        TURN.replace("A room.", "A\nroom {with} braces."),
    ],
)
def test_an_answer_is_found_inside_other_text(reply):
    assert read_plan(reply)[1] == actions.turn(-45)


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "{}",
        "Stop/Stand",
        '{"action_id": 1}',
        plan(9, "Jump"),
        plan(9, "Stop/Stand"),
        plan(1, "Walk<forward><slow>"),
        plan(0, "Stop/Stand"),
        plan(True, "Stop/Stand"),
        plan(2, "Turn<left|right><degrees>"),
        f"<think>I could answer {STOP}",
        f"{TURN} and when I arrive, {STOP}",
        f"{STOP} No, wait: {TURN[:60]}",
        f'{{"example": {STOP}, "visible_state": "cut',
        '{"a":' * 100_000,
        '{"a"}' * 100_000,
    ],
    ids=lambda reply: reply[-24:],
)
def test_an_unclear_reply_is_never_an_action(reply):
    with pytest.raises(ReplyError):
        read_plan(reply)


def test_no_beginning_of_a_stop_is_a_stop():
    for length in range(len(STOP)):
        with pytest.raises(ReplyError):
            read_plan(STOP[:length])


def test_reviews():
    walk = actions.walk()
    assert read_review('{"verdict": "Accept", "final_action_id": 1}', walk, "walk")[1] == walk
    replace = {"verdict": "replace", "reason": "A wall.", "final_action_id": 5, "final_action_name": "Step back<0.3>"}
    review, action = read_review(json.dumps(replace), walk, "walk")
    assert (review.verdict, review.reason, review.route, action) == (
        "replace",
        "A wall.",
        "walk",
        actions.step_back(0.3),
    )
    for reply in ('{"verdict": "replace"}', '{"verdict": "maybe"}', json.dumps(replace | {"final_action_id": 1})):
        with pytest.raises(ReplyError):
            read_review(reply, walk, "walk")


json_values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(st.characters()),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(st.characters()), inner),
    max_leaves=6,
)


@given(json_values, json_values)
def test_any_fields_survive_being_saved(state, info):
    answer, action = read_plan(json.dumps({"visible_state": state, "additional_info": info, "action_name": "Stop"}))
    decision = Decision(action=action, plan=answer)
    assert Decision.model_validate_json(json.dumps(decision.model_dump(), ensure_ascii=False).encode()) == decision
