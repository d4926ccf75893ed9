"""`import`: HumanCLAW's rollout folders as recordings."""

import functools
from pathlib import Path

from clawback.batch import BatchOptions, Outcome
from clawback.core.choices import ContactChoice
from clawback.core.errors import UsageError
from clawback.core.scene.assets import AssetOptions
from clawback.core.store import Recording
from clawback.jobs.info import RecordingInfo, describe
from clawback.jobs.inputs.conversion import Import
from clawback.jobs.inputs.search import Source
from clawback.jobs.inputs.sources import Paths, destination, find_sources, run_on_sources


def import_rollouts(
    paths: Paths,
    output: str | Path,
    contacts: ContactChoice = "estimated",
    assets: AssetOptions = AssetOptions(),
    batch: BatchOptions = BatchOptions(),
) -> list[Outcome[RecordingInfo]]:
    """Import every HumanCLAW rollout under `paths`, mirroring the tree. One that is up to date is left as it is."""
    sources = [source for source in find_sources(paths) if source.kind == "humanclaw"]
    if not sources:
        raise UsageError("These are recordings already. Name HumanCLAW's rollout folders.")
    work = functools.partial(_import_source, output=Path(output), contacts=contacts, assets=assets)
    return run_on_sources(work, sources, batch, uses_gpu=True)


def _import_source(source: Source, output: Path, contacts: ContactChoice, assets: AssetOptions) -> RecordingInfo:
    folder = destination(source, output)
    return describe(Recording(Import(source.path, assets, True, contacts, source.trajectory).write(folder)))
