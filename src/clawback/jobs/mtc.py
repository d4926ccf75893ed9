"""The Moving Through Clutter metrics, for recordings and for motion from elsewhere."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from clawback.batch import BatchOptions, Job, Outcome, run_jobs
from clawback.core import quaternion
from clawback.core.cache import cached_folder
from clawback.core.choices import Axis
from clawback.core.errors import ClawbackError, MissingError, UsageError
from clawback.core.files import sha256_file, write_atomically
from clawback.core.scene.assets import AssetOptions, find_body, find_scene
from clawback.core.scene.body import Body, load_body
from clawback.core.state import Poses
from clawback.core.store import Recording
from clawback.jobs.inputs.archive import packed_assets
from clawback.jobs.inputs.search import Source
from clawback.jobs.inputs.sources import Paths, as_list, find_sources, open_source
from clawback.replay.mtc.clip import CLIP_SUFFIXES, Clip, read_clip
from clawback.replay.mtc.depth import Obstacle
from clawback.replay.mtc.features import track_of
from clawback.replay.mtc.human import posed_body
from clawback.replay.mtc.measure import measure_clip
from clawback.replay.mtc.motion import AXES, ClipOptions, check_size
from clawback.replay.mtc.obstacles import mesh_obstacle, scene_obstacles
from clawback.replay.mtc.reference import Reference, fit_reference, load_reference
from clawback.replay.mtc.result import MtcScore
from clawback.replay.mtc.samples import SAMPLES_PER_M2

Found = TypeVar("Found")


@dataclass(frozen=True)
class _Request:
    assets: AssetOptions
    options: ClipOptions = ClipOptions()
    reference: Reference | None = None
    scene: Path | None = None
    scene_up: Axis | None = None
    density: float = SAMPLES_PER_M2


def mtc_score(
    clips: Paths,
    reference: str | Path | Reference | None = None,
    scene: str | Path | None = None,
    options: ClipOptions = ClipOptions(),
    *,
    scene_up: Axis | None = None,
    density: float = SAMPLES_PER_M2,
    plot: str | Path | None = None,
    assets: AssetOptions = AssetOptions(),
    batch: BatchOptions = BatchOptions(),
) -> list[Outcome[MtcScore]]:
    """Score each clip: a recording or a tree of them, a BVH, an SMPL-style NPZ, or a robot's CSV or NPZ.

    `scene` is a mesh in the clip's frame, turned first if `scene_up` is another axis than the clip's. Without it, a
    recording takes its own scene. `density` is samples on each square metre of the body.
    """
    if not density > 0:
        raise UsageError(f"--density is {density}. Give the samples on each square metre, such as {SAMPLES_PER_M2:g}.")
    if scene_up is not None and (scene is None or scene_up not in AXES):
        raise UsageError("--scene-up names the up axis of --scene. Give both, with x, y or z.")
    if plot:
        from clawback.compose.charts import check_plot_path

        check_plot_path(Path(plot))
    loaded = reference if reference is None or isinstance(reference, Reference) else load_reference(Path(reference))
    request = _Request(assets, options, loaded, Path(scene) if scene else None, scene_up, density)
    jobs = [Job(_name(item), functools.partial(_score, item, request), _group(item)) for item in _find_clips(clips)]
    outcomes = run_jobs(jobs, batch)
    if plot and (scores := {outcome.name: outcome.unwrap() for outcome in outcomes if outcome.ok}):
        from clawback.compose.mtc_plot import plot_mtc

        plot_mtc(scores, Path(plot))
    return outcomes


def mtc_reference(
    clips: Paths,
    output: str | Path | None = None,
    options: ClipOptions = ClipOptions(),
    *,
    assets: AssetOptions = AssetOptions(),
) -> Reference:
    """Fit walking statistics to clips of level walking, and save them as JSON if `output` is given."""
    if output is not None:
        _refuse_to_replace(Path(output))
    tracks, notes = [], list[str]()
    for item in _find_clips(clips):
        if isinstance(item, Source):
            clip, _ = _recording_clip(open_source(item, assets, evidence=False), item.name, _Request(assets, options))
        else:
            clip = _read(item, _Request(assets, options))
            notes += [note.replace(str(item), item.name) for note in clip.notes]
        tracks.append(track_of(clip))
    reference = fit_reference(tracks)
    reference = reference.model_copy(update={"notes": (*notes, *reference.notes)})
    if output is not None:
        write_atomically(Path(output), reference.model_dump_json() + "\n")
    return reference


def recording_mtc(recording: Recording, assets: AssetOptions = AssetOptions()) -> MtcScore:
    """With the default reference and the recording's own scene. Where an asset is absent, a note says so."""
    try:
        return _score_recording(recording, "The recording", _Request(assets))
    except _NoSkeletonError as error:
        return MtcScore(
            "The recording", recording.frame_count, recording.header.settings.physics.fps, None, None, (str(error),)
        )


