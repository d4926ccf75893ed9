import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clawback.core.actions import parse_action
from clawback.core.decisions import Decision
from clawback.core.errors import ClawbackError


@pytest.mark.parametrize(
    ("text", "action_id", "condition"),
    [
        ("Walk<forward><fast>", 0, (0, 0.6, 0)),
        ("walk forward", 0, (0, 0.4, 0)),
        ("Stop/Stand", 1, ()),
        ("Turn<right><45>", 2, (-45,)),
        ("Turn<left><500>", 2, (120,)),
        ("TURN <right> <0>", 2, (-10,)),
        ("Climb upstairs<normal>", 3, (0.28, 0.30)),
        ("action id 4: Sit down<0.45>", 4, (0.45,)),
        ("Sit down", 4, (0.5,)),
        ("Step back<2m>", 5, (0, -0.6)),
        ("Side step<right>", 6, (-0.25,)),
        ("Walk downstairs<normal>", 7, (0.20, 0.40)),
    ],
)
def test_actions_are_read_and_clamped(text, action_id, condition):
    action = parse_action(text)
    assert (action.id, action.condition) == (action_id, condition)
    assert parse_action(action.text) == action


@pytest.mark.parametrize(
    "text", ["", "{}", "Jump", "do not stop", "Turn<left|right><30>", "Turn<left>", "Turn<left><-30>", "Walk<backward>"]
)
def test_anything_unclear_is_an_error_and_never_a_stop(text):
    with pytest.raises(ClawbackError, match="not an action"):
        parse_action(text)


@given(st.lists(st.sampled_from(["turn", "sit", "step", "back", "side", "left", "<", " ", "9" * 400, ".", "1"])))
def test_no_text_raises_anything_else(words):
    with contextlib.suppress(ClawbackError):
        assert all(abs(value) <= 120 for value in parse_action(" ".join(words)).condition)


def test_a_decision_takes_an_actions_text():
    assert Decision(action="turn left 45") == Decision(action=parse_action("Turn<left><45>"))
    with pytest.raises(ClawbackError, match="'jump' is not an action"):
        Decision(action="jump")
