"""Checking a recording's digests, then simulating every frame again."""

from collections.abc import Callable

from clawback.core.environment import describe_environment
from clawback.core.errors import CorruptError, MissingError, PhysicsError, with_others
from clawback.core.physics.engines import open_simulator
from clawback.core.physics.habitat import require_habitat
from clawback.core.scene.assets import Assets, ChangedError
from clawback.core.store import Recording
from clawback.replay.resimulate import resimulate
from clawback.verify.compare import first_difference
from clawback.verify.verdict import Difference, Verification


def verify_recording(recording: Recording, find_assets: Callable[[], Assets]) -> Verification:
    try:
        recording.check()
        result = _unfinished(recording) or _replay(recording, _assets(recording, find_assets))
    except CorruptError as error:
        result = corrupt(error)
    except (MissingError, ChangedError) as error:
        result = Verification(verdict="unverifiable", reason=f"The store is intact, but was not replayed. {error}")
    facts = {
        "engine": recording.header.settings.engine,
        "frames": recording.frame_count,
        "content_digest": recording.content_digest,
        "trajectory_digest": None if result.verdict == "corrupt" else recording.trajectory_digest,
    }
    return result.model_copy(update=facts)


def corrupt(error: CorruptError) -> Verification:
    reason = f"{error.array}, {error.where}: {error.cause}. Restore it from a copy, or record or import it again."
    return Verification(verdict="corrupt", reason=reason, array=error.array, where=error.where)


def _assets(recording: Recording, find_assets: Callable[[], Assets]) -> Assets:
    try:
        return find_assets()
    except MissingError as error:
        raise with_others(error, require_habitat) if recording.header.settings.engine == "habitat" else error from None


def _unfinished(recording: Recording) -> Verification | None:
    if recording.status == "complete":
        return None
    cause = {
        "recording": "It is still being recorded, or was interrupted; `clawback run --resume` goes on with it.",
        "failed": f"The episode failed: {recording.error}",
        "incomplete": "It ends with neither a Stop nor the step limit: its run crashed. Run the episode again.",
    }[recording.status]
    return Verification(verdict="incomplete", reason=f"{len(recording.decisions)} decisions are intact. {cause}")


def _replay(recording: Recording, assets: Assets) -> Verification:
    header = recording.header
    try:
        difference = (
            _imported_difference(recording, assets) if header.origin == "import" else _difference(recording, assets)
        )
    except PhysicsError as error:
        return _diverged(recording, str(error), None)
    if difference is None:
        reason = f"All {recording.frame_count} frames replay bit for bit on {header.settings.engine}."
        return Verification(verdict="exact", reason=reason)
    frame = "the reset frame" if difference.frame < 0 else f"frame {difference.frame}"
    size = "" if difference.size is None else f" by {difference.size:.3g}"
    return _diverged(recording, f"First at {frame}: {difference.field} of {difference.body} differs{size}.", difference)


def _difference(recording: Recording, assets: Assets) -> Difference | None:
    return first_difference(recording, resimulate(recording, open_simulator(assets, recording.header.settings)))


def _imported_difference(recording: Recording, assets: Assets) -> Difference | None:
    if recording.header.settings.engine != "habitat":
        raise MissingError("It was exported and imported again, which rounds poses. Verify the original recording.")
    from clawback.replay.humanclaw.exact import source_difference

    found = source_difference(recording, assets)
    return None if found is None else Difference.model_validate(found, from_attributes=True)


def _diverged(recording: Recording, reason: str, difference: Difference | None) -> Verification:
    recorded, here = recording.header.environment, describe_environment()
    changes = {key: (value, here.get(key, "absent")) for key, value in recorded.items() if value != here.get(key)}
    if changes:
        reason += " Recorded with " + "; ".join(f"{key} {was}, here {now}" for key, (was, now) in changes.items()) + "."
    else:
        reason += " The platform and libraries are the same." if recorded else " The recording names no environment."
    return Verification(verdict="diverged", reason=reason, difference=difference, environment_differences=changes)
