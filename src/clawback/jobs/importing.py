"""`import`: HumanCLAW's rollout folders as recordings."""

import dataclasses
import functools
from pathlib import Path
from typing import Literal, TypeAlias

from clawback.batch import BatchOptions, Outcome
from clawback.core.errors import UsageError
from clawback.core.files import digest, sha256_file
from clawback.core.scene.assets import AssetOptions, Assets
from clawback.core.store import Contents, Recording, write_recording
from clawback.jobs.info import Summary, summarise
from clawback.jobs.pixels import with_counted_pixels
from clawback.jobs.sources import Paths, Source, find_sources, run_on_sources
from clawback.jobs.written import destination, intact_recording
from clawback.replay import evidence as estimate
from clawback.replay.humanclaw.folder import source_digest
from clawback.replay.humanclaw.importer import Found, find_surroundings, read_rollout

ContactChoice: TypeAlias = Literal["estimated", "replayed"]
_VERSION = 1  # Of what an import holds, given the same files.


def import_rollouts(
    paths: Paths,
    output: str | Path,
    contacts: ContactChoice = "estimated",
    assets: AssetOptions = AssetOptions(),
    batch: BatchOptions = BatchOptions(),
) -> list[Outcome[Summary]]:
    """Import every HumanCLAW rollout under `paths`, mirroring the tree. One that is up to date is left as it is."""
    sources = [source for source in find_sources(paths) if source.kind == "humanclaw"]
    if not sources:
        raise UsageError("These are recordings already. Name HumanCLAW's rollout folders.")
    work = functools.partial(_import_source, output=Path(output), contacts=contacts, assets=assets)
    return run_on_sources(work, sources, batch, uses_gpu=True)


def _import_source(source: Source, output: Path, contacts: ContactChoice, assets: AssetOptions) -> Summary:
    folder = destination(source, output)
    store = import_one(source.path, folder, assets, contacts=contacts, trajectory=source.trajectory)
    return summarise(Recording(store))


def import_key(folder: Path, assets: AssetOptions) -> str:
    """A digest of the folder's files and of the assets that are found for it."""
    return _key(folder, find_surroundings(folder, assets))


def _key(folder: Path, found: Found) -> str:
    assets = [part.digest if part else None for part in (found.scene, found.body)]
    return digest(_VERSION, source_digest(folder), assets, found.episode.model_dump())


def import_one(
    folder: Path,
    output: Path,
    assets: AssetOptions,
    evidence: bool = True,
    contacts: ContactChoice = "estimated",
    trajectory: Path | None = None,
) -> Path:
    """Import one folder into `output`, and return the store. `evidence` adds contacts and goal pixel counts."""
    found = find_surroundings(folder, assets)
    key = digest(_key(folder, found), evidence, contacts, sha256_file(trajectory) if trajectory else None)
    if (existing := intact_recording(output)) and existing.header.import_key == key:
        return existing.path
    contents = read_rollout(folder, found, output, trajectory)
    contents = dataclasses.replace(contents, header=contents.header.model_copy(update={"import_key": key}))
    if found.scene and found.body:
        loaded = Assets(found.scene, found.body)
        contents = estimate.with_floor(contents, loaded)
        if evidence:
            contents = with_counted_pixels(_with_contacts(contents, loaded, contacts), loaded)
    elif contacts == "replayed":
        raise UsageError(
            "--contacts replayed needs the scene and the body. Give --scene-dataset-config and --agent-asset."
        )
    return write_recording(output, contents)


def _with_contacts(contents: Contents, assets: Assets, choice: ContactChoice) -> Contents:
    if choice == "replayed":
        if contents.header.settings.physics.contact_queries:
            from clawback.replay.humanclaw.exact import replayed_contacts

            return estimate.with_contacts(contents, *replayed_contacts(contents, assets), "replayed")
        note = "Its contacts are estimated: it was run without contact queries, and adding them changes its physics."
        contents = estimate.with_note(contents, note)
    return estimate.with_estimated_contacts(contents, assets)
