"""The commands that take no rollout."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.calls import Call, time_call
from benchmarks.harness import G1, Row, clawback, cold_and_warm
from benchmarks.render import write_heavy_home
from benchmarks.scenes import write_scene
from clawback import ClipOptions
from clawback.core.files import sha256_file
from clawback.core.scene.generated import GeneratedHome


def measure(scratch: Path) -> Iterator[Row]:
    yield Row("--help", **cold_and_warm(lambda cache: clawback("--help", cache=cache), repeats=5))
    out, walk, urdf = scratch / "out", G1 / "walk1_subject1.csv", G1 / "g1_29dof_rev_1_0.urdf"
    calls = {
        "demo": Call(["demo", "-o", out], "demo", {"output": out}),
        "doctor": Call(["doctor"], "doctor", {}),
        "config": Call(["config"], "config", {}),
        "cache": Call(["cache"], "cache_usage", {}),
        "mtc reference": Call(
            ["mtc", "reference", walk, "--robot", urdf, "-o", out / "g1.json"],
            "mtc_reference",
            {"clips": walk, "output": out / "g1.json", "options": ClipOptions(urdf)},
        ),
    }
    homes = {"small": write_scene(scratch / "small", "small"), "1,000 meshes": write_heavy_home(scratch / "heavy")}
    for size, home in homes.items():
        hssd, configs = _as_download(home)
        calls[f"prepare-hssd, {size}"] = Call(
            ["prepare-hssd", "--hssd-root", hssd, "--modifications", configs, "-o", out],
            "prepare_hssd",
            {"hssd_root": hssd, "modifications": configs, "output": out},
        )
    for job, call in calls.items():
        yield time_call(job, call, out, scratch / "caches" / job)


def _as_download(home: GeneratedHome) -> tuple[Path, Path]:
    """A generated home standing in for HSSD, and configs that require its meshes."""
    hssd = home.dataset_config.parent
    configs = hssd.with_name(f"{hssd.name}-configs")
    shutil.copytree(hssd / "scenes", configs / "scenes")
    shutil.copytree(hssd / "objects", configs / "objects" / "humanclaw", ignore=shutil.ignore_patterns("*.glb"))
    shutil.copy(home.dataset_config, configs)
    meshes = hssd.glob("objects/*.glb")
    pins = {path.name: {"sha256": sha256_file(path), "size_bytes": path.stat().st_size} for path in meshes}
    (configs / "asset_requirements.json").write_text(json.dumps({"assets": {"objects": pins}}))
    (configs / "supplement.json").write_text(json.dumps({"files": {}}))
    return hssd, configs
