import dataclasses

import av
import numpy as np
import pytest

from clawback.core.state import Frames
from clawback.core.store import Contents, Recording, write_recording


@pytest.fixture(scope="session")
def recorded(once):
    """Two steps in the generated home, with the agent's images and ego and exo videos. It is shared."""
    from clawback.jobs.render import render_videos
    from clawback.jobs.run import run

    def build(folder):
        render_videos(run(folder, max_steps=2)[0].unwrap().folder)[0].unwrap()

    return Recording(next(once("compose-recorded", build).rglob("rollout.zarr")))


@pytest.fixture(scope="session")
def rewrite():
    """`rewrite(recording, folder, decisions=...)` saves a changed copy, which has no images."""

    def write(recording, folder, **changes):
        contents = Contents(
            header=recording.header,
            reset=recording.reset_pose,
            commands=recording.commands(),
            frame_step=recording.frame_step,
            frames=Frames(recording.poses(), recording.contacts, recording.pairs),
            decisions=recording.decisions,
            status=recording.status,
            end_reason=recording.end_reason,
            calls=list(zip(recording.attempts, recording.prompts(), strict=True)),
            target_pixels=recording.target_pixels,
            plan=recording.floor_plan,
        )
        return Recording(write_recording(folder, dataclasses.replace(contents, **changes)))

    return write


@pytest.fixture(scope="session")
def flat_videos():
    """Writes ego.mp4 and exo.mp4 as HumanCLAW does, untagged, with each frame one colour."""

    def write(folder, colours):
        for name, side in (("ego.mp4", 64), ("exo.mp4", 96)):
            with av.open(str(folder / name), "w") as container:
                stream = container.add_stream("libx264", 30, {"preset": "ultrafast", "crf": "1"})
                stream.codec_context.width = stream.codec_context.height = side
                for colour in colours:
                    pixels = np.full((side, side, 3), colour, np.uint8)
                    container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
                container.mux(stream.encode(None))

    return write
