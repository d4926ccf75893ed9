"""Recording one episode: opening its parts, going on after an interruption, and marking a failure."""

import contextlib
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from clawback.core import quaternion
from clawback.core.agent.replies import as_utf8
from clawback.core.agent.transport import RefusedError
from clawback.core.arrays import Floats
from clawback.core.environment import describe_environment
from clawback.core.errors import ClawbackError, PermanentError, PhysicsError, UsageError
from clawback.core.files import digest
from clawback.core.frames import COMMAND_WIDTH
from clawback.core.header import AgentInfo, Header, Parent
from clawback.core.physics.engines import open_simulator
from clawback.core.privacy import anonymous, quote_error, without_keys
from clawback.core.protocols import Agent, Camera, MotionGenerator, Simulator
from clawback.core.record import Record
from clawback.core.rollout import carry_out, command_chunks, run_episode
from clawback.core.scene.assets import Assets
from clawback.core.scene.episodes import Episode
from clawback.core.scene.floorplan import floor_plan
from clawback.core.scene.world import describe_world, resolve_goals
from clawback.core.settings import Settings
from clawback.core.state import Frames, Poses
from clawback.core.store import STORE_NAME, EndReason, Recording, Writer
from clawback.jobs.players import AgentChoice, MotionChoice
from clawback.replay.humanclaw.folder import MANIFEST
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


@dataclass(frozen=True)
class Parts:
    agent: Agent
    motion: MotionGenerator
    simulator: Simulator
    camera: Camera


@dataclass(frozen=True)
class Task:
    """One rollout to record."""

    folder: Path
    episode: Episode
    rollout_index: int
    settings: Settings
    agent: AgentChoice
    motion: MotionChoice
    notes: tuple[str, ...] = ()
    parent: Parent | None = None

    @property
    def seed(self) -> int:
        """The same on any worker and in any order, and different for each rollout."""
        return int(digest(self.settings.seed, self.episode.key, self.rollout_index)[:8], 16)

    @property
    def is_begun(self) -> bool:
        return (self.folder / STORE_NAME).exists()

    @contextlib.contextmanager
    def open(self, assets: Assets) -> Iterator[Parts]:
        motion, simulator = self.motion.open(assets.body), open_simulator(assets, self.settings)
        with (
            self.open_camera(assets) as camera,
            self.agent.open(assets, self.episode, self.settings.max_steps) as agent,
        ):
            yield Parts(agent, motion, simulator, camera)

    def open_camera(self, assets: Assets) -> contextlib.AbstractContextManager[Camera]:
        from clawback.render.ego import EgoCamera

        return contextlib.closing(EgoCamera(assets, resolve_goals(assets.scene, self.episode), self.settings.ego_size))

    def reset_motion(self, motion: MotionGenerator) -> Floats:
        start = np.asarray(motion.reset(*self.episode.start, self.seed), np.float32)
        if start.shape != (COMMAND_WIDTH,) or not np.isfinite(start).all():
            raise ClawbackError(
                f"The motion generator {self.motion.name} gave a start pose of shape {start.shape}. "
                f"Its reset must return {COMMAND_WIDTH} finite numbers."
            )
        return start

    def create(self, assets: Assets, start: Floats, reset: Frames) -> contextlib.AbstractContextManager[Writer]:
        world = describe_world(assets, self.episode, reset.poses)
        header = Header(
            episode=self.episode,
            rollout_index=self.rollout_index,
            settings=self.settings,
            agent=self.agent.info,
            origin="run",
            parent=self.parent,
            environment=describe_environment(),
            assets=assets.pins(self.folder),
            initial_xb_world_75=tuple(start.tolist()),
            pelvis_offset_m=assets.body.pelvis_offset_m,
            skeleton=assets.body.skeleton,
            world=world,
            contact_source="recorded",
            notes=self.notes,
        )
        plan = floor_plan(assets.scene, world.floor.height_m) if world.floor else None
        return Writer.create(self.folder, header, reset, plan)

    def require_own_folder(self) -> None:
        if (self.folder / MANIFEST).exists() or any(self.folder.glob("step*_percept_mid_low.json")):
            raise UsageError(
                f"{self.folder} holds a HumanCLAW rollout, which must stay as it is. Choose another --output."
            )

    def require_same(self, header: Header, assets: Assets | None = None) -> None:
        """Refuse to resume a recording that was begun in another way."""
        wanted = {"agent": self.agent.info, "settings": self.settings, "episode": self.episode, "parent": self.parent}
        recorded = header.model_dump(mode="json", include={*wanted, "origin"})
        now = {key: value and value.model_dump(mode="json") for key, value in wanted.items()} | {"origin": "run"}
        if assets:
            recorded |= {"scene": header.assets.scene, "body": header.assets.body}
            now |= {"scene": assets.scene.pins, "body": assets.body.pins}
        if differences := list(_differences(recorded, now)):
            more = f"; and {len(differences) - 8} more" if len(differences) > 8 else ""
            raise UsageError(
                f"Cannot resume {self.folder}, which was begun differently: {'; '.join(differences[:8])}{more}. "
                "Give the same model, settings and assets, or choose another --output."
            )


def _differences(recorded: object, now: object, name: str = "") -> Iterator[str]:
    if isinstance(recorded, Mapping) and isinstance(now, Mapping):
        for key in {**recorded, **now}:
            yield from _differences(recorded.get(key), now.get(key), f"{name}.{key}" if name else key)
    elif recorded != now:
        yield f"{name} was {str(recorded)[:64]} and is now {str(now)[:64]}"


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
