"""`run`: episodes recorded with a model, the scripted agent or the user's own."""

import contextlib
import functools
import tempfile
import uuid
from dataclasses import dataclass, field
from pathlib import Path

from clawback.batch import BatchOptions, Job, Outcome, run_jobs
from clawback.batch.options import MAX_TIMEOUT_S
from clawback.core.choices import Engine
from clawback.core.errors import ClawbackError, UsageError
from clawback.core.physics.engines import open_simulator
from clawback.core.scene.assets import AssetOptions, Assets
from clawback.core.scene.body import load_body
from clawback.core.scene.plan import PlannedRollout, extend_plan
from clawback.core.scene.world import resolve_goals
from clawback.core.store import Recording, rollout_folder
from clawback.jobs.config import DEFAULT_PROFILE, PAPER_PROFILE, config
from clawback.jobs.metrics import metrics as score_tree
from clawback.jobs.metrics import write_metrics
from clawback.jobs.recording import recorder
from clawback.jobs.recording.conditions import Places, departures, find_places, require_profile, resolve_settings
from clawback.jobs.recording.players import AgentFactory, MotionFactory, choose_agent, choose_motion
from clawback.jobs.recording.recorder import Rollout
from clawback.jobs.recording.selection import Selection
from clawback.jobs.recording.task import Task
from clawback.replay.score import Rules

MAX_ROLLOUTS = 1000


def run(
    output: str | Path,
    episodes: str | Path = "one",
    *,
    scene_id: str | None = None,
    episode_id: str | int | None = None,
    object_category: str | None = None,
    n_rollouts: int = 1,
    model_config: str | Path | None = None,
    prompts: str | Path | None = None,
    agent: str | AgentFactory | None = None,
    motion: str | MotionFactory | None = None,
    weights_root: str | Path | None = None,
    device: str = "auto",
    profile: str | Path | None = None,
    engine: Engine | None = None,
    max_steps: int | None = None,
    seed: int = 0,
    video: bool = False,
    metrics: bool = False,
    resume: bool = False,
    dry_run: bool = False,
    assets: AssetOptions = AssetOptions(),
    batch: BatchOptions = BatchOptions(),
) -> list[Outcome[Rollout]]:
    """Record each selected episode under `output`. `episodes` is "one", "val100", "fullval" or a JSON list.

    With neither `model_config` nor `agent` the scripted agent acts, and with no assets it acts in a generated home.
    `dry_run` loads all that the run would need, calls no model and leaves `output` untouched.
    """
    if not 1 <= n_rollouts <= MAX_ROLLOUTS:
        raise UsageError(f"--n-rollouts is {n_rollouts}. Give 1 to {MAX_ROLLOUTS}.")
    output, chosen = (
        Path(output).absolute(),
        config(profile or (PAPER_PROFILE if assets.humanclaw else DEFAULT_PROFILE)),
    )
    require_profile(chosen, engine, bool(motion or weights_root), assets)
    player = choose_agent(model_config, prompts, agent)
    mover = choose_motion(
        motion or ("learned" if weights_root else chosen.motion), weights_root, assets.humanclaw, device
    )
    settings = resolve_settings(chosen, engine, mover, max_steps, seed)
    with tempfile.TemporaryDirectory() if dry_run else contextlib.nullcontext(output) as generated:
        places = find_places(chosen, assets, Path(generated))
        notes = departures(chosen, settings, load_body(places.urdf), mover, player.info)
        tasks = [
            Task(rollout_folder(output, episode, index), episode, index, settings, player, mover, notes)
            for episode in Selection(episodes, scene_id, episode_id, object_category).select(places.episodes_dir)
            for index in range(n_rollouts)
        ]
        worker = _Worker(places, video, chosen.metrics if metrics else None)
        jobs = [_job(task, worker, resume, dry_run) for task in tasks]
        if dry_run:
            return run_jobs(jobs, batch)
    extend_plan(output, (PlannedRollout.of(task.episode, task.rollout_index) for task in tasks))
    outcomes = run_jobs(jobs, batch)
    if metrics and any(task.is_begun for task in tasks):
        score_tree(output, chosen.metrics, write_json=True, batch=BatchOptions(batch.workers))
    return outcomes


def derive(folder: Path, assets: Assets, video: bool, rules: Rules | None) -> None:
    """Scores and videos are made from the finished recording, so asking for them cannot change it."""
    if rules:
        write_metrics(Recording(folder), rules)
    if video:
        from clawback.jobs.render import render_recording

        render_recording(Recording(folder), assets, folder)


@dataclass(frozen=True)
class _Worker:
    places: Places
    video: bool
    rules: Rules | None
    run_id: uuid.UUID = field(default_factory=uuid.uuid4)

    def record(self, task: Task, resume: bool) -> Rollout:
        assets = self.places.load(task.episode.scene_id)
        rollout = (recorder.resume if resume and task.is_begun else recorder.record)(task, assets)
        derive(task.folder, assets, self.video, self.rules)
        return rollout

    def record_again(self, task: Task, earlier_digest: str | None) -> Rollout:
        """After a lost attempt: go on with what it recorded, but never take an earlier run's result for its own."""
        found = _readable(task)
        return self.record(task, resume=found is not None and found.content_digest != earlier_digest)

    def check(self, task: Task, resume: bool) -> Rollout:
        assets = self.places.load(task.episode.scene_id)
        resolve_goals(assets.scene, task.episode)
        if resume and task.is_begun:
            task.require_same(Recording(task.folder).header, assets)
        if (key := (self.run_id, task.episode.scene_id)) not in _checked:
            task.motion.load_every_skill()
            reset = open_simulator(assets, task.settings).reset(task.reset_motion(task.motion.open(assets.body)))
            with task.open_camera(assets) as camera:
                camera.observe(reset.poses)
            _checked.add(key)
        return Rollout(
            folder=task.folder, work="checked", agent=task.agent.info, settings=task.settings, notes=task.notes
        )


_checked: set[tuple[uuid.UUID, str]] = set()  # The scenes that this process has simulated and drawn in a dry run.


def _job(task: Task, worker: _Worker, resume: bool, dry_run: bool) -> Job[Rollout]:
    """What is already in the rollout's folder is looked at here, so that a refusal comes before any model call."""
    task.require_own_folder()
    earlier = _readable(task)
    if resume and earlier:
        task.require_same(earlier.header)
    call = functools.partial(worker.check if dry_run else worker.record, task, resume)
    retry = functools.partial(worker.record_again, task, earlier.content_digest if earlier else None)
    call_s = task.agent.model[0].timeout_s if task.agent.model else 60
    return Job(
        name=f"{task.episode.key}/{task.folder.name}",
        call=call,
        group=task.episode.scene_id,
        retry=None if resume or dry_run else retry,
        timeout_s=min(3600 + 2 * call_s * task.settings.max_steps, MAX_TIMEOUT_S),
        uses_gpu=True,
    )


def _readable(task: Task) -> Recording | None:
    """A damaged recording is left to its own job, which reports it or sets it aside."""
    try:
        return Recording(task.folder) if task.is_begun else None
    except ClawbackError:
        return None
