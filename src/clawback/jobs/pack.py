"""Packing each recording into one zip."""

import functools
from dataclasses import dataclass
from pathlib import Path

from clawback.batch import BatchOptions, Outcome
from clawback.core.errors import ClawbackError, UsageError
from clawback.core.files import atomic_path
from clawback.core.scene.assets import AssetOptions
from clawback.core.store import PACK_NAME, Recording, Status
from clawback.jobs.inputs.archive import packed_assets, write_pack
from clawback.jobs.inputs.search import Source
from clawback.jobs.inputs.sources import Paths, find_sources, open_assets, open_source, output_folder, run_on_sources


@dataclass(frozen=True)
class Packed:
    path: Path
    size_bytes: int
    status: Status


def pack(
    paths: Paths,
    output: str | Path | None = None,
    *,
    with_assets: bool = False,
    force: bool = False,
    assets: AssetOptions = AssetOptions(),
    batch: BatchOptions = BatchOptions(),
) -> list[Outcome[Packed]]:
    """`output` is a folder, or for one rollout a file ending in `.zip`. `with_assets` adds the scene and the body."""
    sources = find_sources(paths)
    if _names_a_zip(output) and len(sources) > 1:
        raise UsageError(f"{output} can hold one rollout, but {len(sources)} were found. Give a folder as --output.")
    work = functools.partial(_pack_one, output=output, with_assets=with_assets, force=force, assets=assets)
    return run_on_sources(work, sources, batch)


def _names_a_zip(output: str | Path | None) -> bool:
    return output is not None and Path(output).suffix.lower() == ".zip"


def _pack_one(
    source: Source, output: str | Path | None, with_assets: bool, force: bool, assets: AssetOptions
) -> Packed:
    target = Path(output) if output and _names_a_zip(output) else output_folder(source, output) / PACK_NAME
    if source.kind == "zip" and (output is None or (target.exists() and target.samefile(source.path))):
        raise UsageError(f"{source.path} is already packed. To pack it again, name another place with --output.")
    recording = open_source(source, assets)
    recording.check()
    if target.exists() and not force and not _holds(target, recording):
        raise ClawbackError(f"{target} holds something else. Name another --output, or replace it with --force.")
    with atomic_path(target) as temporary:
        write_pack(temporary, recording, open_assets(source, recording, assets) if with_assets else None)
        (packed := Recording(temporary)).check()
        try:
            packed_assets(packed)
        except ClawbackError:
            raise ClawbackError(
                f"The assets of {source.name} do not load once moved. Make the paths in their configs relative, "
                "or leave out --with-assets."
            ) from None
    return Packed(target, target.stat().st_size, packed.status)


def _holds(target: Path, recording: Recording) -> bool:
    try:
        return Recording(target).content_digest == recording.content_digest
    except ClawbackError:
        return False
