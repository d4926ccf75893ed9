"""The loop: observe, decide, generate, simulate, record."""

from collections.abc import Iterator

import numpy as np

from clawback.core.actions import Action
from clawback.core.arrays import Floats
from clawback.core.errors import ClawbackError
from clawback.core.frames import COMMAND_WIDTH
from clawback.core.protocols import Agent, Camera, MotionGenerator, Observation, Simulator
from clawback.core.state import Poses
from clawback.core.store import Recording, Writer


def run_episode(
    agent: Agent, motion: MotionGenerator, simulator: Simulator, camera: Camera, writer: Writer, pose: Poses
) -> None:
    """Go on from `pose` until Stop or the step limit, then seal the recording."""
    history, header = writer.decisions, writer.header
    while not (stopped := bool(history) and history[-1].action.is_stop) and len(history) < header.settings.max_steps:
        step, view = len(history), camera.observe(pose)
        seen = Observation(step, header.episode.instruction, view.image, history, writer, pose, view.target_pixels)
        decision = agent.decide(seen)
        writer.add_decision(decision, view)
        if not decision.action.is_stop:
            pose = carry_out(decision.action, step, motion, simulator, writer)
    writer.finish("stop" if stopped else "step_limit")


def carry_out(action: Action, step: int, motion: MotionGenerator, simulator: Simulator, writer: Writer) -> Poses:
    """Generate, simulate and record the last decision's frames, and return the final one."""
    commands = np.asarray(motion.generate(action, step), np.float32)
    if commands.shape[1:] != (COMMAND_WIDTH,) or not len(commands) or not np.isfinite(commands).all():
        raise ClawbackError(
            f"At step {step} the motion generator gave an array of shape {commands.shape} that is not rows of "
            f"{COMMAND_WIDTH} finite numbers. Check the generator or its weights."
        )
    frames = simulator.step(commands)
    writer.add_frames(commands, frames)
    return frames.poses[-1:]


def command_chunks(recording: Recording) -> Iterator[tuple[int, Floats]]:
    """Each step that made frames, with its commands."""
    commands, starts = recording.commands(), recording.step_starts
    for step in range(len(recording.decisions)):
        if starts[step + 1] > starts[step]:
            yield step, commands[starts[step] : starts[step + 1]]
