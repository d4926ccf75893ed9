"""`clawback run`, and the options that `branch` shares with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from clawback.batch import Outcome
from clawback.cli.console import finish, note, say, say_json, show_table, values
from clawback.cli.options import AssetOptions, BatchOptions, Json, Output, command
from clawback.core.choices import Engine

if TYPE_CHECKING:
    from clawback.jobs.recording.recorder import Rollout


def _option(panel: str, metavar: str, about: str, envvar: str | None = None) -> object:
    return typer.Option(metavar=metavar, help=about, rich_help_panel=panel, envvar=envvar)


WeightsRoot: TypeAlias = Annotated[
    Path | None, _option("Motion", "DIR", "The learned model's checkpoints.", "CLAWBACK_WEIGHTS_ROOT")
]


@dataclass
class RecordingOptions:
    """Keywords of both `run` and `branch`."""

    model_config: Annotated[Path | None, _option("Agent", "FILE", "A model config. Default: a scripted agent.")] = None
    prompts: Annotated[Path | None, _option("Agent", "DIR", "Prompt templates to use instead of ours.")] = None
    agent: Annotated[str | None, _option("Agent", "FILE.py:NAME", "Your own agent.")] = None
    motion: Annotated[str | None, _option("Motion", "NAME", "procedural, learned, or your own FILE.py:NAME.")] = None
    weights_root: WeightsRoot = None
    device: Annotated[str, _option("Motion", "auto|cpu|cuda", "Where the learned model runs.")] = "auto"
    max_steps: Annotated[int | None, typer.Option(metavar="N", help="The most decisions in an episode.")] = None
    video: Annotated[bool, typer.Option("--video", help="Also write ego.mp4 and exo.mp4.")] = False
    metrics: Annotated[bool, typer.Option("--metrics", help="Also write the scores.")] = False
    resume: Annotated[bool, typer.Option("--resume", help="Go on from what is in the output folder.")] = False


def register(app: typer.Typer) -> None:
    @command(app, "run", "rollout", recording=RecordingOptions)
    def run(
        *,
        output: Output,
        episodes: Annotated[str, _option("Episodes", "SET", "one, val100, fullval, or a JSON list.")] = "one",
        scene_id: Annotated[str | None, _option("Episodes", "ID", "Only this scene.")] = None,
        episode_id: Annotated[str | None, _option("Episodes", "ID", "Only this episode.")] = None,
        object_category: Annotated[str | None, _option("Episodes", "NAME", "Only this kind of goal.")] = None,
        n_rollouts: Annotated[int, _option("Episodes", "N", "Rollouts of each episode.")] = 1,
        recording: RecordingOptions,
        assets: AssetOptions,
        batch: BatchOptions,
        profile: Annotated[
            str | None, typer.Option(metavar="NAME|FILE", help="Default: default, or with --humanclaw the paper's.")
        ] = None,
        engine: Annotated[Engine | None, typer.Option(help="Default: the profile's.")] = None,
        seed: Annotated[int, typer.Option(metavar="N", help="Varies the motion's noise.")] = 0,
        dry_run: Annotated[bool, typer.Option("--dry-run", help="Check every asset, and call no model.")] = False,
        as_json: Json = False,
    ) -> None:
        """Record episodes with a model, the scripted agent or your own."""
        from clawback.jobs.run import run

        outcomes = run(
            output,
            episodes,
            scene_id=scene_id,
            episode_id=episode_id,
            object_category=object_category,
            n_rollouts=n_rollouts,
            profile=profile,
            engine=engine,
            seed=seed,
            dry_run=dry_run,
            assets=assets,
            batch=batch,
            **vars(recording),
        )
        list_rollouts(outcomes, as_json)


def list_rollouts(outcomes: Sequence[Outcome["Rollout"]], as_json: bool) -> None:
    rollouts = values(outcomes)
    if as_json:
        for rollout in rollouts:
            say_json(rollout.model_dump(mode="json"), indent=None)
    elif rollouts:
        say(_conditions(rollouts[0]))
        if rollouts[0].work == "checked":
            say(f"Ready: {len(rollouts)} of {len(outcomes)} rollouts. No model was called, and nothing was written.")
        else:
            columns = "Rollout", "Now", "Ended by", "Decisions", "Model calls", "Fallbacks"
            show_table(columns, map(_row, rollouts), left=3)
    for text in dict.fromkeys(text for rollout in rollouts for text in rollout.notes):
        note(text)
    finish(outcomes)


def _conditions(rollout: "Rollout") -> str:
    agent, settings = rollout.agent, rollout.settings
    who = "scripted (it reads the map; no model)" if agent.kind == "scripted" else f"{agent.name} ({agent.kind})"
    return f"Agent: {who}. Profile: {settings.profile}. Engine: {settings.engine}. Motion: {settings.motion}."


def _row(rollout: "Rollout") -> tuple[object, ...]:
    here, counts = Path.cwd(), {"planner": rollout.planner_fallbacks, "verifier": rollout.verifier_fallbacks}
    return (
        rollout.folder.relative_to(here) if rollout.folder.is_relative_to(here) else rollout.folder,
        rollout.work,
        str(rollout.end_reason).replace("_", " "),
        rollout.decisions,
        rollout.model_calls,
        ", ".join(f"{count} {stage}" for stage, count in counts.items() if count) or 0,
    )
