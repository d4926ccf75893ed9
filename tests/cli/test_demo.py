import json
from pathlib import Path

import av
import numpy as np

import clawback


def test_the_humanoid_crosses_a_room_disturbs_an_object_sits_and_stops(demo_output):
    (folder,) = demo_output.glob("*_couch/rollout_00")
    recording, scores = clawback.Recording(folder), json.loads((folder / "metrics.json").read_text())
    path = recording.poses().root_position
    assert np.linalg.norm(path[-1] - path[0]) > 4 and path[-1, 1] < path[0, 1] - 0.25
    assert scores["success"]["interact_sr"] and scores["body_scene"]["direct_dynamic_object_count"] >= 1
    assert scores["agent"]["kind"] == "scripted" and recording.decisions[-1].action.is_stop
    frames = {}
    for video in folder.glob("*.mp4"):
        with av.open(video) as container:
            frames[video.stem] = container.streams.video[0].frames
    assert frames["ego"] == frames["exo"] == recording.frame_count + 1 < frames["full_ego_exo_reasoning"]


def test_it_prints_the_verdict_the_metrics_and_last_the_page(demo_output):
    lines = (demo_output / "stdout.txt").read_text().splitlines()
    assert lines[0].startswith("exact") and any(line.startswith("InteractSR") for line in lines)
    assert Path(lines[-1]).name == "index.html" and Path(lines[-1]).is_file()
