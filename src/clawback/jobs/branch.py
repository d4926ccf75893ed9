"""`branch`: a recording replayed up to one decision, and carried on differently."""

import dataclasses
import itertools
from pathlib import Path

import numpy as np

from clawback.batch import Job, Outcome, run_jobs
from clawback.core.actions import Action, parse_action
from clawback.core.decisions import Decision, Plan
from clawback.core.errors import ClawbackError, MissingError, UsageError
from clawback.core.header import Parent
from clawback.core.protocols import Camera, View
from clawback.core.scene.assets import AssetOptions, Assets
from clawback.core.settings import MAX_STEPS
from clawback.core.state import Frames
from clawback.core.store import Recording, Writer, rollout_folder
from clawback.jobs.inputs.search import Source
from clawback.jobs.inputs.sources import find_sources, open_assets
from clawback.jobs.recording import recorder
from clawback.jobs.recording.players import AgentFactory, MotionChoice, MotionFactory, choose_agent, choose_motion
from clawback.jobs.recording.recorder import Rollout
from clawback.jobs.recording.task import Task
from clawback.jobs.run import derive
from clawback.replay.resimulate import resimulate
from clawback.replay.score import Rules


def branch(
    rollout: str | Path,
    at: int,
    output: str | Path,
    *,
    action: str | Action | None = None,
    model_config: str | Path | None = None,
    prompts: str | Path | None = None,
    agent: str | AgentFactory | None = None,
    motion: str | MotionFactory | None = None,
    weights_root: str | Path | None = None,
    device: str = "auto",
    max_steps: int | None = None,
    video: bool = False,
    metrics: bool = False,
    resume: bool = False,
    assets: AssetOptions = AssetOptions(),
) -> Outcome[Rollout]:
    """Keep the decisions before step `at`, take `action` there if one is given, and let an agent go on.

    The agent is chosen as in `run`. The engine and settings are the parent's, as is the motion unless another is named.
    """
    source, parent = _open_parent(Path(rollout))
    header, forced = parent.header, _as_action(action)
    max_steps = header.settings.max_steps if max_steps is None else max_steps
    _check_step(parent, at, max_steps)
    mover = _choose_motion(parent, motion, weights_root, assets, device)
    changes = {"motion": mover.name, "motion_sha256": mover.sha256, "max_steps": max_steps}
    chosen = f", which was set to {forced.text}" if forced else ""
    task = Task(
        folder=rollout_folder(Path(output).absolute(), header.episode, header.rollout_index),
        episode=header.episode,
        rollout_index=header.rollout_index,
        settings=header.settings.model_copy(update=changes),
        agent=choose_agent(model_config, prompts, agent),
        motion=mover,
        notes=(*header.notes, f"Branched at step {at}{chosen}. The agent before it: {header.agent.name}."),
        parent=Parent(relation="branch", content_digest=parent.content_digest, step=at),
    )
    task.require_own_folder()
    if task.folder.exists() and task.folder.samefile(parent.folder):
        raise UsageError(f"The branch would take the place of its parent, {parent.folder}. Choose another --output.")

    def work() -> Rollout:
        found = open_assets(source, parent, assets)
        resumable = resume and task.is_begun and _has_left_parent(task, at, forced)
        result = recorder.resume(task, found) if resumable else _record(task, found, parent, at, forced)
        derive(task.folder, found, video, Rules() if metrics else None)
        return result

    return run_jobs([Job(f"{header.episode.key}/{task.folder.name}", work)])[0]


def _open_parent(path: Path) -> tuple[Source, Recording]:
    source, *others = find_sources(path)
    if others:
        raise UsageError(f"{path} holds {len(others) + 1} rollouts. Name the folder of one.")
    if source.kind == "humanclaw" or (parent := Recording(source.path)).header.origin == "import":
        raise UsageError(
            f"{path} was simulated by HumanCLAW. Make a recording of it with `clawback replay {path} --output DIR "
            "--engine mujoco|habitat`, and branch that."
        )
    parent.check()
    if parent.header.episode.goals is None or parent.header.contact_source != "recorded":
        raise UsageError(f"{path} lacks goals or recorded contacts. Replay it with --episodes-dir and --engine mujoco.")
    return source, parent


