"""A grey room with a TV and small views, so that whole commands are cheap; and a way to run them in this process."""

import contextlib
import gzip
import io
import json
from dataclasses import dataclass
from pathlib import Path

from small_scenes import FLOOR, box, write_scene

from clawback.cli import main
from clawback.core.scene.generated import write_body
from clawback.core.store import STORE_NAME, Recording

EPISODES = 6
FIRST = Path("room_ep0_tv/rollout_00")


@dataclass(frozen=True)
class Room:
    folder: Path

    @property
    def dataset(self):
        return self.folder / "home/small.scene_dataset_config.json"

    @property
    def assets(self):
        body, episodes = self.folder / "body", self.folder / "episodes"
        return "--scene-dataset-config", self.dataset, "--agent-asset", body, "--episodes-dir", episodes

    def run(self, output, *options):
        """The arguments of a run here."""
        return "run", "--output", output, *self.assets, "--profile", self.folder / "small.json", *options


def write_room(folder):
    """Episode 0 starts with its back to a wall, and each has a loose box in its way."""
    objects = [
        ("tv", [box((-0.5, 0, -0.1), (0.5, 1.5, 0.1))], {"translation": [0, 0, -4]}, {}),
        (
            "crate",
            [box((-0.4, 0, -0.15), (0.4, 0.3, 0.15))],
            {"translation": [0, 0.03, -1], "motion_type": "DYNAMIC"},
            {},
        ),
    ]
    write_scene(folder / "home", stage=(FLOOR, box((-9, 0, 0.3), (9, 5, 0.4))), objects=objects)
    write_body(folder / "body")
    common = {"scene_id": "room", "object_category": "tv"}
    episodes = [common | {"episode_id": n, "init_offset": [n / 10, 0, 0], "init_yaw": 0} for n in range(EPISODES)]
    goals = {"room_tv": [{"position": [0, 0.75, -4], "object_name": "tv_:0000"}]}
    (shards := folder / "episodes/val/content").mkdir(parents=True)
    (shards / "room.json.gz").write_bytes(
        gzip.compress(json.dumps({"episodes": episodes, "goals_by_category": goals}).encode())
    )
    (folder / "small.json").write_text(json.dumps({"name": "small", "ego_size": [64, 64], "exo_size": [64, 64]}))
    return Room(folder)


def shared_room(once):
    return Room(once("little room 小", write_room))


@dataclass(frozen=True)
class Result:
    code: int
    out: str
    err: str


def clawback(*arguments):
    """Any exception that would be a traceback fails the test."""
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as err:
        try:
            main(list(map(str, arguments)))
        except SystemExit as stop:
            result = Result(stop.code or 0, out.getvalue(), err.getvalue())
    assert "unexpectedly" not in result.err, result.err
    return result


def succeed(*arguments):
    result = clawback(*arguments)
    assert result.code == 0, result
    return result


def digests(output):
    """Each complete rollout's trajectory digest, by its place in the tree."""
    recordings = (Recording(store) for store in output.glob(f"*/*/{STORE_NAME}"))
    return {each.folder.relative_to(output): each.trajectory_digest for each in recordings if each.status == "complete"}


def unbroken(once):
    """The room's episodes, run without a hitch against `model_servers.follow_route`."""
    from model_servers import serve

    def build(output):
        with serve() as server:
            config = server.write_config(output / "model.json")
            succeed(*room.run(output, "--episodes", "fullval", "--model-config", config, "--workers", 1))

    room = shared_room(once)
    return once("little room, unbroken", build)
