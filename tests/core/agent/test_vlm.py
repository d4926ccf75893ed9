import base64
import contextlib
import email.utils
import io
import json
import shutil
import time

import numpy as np
import pytest
from model_servers import ACCEPT, Http, completion, failure, plan, queue_worker, serve
from PIL import Image

from clawback.core import actions
from clawback.core.agent.config import load_model_config
from clawback.core.agent.prompts import DEFAULT_PROMPTS, load_prompts
from clawback.core.agent.transport import RefusedError
from clawback.core.agent.vlm import VlmAgent, open_transport
from clawback.core.decisions import Usage
from clawback.core.errors import ClawbackError, PermanentError
from clawback.core.protocols import Observation

IMAGE = np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8)
KEY = "sk-test-0123456789abcdef"
TURN, WALK = plan(2, "Turn<left><30>"), plan(0, "Walk<forward><fast>")


class Driver:
    """Steps an agent as the loop does, and notes its waits instead of sleeping."""

    def __init__(self, config_file):
        self.saved, self.history, self.waits = [], [], []
        self.transport = open_transport(load_model_config(config_file))
        self.agent = VlmAgent(self.transport, load_prompts(), "couch", 100, sleep=self.waits.append)

    def add(self, attempt, prompt):
        self.saved.append(attempt)

    def step(self):
        decision = self.agent.decide(Observation(len(self.history), "Find it.", IMAGE, self.history, self, None, 0))
        self.history.append(decision)
        self.attempts, self.saved = self.saved, []
        return decision


@pytest.fixture
def server():
    pytest.importorskip("openai", reason="the models extra is not installed")
    with serve() as server:
        yield server


@pytest.fixture
def drive(server, tmp_path):
    def start(*script, **keys):
        server.script += script
        driver = Driver(server.write_config(tmp_path / "model.json", **keys))
        stack.callback(driver.transport.close)
        return driver

    with contextlib.ExitStack() as stack:
        yield start


