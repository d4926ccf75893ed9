"""`replay`: a rollout's commands simulated again, into a new recording."""

import functools
from pathlib import Path

from clawback.batch import BatchOptions, Outcome
from clawback.core.choices import Engine
from clawback.core.errors import MissingError, PhysicsError
from clawback.core.physics.engines import open_simulator
from clawback.core.scene.assets import AssetOptions
from clawback.core.settings import Settings
from clawback.core.store import Recording, intact_recording, write_recording
from clawback.jobs.info import RecordingInfo, describe
from clawback.jobs.inputs.pixels import with_counted_pixels
from clawback.jobs.inputs.search import Source
from clawback.jobs.inputs.sources import Paths, destination, find_sources, open_assets, open_source, run_on_sources
from clawback.replay.evidence import with_estimated_contacts
from clawback.replay.resimulate import replayed_contents


def replay_rollouts(
    paths: Paths,
    output: str | Path,
    engine: Engine | None = None,
    force: bool = False,
    assets: AssetOptions = AssetOptions(),
    batch: BatchOptions = BatchOptions(),
) -> list[Outcome[RecordingInfo]]:
    """Re-simulate each rollout under `paths` on `engine`, by default its own. The decisions stay as they were."""
    work = functools.partial(_replay_one, output=Path(output), engine=engine, force=force, options=assets)
    return run_on_sources(work, find_sources(paths), batch, uses_gpu=True)


def _replay_one(
    source: Source, output: Path, engine: Engine | None, force: bool, options: AssetOptions
) -> RecordingInfo:
    recording, folder = open_source(source, options, evidence=False), destination(source, output)
    settings = _on_engine(recording.header.settings, engine)
    if not force and (existing := intact_recording(folder)) and _is_replay(existing, recording, settings):
        return describe(existing)
    assets = open_assets(source, recording, options)
    try:
        simulator = open_simulator(assets, settings)
    except MissingError as error:
        raise MissingError(f"{error} Or replay on the built-in engine with --engine mujoco.") from None
    contents = replayed_contents(recording, simulator, settings, assets, assets.pins(folder))
    if not settings.physics.contact_queries:
        contents = with_estimated_contacts(contents, assets)
    store = write_recording(folder, with_counted_pixels(contents, assets))
    if contents.end_reason == "physics_error":
        raise PhysicsError(f"{store}: {contents.error}")
    return describe(Recording(store))


def _on_engine(settings: Settings, engine: Engine | None) -> Settings:
    if engine in (None, settings.engine):
        return settings
    physics = settings.physics.model_copy(update={"contact_queries": True})
    return settings.model_copy(update={"engine": engine, "physics": physics})


def _is_replay(existing: Recording, original: Recording, settings: Settings) -> bool:
    header = existing.header
    same_parent = header.parent is not None and header.parent.content_digest == original.content_digest
    return same_parent and header.origin == "replay" and header.settings == settings and existing.status != "failed"
