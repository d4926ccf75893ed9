"""A cheap episode through the real loop and store, and a program that records it under SIGKILL.

Its simulator carries state from step to step, so a step that is lost, repeated or misplaced changes the digest.
"""

import itertools
import os
import signal
import sys
from pathlib import Path

import filelock  # noqa: F401 - loaded once, before the forks
import numpy as np

from clawback.core import actions
from clawback.core.decisions import Attempt, Decision
from clawback.core.header import AgentInfo, AssetPins, Header, World
from clawback.core.protocols import View
from clawback.core.rollout import carry_out, command_chunks, run_episode
from clawback.core.scene.episodes import Episode
from clawback.core.settings import Settings
from clawback.core.state import Contacts, Frames, Pairs, Poses
from clawback.core.store import STORE_NAME, Recording, Writer
from clawback.core.store.layout import STAGING_FOLDER


class Parts:
    """Agent, motion, simulator and camera in one. `tell` hears of each model call and of each commit that returned."""

    def __init__(self, tell, frames_a_step):
        self.tell, self.frames_a_step, self.frame, self.position = tell, frames_a_step, 0, np.zeros(3, np.float32)

    def decide(self, observation):
        self.tell(f"frames {self.frame}")
        if not observation.calls.saved:
            observation.calls.add(Attempt(step=observation.step, stage="planner", reply="walk"), "prompt")
            self.tell(f"calls {observation.step + 1}")
        return Decision(action=actions.walk())

    def generate(self, action, step):
        self.tell(f"decisions {step + 1}")
        return np.random.default_rng(step).normal(size=(self.frames_a_step, 75))

    def step(self, commands):
        frames = np.arange(self.frame, self.frame + len(commands))
        path = self.position + np.cumsum(commands[:, :3], axis=0)
        self.frame, self.position = self.frame + len(commands), path[-1]
        return _frames(path, frames)

    def observe(self, pose):
        return View(np.full((16, 16, 3), self.frame % 256, np.uint8), self.frame)


def _frames(path, frames):
    rotations = np.tile([0, 0, 0, 1.0], (len(path), 54, 1))
    poses = Poses(path, rotations[:, 0], rotations, np.stack([path, -path], axis=1), rotations[:, :2])
    zeros = np.zeros_like(frames)
    return Frames(poses, Contacts(frames, zeros, zeros, path, path[:, 0]), Pairs(frames, zeros + 1, zeros + 2))


def header(steps):
    return Header(
        episode=Episode(scene_id="room", episode_id="0", object_category="tv", init_offset=(0, 0, 0), init_yaw=0),
        settings=Settings(max_steps=steps, ego_size=(16, 16)),
        agent=AgentInfo(kind="custom", name="walker"),
        origin="run",
        environment={},
        assets=AssetPins(scene={}, body={}),
        initial_xb_world_75=(0.0,) * 75,
        pelvis_offset_m=(0, 0, 0),
        skeleton=None,
        world=World(names=("stage", "cup", "ball"), dynamic=(1, 2), goals=None, floor=None),
        contact_source="recorded",
    )


def record(folder, steps=2, tell=lambda news: None, frames_a_step=15):
    """Record the episode, or go on with it if it was begun."""
    parts, reset = Parts(tell, frames_a_step), _frames(np.zeros((1, 3)), np.array([-1]))
    begun = (folder / STORE_NAME).exists()
    with Writer.resume(folder) if begun else Writer.create(folder, header(steps), reset) as writer:
        if writer:
            chunks = [commands for _, commands in command_chunks(Recording(folder))]
            pose = [reset, *map(parts.step, chunks)][-1].poses[-1:]
            if len(chunks) < len(writer.decisions):
                pose = carry_out(writer.decisions[-1].action, len(chunks), parts, parts, writer)
            run_episode(parts, parts, parts, parts, writer, pose)
    return Recording(folder)


def _record_until_write(folder, fatal_write):
    """In a child that is killed just before its nth write: a rename, a removal or a change in place. True if it was.

    The writes that fill a new store's staging folder count as one, since no reader looks there.
    """
    if pid := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return bool(status)
    told, writes = folder.with_suffix(".told").open("a", buffering=1), itertools.count()

    def watch(event, arguments):
        opens = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        in_place = (opens or event == "os.remove") and os.path.lexists(arguments[0])
        renames = event == "os.rename" and (STAGING_FOLDER not in str(arguments[1]) or "journal" in str(arguments[1]))
        if (in_place or renames) and next(writes) == fatal_write:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    record(folder, tell=lambda news: print(news, file=told))
    os._exit(0)


def main(root):
    """One folder for each write of the episode. Every tenth is killed a second time, as it recovers."""
    record(root / "unbroken")
    for write in itertools.count():
        if not _record_until_write(root / f"killed{write:04d}", write):
            return
        if write % 10 == 0:
            _record_until_write(root / f"killed{write:04d}", 1 + write % 7)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
