"""Penetration depth on the house, beside libigl's `signed_distance` on every sample; and how long clips scale."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import FIXTURE_FLAGS, G1, HOUSE, Baseline, Row, clawback, cold_and_warm, time_process


def measure(scratch: Path) -> Iterator[Row]:
    recording, report = scratch / "house", scratch / "libigl.txt"
    clawback("import", HOUSE, "-o", recording, *FIXTURE_FLAGS)
    theirs = time_process([sys.executable, "-m", "benchmarks.mtc", recording, report])
    call_s = float(report.read_text())
    yield Row(
        "mtc score, house",
        **cold_and_warm(lambda cache: clawback("mtc", "score", recording, "--json", cache=cache), repeats=5),
        baseline=Baseline(call_s, "libigl's call alone, side by side"),
        remark=f"libigl's whole process: {theirs.seconds:.1f} s, {theirs.cpu_seconds:.1f} s of CPU, "
        f"{theirs.peak_mb:.0f} MB",
    )
    yield from _long_clips(scratch)


def _long_clips(scratch: Path) -> Iterator[Row]:
    import trimesh

    floor = trimesh.creation.box(bounds=[[-20, -20, -0.1], [20, 20, 0]])
    beams = [trimesh.creation.box(bounds=[[x, -20, 1.15], [x + 0.2, 20, 1.4]]) for x in range(-6, 7, 2)]
    trimesh.util.concatenate([floor, *beams]).export(scene := scratch / "beams.stl")
    robot, reference = ("--robot", G1 / "g1_29dof_rev_1_0.urdf", "--fps", 30), scratch / "g1.json"
    clawback("mtc", "reference", G1 / "walk1_subject1.csv", *robot, "--output", reference)
    lines = (G1 / "walk2_subject3.csv").read_text().splitlines(keepends=True)[3500:7000]
    for rows in (lines, lines + lines[::-1], (lines + lines[::-1]) * 2, (lines + lines[::-1]) * 4):
        (clip := scratch / "clip.csv").write_text("".join(rows))
        score = ("mtc", "score", clip, *robot, "--reference", reference, "--scene", scene, "--json")
        timings = cold_and_warm(lambda cache, score=score: clawback(*score, cache=cache), repeats=1)
        yield Row(f"mtc score, G1 under beams, {len(rows):,} frames", **timings)


def _libigl_seconds(folder: Path) -> float:
    """One call for the same samples against the whole scene. To its advantage, dynamic objects never move."""
    import igl

    from clawback.core import quaternion
    from clawback.core.scene.assets import AssetOptions, find_assets
    from clawback.core.scene.mesh_files import load_meshes
    from clawback.core.store import Recording
    from clawback.replay.mtc.robot import link_meshes
    from clawback.replay.mtc.samples import sample_body

    recording = Recording(folder)
    assets = find_assets(recording.header.assets, recording.header.episode.scene_id, folder, AssetOptions())
    samples = sample_body(link_meshes(assets.body.links), "The body").points
    position, rotation = assets.body.skeleton.link_poses(recording.poses())
    points = position[:, samples.link] + quaternion.rotate(rotation[:, samples.link], samples.centre_m)
    meshes = [
        mesh.transformed(instance.world_from_asset)
        for instance in assets.scene.instances
        for mesh in load_meshes(instance.render_asset)
    ]
    firsts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
    vertices = np.concatenate([mesh.vertices for mesh in meshes], dtype=np.float64)
    faces = np.concatenate([mesh.faces + first for mesh, first in zip(meshes, firsts, strict=False)], dtype=np.int64)
    start = time.perf_counter()
    igl.signed_distance(points.reshape(-1, 3), vertices, faces, igl.SIGNED_DISTANCE_TYPE_FAST_WINDING_NUMBER)
    return time.perf_counter() - start


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(str(_libigl_seconds(Path(sys.argv[1]))))
