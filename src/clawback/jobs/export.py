"""`export`: recordings as HumanCLAW's rollout folders, or as Rerun files."""

import contextlib
import functools
from dataclasses import dataclass
from pathlib import Path

from clawback.batch import BatchOptions, Outcome
from clawback.compose.footage import find_footage
from clawback.core.choices import ExportFormat
from clawback.core.errors import ClawbackError, MissingError, UsageError
from clawback.core.files import read_model, suggest, write_atomically
from clawback.core.record import Foreign
from clawback.core.scene.assets import AssetOptions, ChangedError
from clawback.core.store import EGO_VIDEO, EXO_VIDEO, METRICS_FILE, STORE_NAME, Recording
from clawback.jobs.inputs.search import Source
from clawback.jobs.inputs.sources import Paths, find_sources, open_assets, open_source, output_folder, run_on_sources
from clawback.replay.humanclaw.export import exported_files
from clawback.replay.humanclaw.folder import MANIFEST, rollout_files

RERUN_FILE = "rollout.rrd"


@dataclass(frozen=True)
class Exported:
    path: Path  # The folder, or the Rerun file.
    notes: tuple[str, ...] = ()  # What was left out, and why.


def export_rollouts(
    paths: Paths,
    output: str | Path,
    format: ExportFormat = "humanclaw",
    assets: AssetOptions = AssetOptions(),
    batch: BatchOptions = BatchOptions(),
) -> list[Outcome[Exported]]:
    """Export each rollout under `paths`, mirroring the tree. Another rollout's folder is never written to."""
    writers = {"humanclaw": _to_humanclaw, "rerun": _to_rerun}
    if format not in writers:
        raise UsageError(f"{format!r} is not an export format. {suggest(format, writers)}")
    work = functools.partial(writers[format], output=Path(output), options=assets)
    return run_on_sources(work, find_sources(paths), batch)


def _to_rerun(source: Source, output: Path, options: AssetOptions) -> Exported:
    from clawback.compose.rerun_export import write_rerun

    recording = open_source(source, options)
    path = output_folder(source, output) / RERUN_FILE
    return Exported(write_rerun(recording, open_assets(source, recording, options), path))


def _to_humanclaw(source: Source, output: Path, options: AssetOptions) -> Exported:
    recording, folder = open_source(source, options, evidence=False), output_folder(source, output)
    _check_free(folder, recording)
    assets, notes = None, []
    try:
        assets = open_assets(source, recording, options)
    except (MissingError, ChangedError) as error:
        notes.append(f"Its manifest has no paths to the scene and body, which HumanCLAW needs to render it. {error}")
    files = exported_files(recording, assets)
    if METRICS_FILE not in files:
        notes.append(f"It has no {METRICS_FILE}: {_why_unscored(recording)}.")
    for name, data in files.items():
        write_atomically(folder / name, data)
    if footage := find_footage(recording, [source.folder])[0]:  # HumanCLAW's `compose-video` needs nothing more.
        for clip in (footage.ego, footage.exo):
            write_atomically(folder / clip.path.name, clip.path.read_bytes())
    return Exported(folder, tuple(notes))


def _why_unscored(recording: Recording) -> str:
    if recording.header.origin == "import":
        return "the folder that it was imported from had none"
    return "the episode did not finish" if recording.status != "complete" else "it lacks the evidence for some scores"


class _Origin(Foreign):
    content_digest: str


class _OurManifest(Foreign):
    clawback: _Origin


def _check_free(folder: Path, recording: Recording) -> None:
    """An earlier export of the same recording may be written again, since its assets may have moved."""
    if not folder.is_dir():
        return
    with contextlib.suppress(ClawbackError):
        if read_model(_OurManifest, folder / MANIFEST).clawback.content_digest == recording.content_digest:
            return
    if rollout_files(folder) or any((folder / name).exists() for name in (STORE_NAME, EGO_VIDEO, EXO_VIDEO)):
        raise UsageError(f"{folder} already holds a rollout, which must stay as it is. Choose another --output.")
