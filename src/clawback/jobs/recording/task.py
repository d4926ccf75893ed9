"""One rollout to record: its parts, its header, and whether a folder may hold it."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from clawback.core.arrays import Floats
from clawback.core.environment import describe_environment
from clawback.core.errors import ClawbackError, UsageError
from clawback.core.files import digest
from clawback.core.frames import COMMAND_WIDTH
from clawback.core.header import Header, Parent
from clawback.core.physics.engines import open_simulator
from clawback.core.protocols import Agent, Camera, MotionGenerator, Simulator
from clawback.core.scene.assets import Assets
from clawback.core.scene.episodes import Episode
from clawback.core.scene.floorplan import floor_plan
from clawback.core.scene.world import describe_world, resolve_goals
from clawback.core.settings import Settings
from clawback.core.state import Frames
from clawback.core.store import STORE_NAME, Writer
from clawback.jobs.recording.players import AgentChoice, MotionChoice
from clawback.replay.humanclaw.folder import holds_rollout


@dataclass(frozen=True)
class Parts:
    agent: Agent
    motion: MotionGenerator
    simulator: Simulator
    camera: Camera


@dataclass(frozen=True)
class Task:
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
        if holds_rollout(self.folder):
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
