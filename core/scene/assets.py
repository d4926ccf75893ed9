"""Finding a recording's scene and body again: by option first, then by hint, and always checked by hash."""

import functools
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from clawback.core.errors import ClawbackError, MissingError, with_others
from clawback.core.files import absolute
from clawback.core.header import AssetPins
from clawback.core.privacy import anonymous, for_this_user
from clawback.core.scene.body import Body, load_body
from clawback.core.scene.dataset import Scene, load_scene

CHECKOUT_BODIES = {
    "hand-merged": "neutral_beta0_handmerged",
    "finger-separated": "neutral_beta0_finger_separated",
}
PREPARED_DATASET = Path("data/humanclaw-hssd-val41")
DEFAULT_BODY = "default"

Loaded = TypeVar("Loaded", Scene, Body)


class ChangedError(ClawbackError):
    """An asset that is there, but is not the one that was recorded with."""

    exit_code = 3


@dataclass(frozen=True)
class AssetOptions:
    """Where the user says that assets are. `humanclaw` is a checkout, which stands in for any of the others."""

    scene_dataset_config: Path | None = None
    agent_asset: str | Path | None = None
    episodes_dir: Path | None = None
    humanclaw: Path | None = None

    def dataset(self) -> Path | None:
        """The dataset config that was named, or else the one that `prepare-hssd` leaves by default."""
        if self.scene_dataset_config:
            named = Path(self.scene_dataset_config)
            return _only(named, "*.scene_dataset_config.json") or named
        bases = (Path(), Path(self.humanclaw)) if self.humanclaw else ()
        return next(
            filter(None, (_only(base / PREPARED_DATASET, "*.scene_dataset_config.json") for base in bases)), None
        )

    def urdf(self) -> Path | None:
        """The URDF that was named, by file, folder or name in the checkout. None stands for our own body."""
        name = str(self.agent_asset or ("hand-merged" if self.humanclaw else DEFAULT_BODY))
        if name == DEFAULT_BODY:
            return None
        path = Path(name)
        if name in CHECKOUT_BODIES or name in CHECKOUT_BODIES.values():
            if not self.humanclaw:
                raise MissingError(f"The body {name!r} comes with HumanCLAW. Name its checkout with --humanclaw.")
            path = Path(self.humanclaw, "resources", "agent", CHECKOUT_BODIES.get(name, name))
        return _only(path, "*.urdf") or path

    def episodes(self) -> Path | None:
        if self.episodes_dir or not self.humanclaw:
            return Path(self.episodes_dir) if self.episodes_dir else None
        benchmark = Path(self.humanclaw, "resources", "benchmark")
        return next(iter(sorted(benchmark.glob("**/val/content"))), benchmark)


def _only(folder: Path, pattern: str) -> Path | None:
    matches = list(folder.glob(pattern)) if folder.is_dir() else []
    return matches[0] if len(matches) == 1 else None


@dataclass(frozen=True)
class Assets:
    scene: Scene
    body: Body

    def pins(self, folder: Path) -> AssetPins:
        """What a recording in `folder` keeps in order to find and check these."""
        return AssetPins(
            scene=self.scene.pins,
            body=self.body.pins,
            scene_hints=hints(self.scene.dataset_config, folder),
            body_hints=hints(self.body.urdf, folder),
        )


def find_assets(pins: AssetPins, scene_id: str, folder: Path, options: AssetOptions) -> Assets:
    """If both are absent, one error says so."""
    try:
        scene = find_scene(pins, scene_id, folder, options)
    except MissingError as error:
        raise with_others(error, lambda: find_body(pins, folder, options)) from None
    return Assets(scene, find_body(pins, folder, options))


def find_scene(pins: AssetPins, scene_id: str, folder: Path, options: AssetOptions) -> Scene:
    named = [path] if (path := options.dataset()) else []
    hinted = [] if options.scene_dataset_config else follow_hints(pins.scene_hints, folder)
    load = functools.partial(load_scene, scene_id=scene_id)
    return _first_match(named + hinted, load, pins.scene, f"scene {scene_id!r}", "--scene-dataset-config")


def find_body(pins: AssetPins, folder: Path, options: AssetOptions) -> Body:
    named = [path] if (path := options.urdf()) else []
    if options.humanclaw and not options.agent_asset:
        named += filter(None, [AssetOptions(agent_asset="finger-separated", humanclaw=options.humanclaw).urdf()])
    hinted = [] if named and options.agent_asset else follow_hints(pins.body_hints, folder)
    return _first_match(named + hinted, load_body, pins.body, "body", "--agent-asset or --humanclaw")


def _first_match(
    places: list[Path], load: Callable[[Path], Loaded], pins: dict[str, str], what: str, option: str
) -> Loaded:
    problems: list[ClawbackError] = []
    for place in places:
        try:
            loaded = load(place)
        except ClawbackError as error:
            problems.append(error if isinstance(error, MissingError) else ChangedError(str(error)))
            continue
        changed = [name for name, sha256 in pins.items() if loaded.pins.get(name) != sha256]
        if not changed:
            return loaded
        more = f" and {len(changed) - 3} more" if len(changed) > 3 else ""
        problems.append(
            ChangedError(
                f"{place} is not the {what} that was recorded with: the SHA-256 differs for {', '.join(changed[:3])}"
                f"{more}. Restore the original, or name it with {option}."
            )
        )
    raise problems[0] if problems else MissingError(f"The recording's {what} was not found. Name it with {option}.")


def hints(path: Path, folder: Path) -> tuple[str, ...]:
    """Two ways to `path`: from `folder`, which holds if both move together, and from the root."""
    return anonymous(os.path.relpath(absolute(path), folder.resolve())), anonymous(str(absolute(path)))


def follow_hints(paths: Iterable[str], folder: Path) -> list[Path]:
    places = (Path(os.path.normpath(folder.resolve() / for_this_user(path))) for path in paths)
    return [place for place in dict.fromkeys(places) if os.path.exists(place)]  # noqa: PTH110 - never raises
