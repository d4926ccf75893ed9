import numpy as np
import pytest

from clawback.jobs.mtc import mtc_reference, mtc_score
from clawback.replay.mtc.motion import ClipOptions


@pytest.fixture(scope="session")
def score():
    def run(clip, reference=None, scene=None, **options):
        extra = {key: options.pop(key) for key in ("density", "scene_up", "assets") if key in options}
        (outcome,) = mtc_score(clip, reference, scene, ClipOptions(**options), **extra)
        return outcome.unwrap()

    return run


@pytest.fixture(scope="session")
def g1(fixtures):
    return fixtures / "g1" / "g1_29dof_rev_1_0.urdf"


@pytest.fixture(scope="session")
def g1_rows(fixtures):
    return np.loadtxt(fixtures / "g1" / "walk2_subject3.csv", delimiter=",")


@pytest.fixture(scope="session")
def g1_reference(fixtures, g1):
    return mtc_reference(fixtures / "g1" / "walk1_subject1.csv", options=ClipOptions(g1, fps=30))