def _as_action(action: str | Action | None) -> Action | None:
    try:
        return parse_action(action) if isinstance(action, str) else action
    except ClawbackError as error:
        raise UsageError(f"--action: {error}") from None


def _check_step(parent: Recording, at: int, max_steps: int) -> None:
    moved = int(np.count_nonzero(np.diff(parent.step_starts)))
    if not 0 <= at <= moved:
        raise UsageError(f"--at is {at}, but {parent.folder} can be left at steps 0 to {moved}. Give one of those.")
    if not at < max_steps <= MAX_STEPS:
        raise UsageError(f"A limit of {max_steps} steps allows no step {at}. Give --max-steps {at + 1} to {MAX_STEPS}.")


def _choose_motion(
    parent: Recording,
    motion: str | MotionFactory | None,
    weights_root: str | Path | None,
    assets: AssetOptions,
    device: str,
) -> MotionChoice:
    settings = parent.header.settings
    if not motion and settings.motion not in ("procedural", "learned", "imported"):
        raise MissingError(f"{parent.folder} was moved by {settings.motion}. Name it, or another, with --motion.")
    default = "learned" if weights_root or settings.motion == "learned" else "procedural"
    mover = choose_motion(motion or default, weights_root, assets.humanclaw, device)
    if not motion and settings.motion_sha256 not in (None, mover.sha256):
        raise UsageError(f"{weights_root} does not hold the parent's weights. Give those, or add --motion learned.")
    return mover


def _has_left_parent(task: Task, at: int, forced: Action | None) -> bool:
    """Whether an earlier attempt got past the copied steps. If not, it holds nothing of its own and is begun again."""
    begun = Recording(task.folder)
    task.require_same(begun.header)
    if begun.header.notes[: len(task.notes)] != task.notes:
        raise UsageError(f"Cannot resume {task.folder}, which was begun with another --action. Give the same one.")
    return len(begun.decisions) > at if forced else int(np.count_nonzero(np.diff(begun.step_starts))) >= at


def _record(task: Task, assets: Assets, parent: Recording, at: int, forced: Action | None) -> Rollout:
    with task.open(assets) as parts:
        reset, *steps = itertools.islice(resimulate(parent, parts.simulator), at + 1)
        recorder.require_same_physics(parent, [reset, *steps])
        notes = list(task.notes)
        if recorder.restore_prefix(task, parts.motion, parent, at):
            notes.append(f"Another generator made the earlier steps, so motion starts from standing at step {at}.")
        if at and parent.image(0) is None:
            notes.append(f"The parent kept no images, so those before step {at} were drawn afterwards.")
        start = np.array(parent.header.initial_xb_world_75, np.float32)
        with dataclasses.replace(task, notes=tuple(notes)).create(assets, start, reset) as writer:
            _copy_steps(parent, steps, parts.camera, writer)
            pose = parent.pose_before(int(parent.step_starts[at]))
            if forced:
                plan = Plan(low_level_action_reasoning="This action was set for the branch.", action_name=forced.text)
                writer.add_decision(Decision(action=forced, plan=plan), parts.camera.observe(pose))
            recorder.go_on(parts, writer, pose, pending=forced is not None)
    return Rollout.of(Recording(task.folder), "recorded")


def _copy_steps(parent: Recording, steps: list[Frames], camera: Camera, writer: Writer) -> None:
    calls = zip(parent.attempts, parent.prompts(), strict=True)
    by_step = {step: list(group) for step, group in itertools.groupby(calls, lambda call: call[0].step)}
    for step, frames in enumerate(steps):
        start, stop = map(int, parent.step_starts[step : step + 2])
        for attempt, prompt in by_step.get(step, ()):
            writer.add(attempt, prompt)
        image, counts = parent.image(step), parent.target_pixels
        seen = None if image is None or counts is None else View(image, int(counts[step]))
        writer.add_decision(parent.decisions[step], seen or camera.observe(parent.pose_before(start)))
        writer.add_frames(parent.commands(start, stop), frames)