class _NoSkeletonError(MissingError):
    """An import made without its body, which is still not there."""


def _refuse_to_replace(output: Path) -> None:
    """`--output *.bvh` must not cost the first clip."""
    if output.is_dir() or output.suffix.lower() in (*CLIP_SUFFIXES, ".urdf"):
        raise UsageError(f"--output is {output}, but a reference is a JSON file. Give it a name that ends in .json.")


def _find_clips(clips: Paths) -> list[Path | Source]:
    """Motion files as they are, and the rollouts under every other path."""
    items = as_list(clips)
    files = [item for item in items if isinstance(item, Path) and _is_motion_file(item)]
    others = [item for item in items if isinstance(item, Source) or not _is_motion_file(item)]
    for item in others:
        if isinstance(item, Path) and item.is_file() and item.suffix.lower() not in (".zip", ".jsonl"):
            raise UsageError(f"{item} is not a clip. Give a recording, or a file ending in {', '.join(CLIP_SUFFIXES)}.")
    return [*dict.fromkeys(files), *(find_sources(others) if others or not files else ())]


def _is_motion_file(path: Path) -> bool:
    return path.suffix.lower() in CLIP_SUFFIXES and not path.is_dir()


def _name(item: Path | Source) -> str:
    return item.name if isinstance(item, Source) else str(item)


def _group(item: Path | Source) -> str:
    return item.scene if isinstance(item, Source) else ""


def _score(item: Path | Source, request: _Request) -> MtcScore:
    if isinstance(item, Source):
        score = _score_recording(open_source(item, request.assets, evidence=False), item.name, request)
    else:
        clip = _read(item, request)
        score = measure_clip(clip, request.reference, _given_scene(clip, request), request.density)
    if not (score.adaptation or score.penetration):
        raise ClawbackError(score.notes[-1])
    return score


def _read(path: Path, request: _Request) -> Clip:
    return read_clip(path, request.options, lambda: _body(request.assets))


def _body(assets: AssetOptions) -> Body:
    if urdf := assets.urdf():
        return load_body(urdf)
    from clawback.core.scene.generated import humanoid

    folder = cached_folder("mannequin", sha256_file(Path(humanoid.__file__)), humanoid.write_body)
    return load_body(folder / humanoid.URDF_NAME)


def _given_scene(clip: Clip, request: _Request) -> list[Obstacle] | None:
    if request.scene is None:
        return None
    turn = np.cross(AXES[request.scene_up or clip.up], AXES[clip.up]) * (np.pi / 2)
    return [mesh_obstacle(request.scene, quaternion.from_rotvec(turn))]


def _score_recording(recording: Recording, name: str, request: _Request) -> MtcScore:
    (clip, poses), header = _recording_clip(recording, name, request), recording.header
    if clip.motion.meshes is None:
        return measure_clip(clip, request.reference)
    obstacles, notes = _given_scene(clip, request), list[str]()
    if obstacles is None:
        packed, assets = packed_assets(recording), request.assets
        find = functools.partial(find_scene, header.assets, header.episode.scene_id, recording.folder, assets)
        if scene := packed.scene if packed else _if_present(find, assets.scene_dataset_config, notes):
            obstacles = scene_obstacles(scene, header.world, poses)
    return measure_clip(replace(clip, notes=tuple(notes)), request.reference, obstacles, request.density)


def _recording_clip(recording: Recording, name: str, request: _Request) -> tuple[Clip, Poses]:
    header, packed, notes = recording.header, packed_assets(recording), list[str]()
    find = functools.partial(find_body, header.assets, recording.folder, request.assets)
    body = packed.body if packed else _if_present(find, request.assets.agent_asset, notes)
    if (skeleton := body.skeleton if body else header.skeleton) is None:
        raise _NoSkeletonError(f"{name} was imported without its body. Name it with --agent-asset or --humanclaw.")
    check_size(name, recording.frame_count, len(skeleton.offsets_m))
    fps, poses = header.settings.physics.fps, recording.poses()
    motion = posed_body(name, "recording", skeleton, poses, fps, body)
    if len(bad := np.flatnonzero(~np.isfinite(motion.position_m).all(axis=(1, 2)))):
        raise ClawbackError(f"{name} has a pose that is not finite in frame {bad[0]}. Record it again.")
    return Clip(motion, fps, "y", request.options, tuple(notes)), poses


def _if_present(find: Callable[[], Found], named: object, notes: list[str]) -> Found | None:
    """An asset that the user named must be there. Without one that they did not, only depth is lost."""
    try:
        return find()
    except MissingError as error:
        if named:
            raise
        notes.append(f"Penetration depth is unavailable. {error}")
        return None
