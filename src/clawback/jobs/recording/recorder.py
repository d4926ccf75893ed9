"""Recording one episode: from the start, going on after an interruption, and marking a failure."""

import contextlib
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from clawback.core import quaternion
from clawback.core.agent.replies import as_utf8
from clawback.core.agent.transport import RefusedError
from clawback.core.errors import ClawbackError, PermanentError, PhysicsError
from clawback.core.header import AgentInfo
from clawback.core.privacy import anonymous, quote_error, without_keys
from clawback.core.protocols import MotionGenerator
from clawback.core.record import Record
from clawback.core.rollout import carry_out, command_chunks, run_episode
from clawback.core.scene.assets import Assets
from clawback.core.settings import Settings
from clawback.core.state import Frames, Poses
from clawback.core.store import EndReason, Recording, Writer
from clawback.jobs.recording.task import Parts, Task
from clawback.replay.resimulate import resimulate
from clawback.verify.compare import first_difference

Work: TypeAlias = Literal["recorded", "resumed", "kept", "checked"]

_MOTION_TOLERANCE = 1e-3  # A learned generator's last bits differ between devices; physics takes the recorded ones.


class Rollout(Record):
    """What `run` or `branch` did for one rollout. After a dry run, `work` is "checked" and nothing is counted."""

    folder: Path
    work: Work
    agent: AgentInfo
    settings: Settings
    notes: tuple[str, ...] = ()
    end_reason: EndReason | None = None
    decisions: int | None = None
    frames: int | None = None
    model_calls: int | None = None
    planner_fallbacks: int | None = None
    verifier_fallbacks: int | None = None
    trajectory_digest: str | None = None

    @classmethod
    def of(cls, recording: Recording, work: Work) -> "Rollout":
        header, decisions = recording.header, recording.decisions
        return cls(
            folder=recording.folder,
            work=work,
            agent=header.agent,
            settings=header.settings,
            notes=header.notes,
            end_reason=recording.end_reason,
            decisions=len(decisions),
            frames=recording.frame_count,
            model_calls=len(recording.attempts),
            planner_fallbacks=sum(decision.planner_error is not None for decision in decisions),
            verifier_fallbacks=sum(decision.verifier_error is not None for decision in decisions),
            trajectory_digest=recording.trajectory_digest,
        )


def record(task: Task, assets: Assets) -> Rollout:
    """Record from the start. A recording that is already there is set aside."""
    with task.open(assets) as parts:
        start = task.reset_motion(parts.motion)
        reset = parts.simulator.reset(start)
        with task.create(assets, start, reset) as writer:
            go_on(parts, writer, reset.poses)
    return Rollout.of(Recording(task.folder), "recorded")


def resume(task: Task, assets: Assets) -> Rollout:
    """Replay the committed steps, then go on. A finished recording is checked and kept."""
    with Writer.resume(task.folder) as writer:
        (recording := Recording(task.folder)).check()
        task.require_same(recording.header, assets)
        if writer:
            with task.open(assets) as parts:
                require_same_physics(recording, resimulate(recording, parts.simulator))
                _restore_motion(task, parts.motion, recording)
                carried_out = bool(np.diff(recording.step_starts)[-1:].all())
                go_on(parts, writer, recording.pose_before(recording.frame_count), pending=not carried_out)
    return Rollout.of(Recording(task.folder), "resumed" if writer else "kept")


def go_on(parts: Parts, writer: Writer, pose: Poses, pending: bool = False) -> None:
    """Run to the end, or mark the recording failed. `pending`: the last decision is saved but has no frames yet."""
    try:
        if pending and not (action := writer.decisions[-1].action).is_stop:
            pose = carry_out(action, len(writer.decisions) - 1, parts.motion, parts.simulator, writer)
        run_episode(parts.agent, parts.motion, parts.simulator, parts.camera, writer, pose)
    except Exception as error:
        with contextlib.suppress(OSError):  # On a full disk the recording stays unfinished, which is as safe.
            writer.fail(_end_reason(error), _shareable(error))
        raise


def _shareable(error: Exception) -> str:
    message = without_keys(str(error))[:1000] if isinstance(error, ClawbackError) else quote_error(error, 1000)
    return anonymous(as_utf8(message))


def _end_reason(error: Exception) -> EndReason:
    if isinstance(error, PhysicsError):
        return "physics_error"
    return "model_error" if isinstance(error, PermanentError | RefusedError) else "error"


def require_same_physics(recording: Recording, replay: Iterable[Frames]) -> None:
    if difference := first_difference(recording, iter(replay)):
        raise ClawbackError(
            f"{recording.folder} does not replay exactly here: {difference.field} of {difference.body} differs at "
            f"frame {difference.frame}. Use the platform and engine version that `clawback info` shows for it."
        )


def follow(motion: MotionGenerator, recording: Recording, steps: range) -> int | None:
    """Take the generator through recorded steps. Returns the first for which it gives other commands, if any."""
    for step, commands in command_chunks(recording):
        if step in steps:
            again = np.asarray(motion.generate(recording.decisions[step].action, step))
            if again.shape != commands.shape or not np.allclose(again, commands, rtol=0, atol=_MOTION_TOLERANCE):
                return step
    return None


def restore_prefix(task: Task, motion: MotionGenerator, recording: Recording, steps: int) -> bool:
    """Bring the generator to where a branch leaves its parent, and say whether it had to start there from standing.

    It has to if another generator made the earlier steps, as in a replay of an import.
    """
    start = task.reset_motion(motion)
    if follow(motion, recording, range(steps)) is None:
        return False
    frame = int(recording.step_starts[steps])
    last = recording.commands(frame - 1, frame)[0]
    x, _, z = quaternion.rotate(quaternion.from_rotvec(last[3:6]), (0.0, 0.0, 1.0))
    motion.reset(task.episode.start[0] + last[:3] - start[:3], math.atan2(x, z), task.seed)
    return True


def _restore_motion(task: Task, motion: MotionGenerator, recording: Recording) -> None:
    branched_at = (task.parent and task.parent.step) or 0
    restore_prefix(task, motion, recording, branched_at)
    if (step := follow(motion, recording, range(branched_at, len(recording.decisions)))) is not None:
        raise ClawbackError(
            f"Cannot resume {task.folder}: the motion generator {task.motion.name} no longer gives the recorded "
            f"commands of step {step}. Use the version that began it, or run again without --resume."
        )
