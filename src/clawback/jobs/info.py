"""`info`: what recordings hold."""

import functools
from pathlib import Path

from clawback.batch import BatchOptions, Outcome
from clawback.core.header import AgentInfo, ContactSource, Parent
from clawback.core.record import Record
from clawback.core.scene.assets import AssetOptions
from clawback.core.settings import Settings
from clawback.core.store import FORMAT_VERSION, EndReason, Recording, Status
from clawback.jobs.inputs.search import Source
from clawback.jobs.inputs.sources import Paths, find_sources, open_source, run_on_sources


class RecordingInfo(Record):
    path: Path
    format_version: int
    episode: str
    rollout_index: int
    instruction: str
    status: Status
    end_reason: EndReason | None
    error: str | None
    origin: str
    parent: Parent | None
    decisions: int
    frames: int
    model_calls: int
    dynamic_objects: int
    contact_source: ContactSource | None
    agent: AgentInfo
    settings: Settings
    environment: dict[str, str]
    content_digest: str
    trajectory_digest: str
    notes: tuple[str, ...]


def info(
    paths: Paths, assets: AssetOptions = AssetOptions(), batch: BatchOptions = BatchOptions()
) -> list[Outcome[RecordingInfo]]:
    """Describe each rollout under `paths`, after checking its digests. One in progress is read to its last commit."""
    return run_on_sources(functools.partial(_checked, assets=assets), find_sources(paths), batch)


def _checked(source: Source, assets: AssetOptions) -> RecordingInfo:
    (recording := open_source(source, assets, evidence=False)).check()
    return describe(recording).model_copy(update={"path": source.path})


def describe(recording: Recording) -> RecordingInfo:
    header = recording.header
    return RecordingInfo(
        path=recording.path,
        format_version=FORMAT_VERSION,
        episode=header.episode.key,
        rollout_index=header.rollout_index,
        instruction=header.episode.instruction,
        status=recording.status,
        end_reason=recording.end_reason,
        error=recording.error,
        origin=header.origin,
        parent=header.parent,
        decisions=len(recording.decisions),
        frames=recording.frame_count,
        model_calls=header.reported_cost.vlm_calls if header.reported_cost else len(recording.attempts),
        dynamic_objects=len(header.world.dynamic),
        contact_source=header.contact_source,
        agent=header.agent,
        settings=header.settings,
        environment=header.environment,
        content_digest=recording.content_digest,
        trajectory_digest=recording.trajectory_digest,
        notes=header.notes,
    )
