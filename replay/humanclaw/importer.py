"""A HumanCLAW rollout folder as the contents of a recording."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from clawback.core.arrays import Vector
from clawback.core.decisions import Cost
from clawback.core.errors import ClawbackError, MissingError
from clawback.core.files import parse_json, read_bytes, read_model, read_npz, validate
from clawback.core.frames import BENCHMARK_SHIFT, COMMAND_WIDTH
from clawback.core.header import AgentInfo, AssetPins, Header, World
from clawback.core.privacy import anonymous
from clawback.core.record import Foreign
from clawback.core.scene.assets import AssetOptions, find_body, find_scene, hints
from clawback.core.scene.body import SHIFT_PIN, Body, pelvis_offset
from clawback.core.scene.dataset import Scene
from clawback.core.scene.episodes import Episode, load_episodes
from clawback.core.scene.world import describe_goals
from clawback.core.state import Contacts, Frames, Pairs
from clawback.core.store import METRICS_FILE, Contents, EndReason
from clawback.replay.humanclaw import trajectory
from clawback.replay.humanclaw.folder import AFTER, BEFORE, MANIFEST, planner_file
from clawback.replay.humanclaw.manifest import Manifest, without_folders
from clawback.replay.humanclaw.steps import read_steps

# The shift.npy of each of the benchmark's two bodies. Their first rows agree to ten nanometres.
_BENCHMARK_SHIFTS = (
    "4f06e5032dd63f07fba9561c0ce3eaebaace4fdb8159459d47966b2c605f30f0",
    "db9b25c40b815ab40aeadf77c3a7c1eaf52395ad3de142ac2405fc56b3658923",
)


class _Success(Foreign):
    active_stop: bool


class _Metrics(Foreign):
    success: _Success
    cost: Cost


@dataclass(frozen=True)
class Found:
    """What could be found of a rollout's surroundings, with a note for each thing that could not."""

    manifest: Manifest
    episode: Episode
    scene: Scene | None
    body: Body | None
    notes: tuple[str, ...]


def find_surroundings(folder: Path, options: AssetOptions) -> Found:
    """An asset that is named must be there and match. One that nobody named may be absent."""
    if not (folder / MANIFEST).is_file():
        raise ClawbackError(
            f"{folder} has no {MANIFEST}: HumanCLAW was killed before it saved any pose, so there is nothing to "
            "import. Run the episode again."
        )
    manifest = read_model(Manifest, folder / MANIFEST)
    pins, episode = manifest.to_pins(), manifest.to_episode(folder / MANIFEST)
    scene, body, notes = None, None, []
    try:
        scene = find_scene(pins, episode.scene_id, folder, options)
    except MissingError:
        if options.scene_dataset_config:
            raise
        notes.append("Imported without the scene. Import again with --scene-dataset-config for what needs it.")
    try:
        body = find_body(pins, folder, options)
    except MissingError:
        if options.agent_asset or options.humanclaw:
            raise
        notes.append("Imported without the body. Import again with --agent-asset or --humanclaw for what needs it.")
    if episodes_dir := options.episodes():
        episode = _with_goals(episode, episodes_dir)
    else:
        notes.append("Imported without the goals. Import again with --episodes-dir or --humanclaw for what needs them.")
    return Found(manifest, episode, scene, body, tuple(notes))


def _with_goals(episode: Episode, episodes_dir: Path) -> Episode:
    """Goals belong to a scene and category, so a rollout with a start of its own still has them."""
    for candidate in load_episodes(episodes_dir, episode.scene_id):
        if candidate.object_category == episode.object_category:
            return episode.model_copy(update={"goals": candidate.goals})
    raise ClawbackError(
        f"{episodes_dir} has no {episode.object_category} episode in the scene {episode.scene_id}. "
        "Give the episodes that the rollout was run on with --episodes-dir."
    )


