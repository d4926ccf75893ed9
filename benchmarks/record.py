"""What recording a step costs in the house, without the model's time and the ego image."""

import dataclasses
import json
import resource
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from benchmarks.harness import FIXTURES, HOUSE, Row, Timing
from clawback.core.actions import parse_action
from clawback.core.decisions import Decision, Plan
from clawback.core.files import read_npz
from clawback.core.protocols import View
from clawback.core.scene.assets import AssetOptions
from clawback.core.settings import Settings
from clawback.jobs.config import config
from clawback.jobs.recording import recorder
from clawback.jobs.recording.conditions import find_places
from clawback.jobs.recording.players import choose_agent, choose_motion
from clawback.jobs.recording.selection import Selection
from clawback.jobs.recording.task import Task

STEPS = 100
TARGET_MS = 25


def measure(scratch: Path) -> Iterator[Row]:
    runs = sorted((_record(scratch / f"rollout_{number}") for number in range(3)), key=lambda run: run[0].seconds)
    timing, parts = runs[1]
    shares = ", ".join(f"{name} {1000 * seconds / STEPS:.1f}" for name, seconds in parts.items())
    remark = (
        f"{1000 * timing.seconds / STEPS:.1f} ms a step (target {TARGET_MS}); "
        f"CPU {1000 * timing.cpu_seconds / STEPS:.1f} ms: {shares}"
    )
    yield Row(f"record {STEPS} steps, without model or image", timing, remark=remark)


def _record(folder: Path) -> tuple[Timing, Counter]:
    """The house rollout's own actions and reasoning, through the generator, physics and store, sealing included."""
    options = AssetOptions(FIXTURES / "homes", FIXTURES / "body", FIXTURES / "episodes")
    places = find_places(config(), options, folder)
    (episode,) = Selection(scene_id="house").select(places.episodes_dir)
    players = choose_agent(None, None, _HouseAgent), choose_motion("procedural", None, None, "cpu")
    task = Task(folder, episode, 0, Settings(max_steps=STEPS, ego_size=(16, 16)), *players)
    assets, spent, blank = places.load("house"), Counter(), View(np.zeros((16, 16, 3), np.uint8), 0)
    with task.open(assets) as parts:
        start = task.reset_motion(parts.motion)
        reset = parts.simulator.reset(start)
        parts = dataclasses.replace(
            parts,
            motion=SimpleNamespace(generate=_timed(parts.motion.generate, spent, "motion")),
            simulator=SimpleNamespace(step=_timed(parts.simulator.step, spent, "physics")),
            camera=SimpleNamespace(observe=lambda _: blank),
        )
        with task.create(assets, start, reset) as writer:
            wall, cpu = time.perf_counter(), time.process_time()
            recorder.go_on(parts, writer, reset.poses)
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    spent["store"] = cpu - spent.total()
    return Timing(wall, cpu, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3), spent


class _HouseAgent:
    def __init__(self) -> None:
        texts = read_npz(HOUSE / "trajectory_before.npz")["step_action_text"]
        replies = (
            json.loads(path.read_text())["response"] for path in sorted(HOUSE.glob("step*_percept_mid_low.json"))
        )
        self._decisions = [
            Decision(action=parse_action(str(text)), plan=Plan(**{name: reply[name] for name in Plan.model_fields}))
            for text, reply in zip(texts, replies, strict=True)
        ]

    def decide(self, observation):
        return self._decisions[observation.step]


def _timed(function, spent: Counter, name: str):
    def call(*arguments):
        start = time.process_time()
        result = function(*arguments)
        spent[name] += time.process_time() - start
        return result

    return call