def test_the_request_carries_the_image_the_options_and_the_key(server, drive, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    usage = {"prompt_tokens": 900, "completion_tokens": 70, "completion_tokens_details": {"reasoning_tokens": 50}}
    driver = drive(
        completion(TURN, usage=usage),
        api_key_env="MY_KEY",
        max_tokens=77,
        max_tokens_parameter="max_completion_tokens",
        send_temperature=False,
        reasoning_effort="low",
        response_format={"type": "json_object"},
        extra_body={"top_k": 3},
    )
    assert driver.step().action == actions.turn(30)
    (request,) = server.received
    assert (request.path, request.headers["Authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    url = request.body.pop("messages")[0]["content"][1]["image_url"]["url"]
    assert np.array_equal(Image.open(io.BytesIO(base64.b64decode(url.removeprefix("data:image/png;base64,")))), IMAGE)
    assert request.body == {
        "model": "toy",
        "max_completion_tokens": 77,
        "reasoning_effort": "low",
        "response_format": {"type": "json_object"},
        "top_k": 3,
    }
    assert driver.attempts[0].usage == Usage(input_tokens=900, visible_output_tokens=20, reasoning_tokens=50)


def test_azure(server, drive, monkeypatch):
    for name, value in {"AZURE_OPENAI_API_KEY": KEY, "WHERE": server.url, "WHEN": "2025-01-01", "WHAT": "big"}.items():
        monkeypatch.setenv(name, value)
    keys = {"azure_endpoint_env": "WHERE", "api_version_env": "WHEN", "model_env": "WHAT", "model": None}
    driver = drive(TURN, backend="azure_openai", base_url=None, **keys)
    assert driver.step().action == actions.turn(30)
    assert server.received[0].path == "/openai/deployments/big/chat/completions?api-version=2025-01-01"
    assert server.received[0].headers["api-key"] == KEY
    assert not driver.attempts[0].usage.exact


def test_an_openai_key_is_not_sent_to_another_server_unasked(server, drive, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    drive(TURN).step()
    assert KEY not in str(server.received[0].headers)


def test_each_route_has_its_own_question(server, drive):
    marked_turn, sit = plan(2, "Turn<left><90>", turn_for_sit=True), plan(4, "Sit down<0.45>")
    steps = [
        (WALK, "walk"),
        (TURN, None),
        (plan(3, "Climb upstairs<normal>"), "climb_up"),
        (plan(7, "Walk downstairs<normal>"), None),
        (plan(5, "Step back<0.2>"), None),
        (plan(6, "Side step<left><0.2>"), None),
        (marked_turn, "turn_for_sit"),
        (marked_turn, None),
        (sit, None),
        (marked_turn, "turn_for_sit"),
        (plan(1, "Stop/Stand", stop_after_sit=False), "stop"),
        (plan(1, "Stop/Stand", stop_after_sit=True), "stop_after_sit"),
    ]
    driver = drive()
    for reply, route in steps:
        server.script += [reply, ACCEPT] if route else [reply]
        review = driver.step().review
        assert (review and review.route) == route
        assert not server.script
        if route:
            assert (DEFAULT_PROMPTS / f"question_{route}.txt").read_text()[:40] in server.received[-1].prompt
    last_plan = server.received[-2].prompt
    assert [f'{{"step": {step},' in last_plan for step in range(11)] == [False] + [True] * 10


def test_a_replacement_is_executed_and_remembered(server, drive):
    replace = {
        "verdict": "replace",
        "reason": "A low table.",
        "final_action_id": 2,
        "final_action_name": "Turn<right><20>",
    }
    driver = drive(WALK, json.dumps(replace), TURN)
    assert driver.step().action == actions.turn(-20)
    driver.step()
    assert '"rejected_by_verifier": "Walk<forward><fast>", "because": "A low table."' in server.received[-1].prompt


def test_five_failed_plans_give_one_slow_step(server, drive):
    cut_off = completion(plan(1, "Stop/Stand"), finish_reason="length")
    driver = drive("{}", completion(None), cut_off, failure(500), plan(8, "Fly"))
    decision = driver.step()
    assert (decision.action, decision.plan, decision.review) == (actions.walk("slow"), None, None)
    assert "'Fly' is not an action" in decision.planner_error
    assert driver.waits == [1, 2, 4, 8]
    assert len(server.received) == 5, "the package must add no retries of its own"
    assert all(attempt.error for attempt in driver.attempts)
    assert [attempt.usage is not None for attempt in driver.attempts] == [True, True, True, False, True]


def test_a_failed_verifier_accepts(drive):
    decision = drive(WALK, Http(body=b"<html>"), Http(body={"choices": []}), "Yes.", "Yes.", "Yes.").step()
    assert (decision.action, decision.review, decision.planner_error) == (actions.walk("fast"), None, None)
    assert "verdict" in decision.verifier_error


def test_rate_limits_honour_retry_after(drive):
    in_a_minute = email.utils.formatdate(time.time() + 60, usegmt=True)
    waits = {"Retry-After": "17"}, {"retry-after-ms": "2500"}, {"Retry-After": in_a_minute}, {"Retry-After": "soon"}
    driver = drive(*(failure(429, headers=headers) for headers in waits), TURN)
    assert driver.step().planner_error is None
    assert driver.waits == [17, 2.5, pytest.approx(55, abs=6), 8]


def test_a_slow_server_times_out_and_is_asked_again(drive):
    driver = drive(Http(delay_s=3), TURN, timeout_s=1)
    assert driver.step().action == actions.turn(30)
    assert "timeout_s" in driver.attempts[0].error


@pytest.mark.parametrize(
    ("answer", "kind", "words"),
    [
        (failure(401, f"Incorrect API key provided: {KEY[:12]}***"), PermanentError, "MY_KEY"),
        (failure(404, "The model toy does not exist"), PermanentError, "does not exist"),
        (failure(400, f"Bad header Bearer {KEY}"), PermanentError, "[redacted]"),
        (failure(429, "Quota", code="insufficient_quota"), PermanentError, "credit"),
        (failure(429, headers={"Retry-After": "86400"}), PermanentError, "--resume"),
        (failure(400, "Filtered", code="content_filter"), RefusedError, "content filter"),
    ],
)
def test_a_permanent_error_fails_at_once_and_shows_no_key(server, drive, monkeypatch, answer, kind, words):
    monkeypatch.setenv("MY_KEY", KEY)
    driver = drive(answer, api_key_env="MY_KEY")
    with pytest.raises(kind) as raised:
        driver.step()
    assert words in str(raised.value)
    assert (len(server.received), len(driver.saved), driver.waits) == (1, 1, [])
    assert KEY[:12] not in f"{raised.value} {driver.saved}"


def test_a_server_that_is_down_fails_the_episode(server, drive):
    driver = drive()
    server.shutdown()
    server.server_close()
    with pytest.raises(PermanentError, match="cannot be reached"):
        driver.step()


def test_a_lasting_outage_fails_the_episode_and_can_be_resumed(server, drive):
    driver = drive(*[failure(503)] * 15, TURN)
    assert [driver.step().action for _ in range(2)] == [actions.walk("slow")] * 2
    with pytest.raises(PermanentError, match="3 steps in a row"):
        driver.step()
    assert driver.step().action == actions.turn(30)


def test_answered_calls_are_not_repeated(server, drive):
    driver = drive("?", WALK, "?", "?", failure(401), "?", "?", "?")
    with pytest.raises(PermanentError):
        driver.step()
    decision = driver.step()
    assert (decision.action, bool(decision.verifier_error)) == (actions.walk("fast"), True)
    assert len(server.received) == 8


def queue_driver(tmp_path, **keys):
    config = {"backend": "filesystem_queue", "model": "toy", "queue_dir": "queue", "poll_interval_s": 0.005}
    (tmp_path / "model.json").write_text(json.dumps(config | keys))
    return Driver(tmp_path / "model.json")


def test_the_queue_with_a_real_worker(tmp_path):
    driver, queue = queue_driver(tmp_path, reasoning_budget_tokens=64), tmp_path / "queue"
    with queue_worker(queue):
        assert [driver.step().action for _ in range(2)] == [actions.turn(30), actions.walk()]
    calls = sorted(queue.glob("seen/*"))
    requests = [json.loads((call / "request.json").read_text()) for call in calls]
    assert [(r["stage"], r["episode_step"]) for r in requests] == [
        ("planner_skill", 0),
        ("planner_skill", 1),
        ("verifier", 1),
    ]
    first, size = requests[0], (calls[0] / "image_01.png").stat().st_size
    assert (first["schema"], first["call_id"]) == ("humanclaw_vlm_queue_request_v1", calls[0].name)
    assert first["images"] == [{"image_file": "image_01.png", "media_type": "image/png", "bytes": size}]
    assert first["messages"][0]["content"][1]["image_url"] == {
        "stored_image_file": "image_01.png",
        "media_type": "image/png",
    }
    assert first["reasoning_budget_tokens"] == 64
    assert np.array_equal(Image.open(calls[0] / "image_01.png"), IMAGE)
    assert sorted(queue.glob("*/*")) == calls
    assert not driver.waits, "a half-written response is waited for, not failed"


def test_a_queue_worker_counts_reasoning_apart(tmp_path):
    usage = {"prompt_tokens": 9, "completion_tokens": 7, "num_reasoning_tokens": 50}
    driver = queue_driver(tmp_path)
    with queue_worker(tmp_path / "queue", completion(TURN, usage=usage).body):
        driver.step()
    assert driver.attempts[0].usage == Usage(input_tokens=9, visible_output_tokens=7, reasoning_tokens=50)


def test_a_queue_workers_errors(tmp_path):
    driver = queue_driver(tmp_path)
    with queue_worker(tmp_path / "queue", {"error": "CUDA out of memory"}):
        assert "out of memory" in driver.step().planner_error
    rejected = {"error": f"Error code: 401 - Incorrect API key provided: {KEY}"}
    with queue_worker(tmp_path / "queue", rejected), pytest.raises(PermanentError) as raised:
        driver.step()
    assert KEY not in str(raised.value)


def test_a_timed_out_request_is_withdrawn(tmp_path):
    assert "No queue worker answered" in queue_driver(tmp_path, timeout_s=0.01).step().planner_error
    assert not list(tmp_path.glob("queue/*/*"))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"temprature": 1}, "Did you mean 'temperature'"),
        ({"api_key": KEY}, "Did you mean 'api_key_env'"),
        ({"backend": "openai"}, "openai_compatible"),
        ({"base_url": "localhost:8000"}, "not a web address"),
        ({"base_url": "http://127.0.0.1000/v1"}, "not a web address"),
        ({"model": None, "model_env": "NO_SUCH_MODEL"}, "NO_SUCH_MODEL"),
        ({"model": None, "model_env": KEY}, "gives no model"),
        ({"backend": "filesystem_queue"}, "queue_dir"),
    ],
)
def test_a_bad_config_says_what_to_change(tmp_path, keys, words):
    (tmp_path / "model.json").write_text(json.dumps({"backend": "openai_compatible", "model": "toy"} | keys))
    with pytest.raises(ClawbackError, match=words) as raised:
        load_model_config(tmp_path / "model.json")
    assert KEY not in str(raised.value)


