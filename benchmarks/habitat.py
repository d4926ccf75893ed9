"""Exact replay of the house rollout on Habitat. Run as a module, it prints how the two engines' results differ."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import FIXTURE_FLAGS, FIXTURES, HOUSE, Row, baseline, clawback, cold_and_warm
from clawback.core.errors import MissingError
from clawback.core.physics.habitat import require_habitat
from clawback.core.store import Recording
from clawback.replay.score import EpisodeScore, score_recording
from clawback.replay.score.result import FLAGS

JOB = "verify on Habitat"
ENGINES = ("habitat", "mujoco")


def measure(scratch: Path) -> Iterator[Row]:
    try:
        require_habitat()
    except MissingError:
        yield Row(JOB, remark="skipped: no patched Habitat-Sim")
        return
    timings = cold_and_warm(lambda cache: clawback("verify", HOUSE, *FIXTURE_FLAGS, cache=cache), repeats=1)
    yield Row(JOB, **timings, baseline=baseline("replay", 59.8))


def engine_table(scratch: Path) -> Iterator[str]:
    """Every fixture's commands on both engines, under the standard rules. A cell is Habitat's, then MuJoCo's."""
    for engine in ENGINES:
        clawback("replay", FIXTURES / "rollouts", "--engine", engine, "-o", scratch / engine, *FIXTURE_FLAGS)
    yield (
        "| Rollout | Steps | Greatest pelvis gap (m) | Final distance (m) | Collision steps | Disturbed objects "
        "| Their path (m) | Success flags that differ |"
    )
    yield "|---|---|---|---|---|---|---|---|"
    for name in sorted(path.name for path in (FIXTURES / "rollouts").iterdir()):
        yield _row(name, [Recording(scratch / engine / name / "rollout_00") for engine in ENGINES])


def _row(name: str, recordings: list[Recording]) -> str:
    paths = [recording.poses().root_position for recording in recordings]
    scores = [score_recording(recording, "standard") for recording in recordings]
    differing = [flag for flag in FLAGS if len({getattr(score.success, flag) for score in scores}) > 1]
    cells = [
        f"`{name}`",
        str(scores[0].body_scene.motion_steps),
        f"{np.linalg.norm(paths[0] - paths[1], axis=1).max(initial=0):.2f}",
        *(" / ".join(both) for both in zip(*map(_figures, scores), strict=True)),
        ", ".join(differing) or "none",
    ]
    return f"| {' | '.join(cells)} |"


def _figures(score: EpisodeScore) -> tuple[str, ...]:
    contact = score.body_scene
    return (
        f"{score.success.final_body_target_aabb_distance_m:.2f}",
        str(contact.collision_steps),
        str(contact.affected_dynamic_object_count),
        f"{contact.affected_object_path_length_sum_m:.1f}",
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print("\n".join(engine_table(Path(folder))))
