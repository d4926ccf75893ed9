"""A recording as one zip: the store at its root, where stock `zarr` expects it, and perhaps its assets."""

import os
import shutil
import zipfile
from pathlib import Path

from clawback.core import cache
from clawback.core.errors import ClawbackError
from clawback.core.files import ZIP_ERRORS, absolute, digest, read_model
from clawback.core.record import Record
from clawback.core.scene.assets import AssetOptions, Assets, find_assets
from clawback.core.store import Recording
from clawback.core.store.files import store_files

MAX_ASSET_BYTES = 4 << 30
MAX_ASSET_FILES = 100_000
MAX_EXPANSION = 100  # Of the assets, over the size of the zip.
_ASSETS = "assets"
_INDEX = f"{_ASSETS}/index.json"
_UNREADABLE = tuple(kind for kind in ZIP_ERRORS if kind is not OSError)  # A full disk is no fault of the zip.


class _Index(Record):
    scene_dataset_config: str
    agent_asset: str


def write_pack(path: Path, recording: Recording, assets: Assets | None) -> None:
    """The same recording always gives the same bytes: no times, owners or stray files go in."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, file in [*store_files(recording.path), *(_asset_files(assets) if assets else ())]:
            with file.open("rb") as source, archive.open(_member(name), "w") as target:
                shutil.copyfileobj(source, target)
        if assets:
            names = {file: name for name, file in _asset_files(assets)}
            config, urdf = (names[absolute(file)] for file in (assets.scene.dataset_config, assets.body.urdf))
            archive.writestr(_member(_INDEX), _Index(scene_dataset_config=config, agent_asset=urdf).model_dump_json())


def _member(name: str) -> zipfile.ZipInfo:
    member = zipfile.ZipInfo(name)
    member.external_attr = 0o100644 << 16
    return member


def _asset_files(assets: Assets) -> list[tuple[str, Path]]:
    """Each file keeps its place relative to the others, which is how they name each other."""
    groups = {"scene": set(assets.scene.files.values()), "body": set(assets.body.files.values())}
    bases = {group: os.path.commonpath([file.parent for file in files]) for group, files in groups.items()}
    return [(f"{_ASSETS}/{g}/{file.relative_to(bases[g])}", file) for g in groups for file in sorted(groups[g])]


def packed_assets(recording: Recording) -> Assets | None:
    """The scene and body that came in a recording's zip, unpacked into the cache and checked by hash."""
    if not recording.path.is_file():
        return None
    try:
        with zipfile.ZipFile(recording.path) as archive:
            if _INDEX not in archive.namelist():
                return None
            members = _asset_members(archive, recording.path.stat().st_size)
            key = digest(recording.header.assets.scene, [(member.filename, member.CRC) for member in members])

            def unpack() -> Path:
                return cache.cached_folder("pack", key, lambda folder: archive.extractall(folder, members))

            entry = unpack()
            try:
                return _load(entry, recording)
            except ClawbackError:  # Perhaps only the cache's copy is damaged.
                cache.discard(entry)
                return _load(unpack(), recording)
    except (ClawbackError, *_UNREADABLE) as error:
        raise ClawbackError(f"The assets in {recording.path} are unusable, so pack it again: {error}") from None


def _asset_members(archive: zipfile.ZipFile, zip_bytes: int) -> list[zipfile.ZipInfo]:
    members = [member for member in archive.infolist() if member.filename.startswith(f"{_ASSETS}/")]
    if len(members) > MAX_ASSET_FILES:
        raise ValueError(f"there are more than the limit of {MAX_ASSET_FILES} files.")
    if sum(member.file_size for member in members) > min(MAX_ASSET_BYTES, MAX_EXPANSION * zip_bytes):
        raise ValueError(f"they are over the limit of {MAX_ASSET_BYTES >> 30} GiB or {MAX_EXPANSION} times the zip.")
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise ValueError("they are compressed by a method other than deflate.")  # Whose output zipfile does not bound.
    _require_inside(Path(_ASSETS), [Path(member.filename) for member in members])
    return members


def _load(entry: Path, recording: Recording) -> Assets:
    index, header = read_model(_Index, entry / _INDEX), recording.header
    config, urdf = entry / index.scene_dataset_config, entry / index.agent_asset
    _require_inside(entry, [config, urdf])
    assets = find_assets(header.assets, header.episode.scene_id, entry, AssetOptions(config, urdf))
    _require_inside(entry, [file for _, file in _asset_files(assets)])
    return assets


def _require_inside(folder: Path, paths: list[Path]) -> None:
    if outside := next((path for path in paths if not absolute(path).is_relative_to(absolute(folder))), None):
        raise ValueError(f"{str(outside)!r} is outside the zip.")
