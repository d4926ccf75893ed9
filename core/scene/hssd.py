"""Building the benchmark's scene dataset from a user's copy of HSSD, HumanCLAW's configs and its supplement."""

import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Annotated

from pydantic import AfterValidator

from clawback.core.errors import ClawbackError, MissingError, UsageError
from clawback.core.files import atomic_path, read_bytes, read_model, sha256_file, write_atomically
from clawback.core.record import Foreign
from clawback.core.scene.episodes import Name
from clawback.core.scene.hssd_supplement import Pin, Supplement, download_archive, extract_blobs

CHECKOUT_MODIFICATIONS = Path("resources/hssd/humanclaw-hssd-val41")
REQUIREMENTS_FILE = "asset_requirements.json"
_SUPPLEMENT_FILE = "supplement.json"
_MESHES = Path("objects/humanclaw")
_BLOBS = Path("supplement")


def _inside(name: str) -> str:
    if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts or "\0" in name:
        raise ValueError("it must stay inside its folder")
    return name


class _Assets(Foreign):
    objects: dict[Annotated[Name, AfterValidator(_inside)], Pin]
    stages: dict[Annotated[str, AfterValidator(_inside)], Pin] = {}
    semantics: dict[Annotated[str, AfterValidator(_inside)], Pin] = {}


class Requirements(Foreign):
    assets: _Assets

    @property
    def linked_folders(self) -> dict[str, dict[str, Pin]]:
        return {"stages": self.assets.stages, "semantics": self.assets.semantics}

    def files(self) -> dict[Path, Pin]:
        """Each required file's place in a prepared dataset."""
        folders = {_MESHES: self.assets.objects, **{Path(name): pins for name, pins in self.linked_folders.items()}}
        return {folder / name: pin for folder, pins in folders.items() for name, pin in pins.items()}


@dataclass(frozen=True)
class PreparedDataset:
    dataset_config: Path
    scenes: int
    meshes_from_hssd: int
    meshes_from_supplement: int


def wrong_files(pins: Mapping[Path, Pin]) -> list[Path]:
    """Those that are missing or differ from their pin."""
    with ThreadPoolExecutor() as pool:
        return [path for path, right in zip(pins, pool.map(Pin.matches, pins.values(), pins), strict=True) if not right]


def name_some(paths: list[Path]) -> str:
    return ", ".join(map(str, paths[:3])) + (f" and {len(paths) - 3} more" if len(paths) > 3 else "")


def build_dataset(hssd: Path, modifications: Path, output: Path, archive: Path | None) -> PreparedDataset:
    """It can be run again, and writes the dataset config last, so an unfinished dataset is never taken for one."""
    hssd, config = hssd.resolve(), _dataset_config(modifications)
    _check_places(hssd, modifications, output)
    requirements = read_model(Requirements, modifications / REQUIREMENTS_FILE)
    supplement = read_model(Supplement, modifications / _SUPPLEMENT_FILE)
    meshes = {**supplement.files, **requirements.assets.objects}
    scenes = sorted(modifications.glob("scenes/**/*.json"))
    sources = [*scenes, *sorted((modifications / _MESHES).glob("*.json")), modifications / REQUIREMENTS_FILE, config]
    copies = {output / source.relative_to(modifications): source for source in sources}
    _refuse_to_replace(copies, {output / _MESHES / name: pin for name, pin in meshes.items()})

    folders = {
        hssd / folder / name: pin for folder, pins in requirements.linked_folders.items() for name, pin in pins.items()
    }
    found = _find_meshes(hssd, meshes)
    supplied = {pin.sha256 for pin in supplement.files.values()}
    absent = [Path(name) for name, pin in meshes.items() if name not in found and pin.sha256 not in supplied]
    if wrong := wrong_files(folders) + absent:
        raise ClawbackError(
            f"{len(wrong)} files that the benchmark needs are missing from {hssd} or differ from the expected ones: "
            f"{name_some(wrong)}. Complete the download of hssd-hab; with Git, run `git lfs pull`."
        )
    blobs = {name: pin for name, pin in meshes.items() if name not in found}
    _fetch_blobs(blobs, output / _BLOBS, supplement, lambda: archive or download_archive(supplement))

    targets = found | {name: Path("../..", _BLOBS, pin.blob_name) for name, pin in blobs.items()}
    for name, target in targets.items():
        _link(output / _MESHES / name, target)
    for folder in requirements.linked_folders:
        if (hssd / folder).is_dir():
            _link(output / folder, hssd / folder)
    if wrong := wrong_files({output / path: pin for path, pin in requirements.files().items()}):
        raise ClawbackError(f"{name_some(wrong)} should come from {hssd}. Move it away, or choose another --output.")
    for path, source in copies.items():
        if not path.exists():
            write_atomically(path, read_bytes(source))
    return PreparedDataset(output / config.name, len(scenes), len(found), len(blobs))


def _dataset_config(modifications: Path) -> Path:
    configs = list(modifications.glob("*.scene_dataset_config.json"))
    if len(configs) != 1:
        raise MissingError(
            f"{modifications} does not hold one *.scene_dataset_config.json. --modifications is "
            f"{CHECKOUT_MODIFICATIONS} in a HumanCLAW checkout."
        )
    return configs[0]


def _check_places(hssd: Path, modifications: Path, output: Path) -> None:
    if not (hssd / "objects").is_dir():
        raise MissingError(
            f"{hssd} has no objects folder. --hssd-root is the hssd-hab folder, with objects/ and stages/."
        )
    for source in (hssd, modifications.resolve()):
        if any((output / part).resolve().is_relative_to(source) for part in ("", _MESHES, "scenes", _BLOBS)):
            raise UsageError(f"Writing to {output} would change {source}. Choose an --output outside it.")


def _refuse_to_replace(copies: Mapping[Path, Path], meshes: Mapping[Path, Pin]) -> None:
    edited = [path for path, source in copies.items() if path.exists() and sha256_file(path) != sha256_file(source)]
    edited += wrong_files({path: pin for path, pin in meshes.items() if path.exists() and not path.is_symlink()})
    if edited:
        raise UsageError(
            f"The output holds other versions of {name_some(edited)}. Move them away, or choose another --output."
        )


def _find_meshes(hssd: Path, meshes: Mapping[str, Pin]) -> dict[str, Path]:
    """Names repeat in HSSD's folders, so the hash decides."""
    walk = os.walk(hssd / "objects", followlinks=True)
    named = {Path(folder, name): meshes[name] for folder, _, names in walk for name in names if name in meshes}
    wrong = set(wrong_files(named))
    return {path.name: path for path in sorted(named) if path not in wrong}


def _fetch_blobs(blobs: Mapping[str, Pin], folder: Path, supplement: Supplement, archive: Callable[[], Path]) -> None:
    pins = {folder / pin.blob_name: pin for pin in blobs.values()}
    if needed := wrong_files(pins):
        extract_blobs(archive(), [pins[path] for path in needed], folder, supplement.unpacked_bytes)


def _link(path: Path, target: Path) -> None:
    """An earlier link is replaced; a real file or folder is left, to be checked by its hash."""
    if path.is_symlink() or not path.exists():
        with atomic_path(path, durable=False) as temporary:
            temporary.symlink_to(target)