def read_rollout(folder: Path, found: Found, destination: Path, edited: Path | None = None) -> Contents:
    """Poses, commands and decisions, without contacts or pixel counts. `edited` replaces the realised poses."""
    manifest, origin = found.manifest, folder / MANIFEST
    for name in (BEFORE,) if edited else (BEFORE, AFTER):
        manifest.check_file(folder / name)
    before, after = (trajectory.Arrays(read_npz(path), path) for path in (folder / BEFORE, edited or folder / AFTER))
    commands, settings = trajectory.commands(before), manifest.to_settings(origin)
    offset = _pelvis_offset(found, origin)
    world = _world(found, trajectory.object_names(before, after), folder)
    names = [world.names[index] for index in world.dynamic]
    poses = trajectory.to_world(trajectory.read_poses(before, after, len(commands), names), offset)
    metrics = _read_metrics(folder / METRICS_FILE)
    executed = trajectory.executed_actions(before)
    decisions, calls = read_steps(folder, executed, metrics.success.active_stop if metrics else None)

    stopped = len(decisions) > len(executed)
    end_reason: EndReason = "stop" if stopped else "step_limit" if len(executed) >= settings.max_steps else "crashed"
    notes = list(found.notes)
    if edited:
        notes.append(f"The poses come from {edited.name}, not from the rollout's own {AFTER}.")
    if not trajectory.starts_at_rest(before):
        notes.append(trajectory.CARRIED_OVER)
    if lost := [planner_file(step) for step, item in enumerate(decisions) if not item.plan and not item.planner_error]:
        notes.append(f"{len(lost)} step file(s) were missing, the first {lost[0]}, so their reasoning is unknown.")
    kept = {
        BEFORE: before.to_npz(),
        AFTER: after.to_npz(),
        MANIFEST: without_folders(parse_json(read_bytes(origin), origin)),
    }
    header = Header(
        episode=found.episode,
        rollout_index=manifest.episode.rollout_index,
        settings=settings,
        agent=manifest.clawback.agent or AgentInfo(kind="imported", name="HumanCLAW rollout"),
        origin="import",
        environment={},
        assets=_pins(found, destination),
        initial_xb_world_75=tuple(before.floats("initial_xb_world_75", COMMAND_WIDTH).tolist()),
        pelvis_offset_m=offset,
        skeleton=found.body.skeleton if found.body else None,
        world=world,
        contact_source=None,
        reported_cost=metrics.cost if metrics else None,
        notes=tuple(notes),
    )
    return Contents(
        header=header,
        reset=poses[:1],
        commands=commands,
        frame_step=trajectory.frame_steps(before, len(commands)),
        frames=Frames(poses[1:], Contacts.empty(), Pairs.empty()),
        decisions=decisions,
        status="incomplete" if end_reason == "crashed" else "complete",
        end_reason=end_reason,
        calls=calls,
        source_files=kept | ({METRICS_FILE: read_bytes(folder / METRICS_FILE)} if metrics else {}),
    )


def _read_metrics(path: Path) -> _Metrics | None:
    if not path.exists():
        return None
    saved = parse_json(read_bytes(path), path)
    if isinstance(saved, dict) and isinstance(cost := saved.get("cost"), dict):
        saved = {**saved, "cost": {key: cost[key] for key in Cost.model_fields if key in cost}}
    return validate(_Metrics, saved, path)


def _pelvis_offset(found: Found, origin: Path) -> Vector:
    if found.body:
        return found.body.pelvis_offset_m
    if found.manifest.to_pins().body.get(SHIFT_PIN) in _BENCHMARK_SHIFTS:
        return pelvis_offset(BENCHMARK_SHIFT)
    raise MissingError(
        f"{origin} names a body that is not the benchmark's, and poses cannot be placed without its shift.npy. "
        "Give its URDF with --agent-asset."
    )


def _world(found: Found, saved_objects: Sequence[str], folder: Path) -> World:
    if (scene := found.scene) is None:
        dynamic = tuple(range(1, len(saved_objects) + 1))
        return World(names=("stage", *saved_objects), dynamic=dynamic, goals=None, floor=None)
    names = tuple(instance.handle for instance in scene.instances)
    if unknown := sorted(set(saved_objects) - {names[index] for index in scene.dynamic}):
        raise ClawbackError(
            f"{folder} moves the object {unknown[0]!r}, which is not a dynamic object of {scene.instance_file}. "
            "Give the dataset that it was run in with --scene-dataset-config."
        )
    return World(names=names, dynamic=scene.dynamic, goals=describe_goals(scene, found.episode), floor=None)


def _pins(found: Found, destination: Path) -> AssetPins:
    listed, scene, body = found.manifest.to_pins(), found.scene, found.body
    return AssetPins(
        scene=scene.pins if scene else listed.scene,
        body=body.pins if body else listed.body,
        scene_hints=hints(scene.dataset_config, destination) if scene else tuple(map(anonymous, listed.scene_hints)),
        body_hints=hints(body.urdf, destination) if body else tuple(map(anonymous, listed.body_hints)),
    )
