"""`assets`: whether the bodies, episodes, scenes and weights are there and intact."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from clawback.core.errors import ClawbackError, MissingError, UsageError
from clawback.core.files import read_model
from clawback.core.motion.weights import find_weights
from clawback.core.record import Record
from clawback.core.scene.assets import CHECKOUT_BODIES, AssetOptions
from clawback.core.scene.body import URDF_PIN, load_body
from clawback.core.scene.dataset import load_scene
from clawback.core.scene.episodes import shard_scenes
from clawback.core.scene.hssd import CHECKOUT_MODIFICATIONS, REQUIREMENTS_FILE, Requirements, name_some, wrong_files
from clawback.jobs.config import PAPER_PROFILE, config
from clawback.jobs.recording.selection import Selection


class AssetCheck(Record):
    """`ok` matched published hashes. `readable` loaded, and has none to match."""

    asset: str
    state: Literal["ok", "readable", "not given", "missing", "wrong"]
    detail: str

    @property
    def failed(self) -> bool:
        return self.state in ("missing", "wrong")


_Finding = tuple[Literal["ok", "readable", "not given"], str]


def check_assets(assets: AssetOptions = AssetOptions(), weights_root: str | Path | None = None) -> list[AssetCheck]:
    if assets == AssetOptions() and not weights_root:
        raise UsageError("No asset was named. Give --humanclaw CHECKOUT, --weights-root DIR or another asset option.")
    bodies = list(CHECKOUT_BODIES) if assets.humanclaw and not assets.agent_asset else [assets.agent_asset]
    return [
        *(_check("body", functools.partial(_body, dataclasses.replace(assets, agent_asset=name))) for name in bodies),
        _check("episodes", functools.partial(_episodes, assets)),
        _check("scenes", functools.partial(_scenes, assets)),
        _check("weights", functools.partial(_weights, weights_root, assets)),
    ]


def _check(asset: str, look: Callable[[], _Finding]) -> AssetCheck:
    try:
        state, detail = look()
    except ClawbackError as error:
        return AssetCheck(
            asset=asset, state="missing" if isinstance(error, MissingError) else "wrong", detail=str(error)
        )
    return AssetCheck(asset=asset, state=state, detail=detail)


def _body(assets: AssetOptions) -> _Finding:
    if not (urdf := assets.urdf()):
        return "not given", "Runs use the generated body."
    paper, body = config(PAPER_PROFILE), load_body(urdf)
    if body.pins[URDF_PIN] == paper.body_sha256:
        return "ok", f"{urdf} has the paper's hash, and its meshes are there."
    if assets.agent_asset in (paper.body, CHECKOUT_BODIES[paper.body]):
        raise ClawbackError(f"{urdf} does not have the hash of the paper's body. Restore it.")
    return "readable", f"{urdf}, with its meshes."


def _episodes(assets: AssetOptions) -> _Finding:
    if not (folder := assets.episodes()):
        return "not given", "Give --episodes-dir or --humanclaw."
    return "readable", f"{len(Selection('fullval').select(folder))} episodes in {len(shard_scenes(folder))} scenes."


def _scenes(assets: AssetOptions) -> _Finding:
    if not (dataset := assets.dataset()):
        return "not given", "Run `clawback prepare-hssd`, or give --scene-dataset-config."
    if not dataset.is_file():
        raise MissingError(f"There is no scene dataset config at {dataset}. Correct --scene-dataset-config.")
    listings = [dataset.with_name(REQUIREMENTS_FILE)]
    if assets.humanclaw and (dataset.parent / "objects" / "humanclaw").is_dir():
        listings.append(Path(assets.humanclaw, CHECKOUT_MODIFICATIONS, REQUIREMENTS_FILE))
    if listing := next(filter(Path.is_file, listings), None):
        pins = {dataset.parent / path: pin for path, pin in read_model(Requirements, listing).files().items()}
        if wrong := wrong_files(pins):
            raise ClawbackError(f"Missing or changed: {name_some(wrong)}. Run `clawback prepare-hssd` again.")
        return "ok", f"{len(pins)} files of {dataset} have the hashes in {REQUIREMENTS_FILE}."
    folder = assets.episodes()
    names = shard_scenes(folder) if folder else [path.name for path in dataset.parent.rglob("*.scene_instance.json")]
    if not names:
        raise MissingError(f"No *.scene_instance.json lies under {dataset.parent}. Name scenes with --episodes-dir.")
    for name in names:
        load_scene(dataset, name)
    return "readable", f"{len(names)} scenes of {dataset}."


def _weights(root: str | Path | None, assets: AssetOptions) -> _Finding:
    if not root:
        return "not given", "Give --weights-root."
    weights = find_weights(Path(root), Path(assets.humanclaw) if assets.humanclaw else None)
    weights.check()
    papers = weights.manifest.digest == config(PAPER_PROFILE).weights_digest
    count = len(weights.manifest.checkpoints)
    return "ok", f"{count} checkpoints have their manifest's hashes. They are {'' if papers else 'not '}the paper's."
