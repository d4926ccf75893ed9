"""Both metrics for one clip."""

from collections.abc import Sequence

from clawback.replay.mtc.capsules import capsule_meshes
from clawback.replay.mtc.clip import Clip
from clawback.replay.mtc.depth import MovingBody, Obstacle, measure_penetration
from clawback.replay.mtc.features import track_of
from clawback.replay.mtc.joints import UnscorableError
from clawback.replay.mtc.motion import AXES
from clawback.replay.mtc.reference import Reference, adaptation_of, default_reference
from clawback.replay.mtc.result import Adaptation, MtcScore
from clawback.replay.mtc.samples import SAMPLES_PER_M2, sample_body


def measure_clip(
    clip: Clip,
    reference: Reference | None = None,
    obstacles: Sequence[Obstacle] | None = None,
    samples_per_m2: float = SAMPLES_PER_M2,
) -> MtcScore:
    """Without a reference, human skeletons take the default one. A metric that cannot be had is None."""
    notes, frames = list(clip.notes), len(clip.motion.position_m)
    adaptation = penetration = None
    try:
        adaptation = _adaptation(clip, reference)
        notes += [glitch.describe(clip.motion.name) for glitch in adaptation.glitches]
    except UnscorableError as error:
        notes.append(str(error))
    if obstacles is not None and frames:
        penetration = measure_penetration(moving_body(clip, samples_per_m2), obstacles)
        if clip.motion.meshes is None:
            notes.append(f"{clip.motion.name} is a bare skeleton, so depths are those of capsules around its bones.")
    return MtcScore(clip.motion.name, frames, clip.fps, adaptation, penetration, tuple(notes))


def _adaptation(clip: Clip, reference: Reference | None) -> Adaptation:
    track = track_of(clip)
    if reference is None and not track.joints.human:
        raise UnscorableError(
            f"{track.name} has no adaptation score: the default reference is for other joints, those of a human "
            "skeleton. Fit one to walks of this body with `clawback mtc reference`, and name it with --reference."
        )
    return adaptation_of(track, reference or default_reference())


def moving_body(clip: Clip, samples_per_m2: float = SAMPLES_PER_M2) -> MovingBody:
    motion = clip.motion
    meshes = motion.meshes() if motion.meshes else capsule_meshes(motion, clip.options)
    samples = sample_body(meshes, f"The body of {motion.name}", samples_per_m2)
    return MovingBody(motion.link_names, samples, motion.position_m, motion.rotation_xyzw, AXES[clip.up])