def test_recorded_settings_hold_no_address_or_secret(tmp_path):
    config = {"backend": "openai_compatible", "model": "toy", "base_url": f"http://me:{KEY}@localhost/v1", "_why": ""}
    (tmp_path / "m.json").write_text(
        json.dumps(config | {"extra_body": {"a": [{"api_key": KEY}], "top_k": 3}}), "utf-8-sig"
    )
    text = json.dumps(load_model_config(tmp_path / "m.json").answer_settings())
    assert ('"top_k": 3' in text, KEY in text, "localhost" in text) == (True, False, False)


def test_a_users_prompts(tmp_path):
    folder = shutil.copytree(DEFAULT_PROMPTS, tmp_path / "prompts")
    planner = folder / "planner.txt"
    planner.write_text(planner.read_text(), "utf-8-sig", newline="\r\n")
    assert load_prompts(folder).sha256 == load_prompts().sha256
    planner.write_text('$instruction It costs $5. {"action_id": 0}')
    assert load_prompts(folder).sha256 != load_prompts().sha256
    planner.write_text("$instructoin")
    with pytest.raises(ClawbackError, match="Did you mean 'instruction'"):
        load_prompts(folder)
    planner.unlink()
    with pytest.raises(ClawbackError, match=r"planner\.txt is missing"):
        load_prompts(folder)


def test_a_named_variable_wins_over_the_placeholder_beside_it(tmp_path, monkeypatch):
    path = tmp_path / "model.json"
    path.write_text('{"backend": "openai_compatible", "model": "replace-me", "model_env": "MY_MODEL"}')
    monkeypatch.delenv("MY_MODEL", raising=False)
    assert load_model_config(path).model == "replace-me"
    monkeypatch.setenv("MY_MODEL", "deployed")
    assert load_model_config(path).model == "deployed"
