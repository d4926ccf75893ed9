"""The examples in docs/extending.md, run as they are printed."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np

from clawback.core.store import Recording

PAGE = (Path(__file__).parents[2] / "docs" / "extending.md").read_text()


def test_the_guides_agent_and_generator_work_from_the_command_line_and_from_python(tmp_path, cli):
    for source, name in re.findall(r"```python\n(# (\w+\.py)\n.*?)```", PAGE, re.DOTALL):
        (tmp_path / name).write_text(source)
    (line,) = re.findall(r"^clawback (.*--motion.*)$", PAGE, re.MULTILINE)
    result = cli(*shlex.split(line), cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    subprocess.run([sys.executable, "experiment.py"], cwd=tmp_path, check=True)

    typed, scripted = (
        Recording(tmp_path / "runs" / name / "home_ep0_couch" / "rollout_00") for name in ("glider", "both")
    )
    assert (typed.header.agent.kind, typed.header.agent.name) == ("custom", "Wanderer")
    assert (typed.header.settings.motion, typed.end_reason) == ("Glider", "stop")
    assert typed.trajectory_digest == scripted.trajectory_digest
    path = typed.poses().root_position
    assert np.linalg.norm((path[-1] - path[0])[::2]) > 0.35
    assert np.ptp(path[:, 1]) < 0.1, "the glider starts with its feet on the floor"
