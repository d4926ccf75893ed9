import json
import math
import shutil

import numpy as np
import pytest

from clawback.core import actions
from clawback.core.actions import Action
from clawback.core.errors import ClawbackError, MissingError, UsageError
from clawback.core.motion.learned import LearnedMotion
from clawback.core.motion.weights import find_weights

torch = pytest.importorskip("torch", reason="the motion extra (PyTorch) is not installed")

from clawback.core.motion.model import MotionModel, choose_device  # noqa: E402


@pytest.fixture(scope="module")
def weights(fixtures):
    return find_weights(fixtures / "motion-model" / "weights")


@pytest.fixture(scope="module")
def model(weights):
    return MotionModel(weights, "cpu")


@pytest.fixture(scope="module")
def expected(fixtures):
    return dict(np.load(fixtures / "motion-model" / "expected.npz"))


@pytest.fixture(scope="module")
def calls(expected):
    return [
        Action(skill=skill, condition=tuple(np.ravel([] if value is None else value)), text=skill)
        for skill, value in json.loads(str(expected["calls_json"]))
    ]


@pytest.fixture
def copied(fixtures, tmp_path):
    shutil.copytree(fixtures / "motion-model", tmp_path / "model", copy_function=shutil.copyfile)
    return tmp_path / "model" / "weights"


@pytest.mark.parametrize("packed", [True, False], ids=["packed weights", "plain weights, as on a GPU"])
def test_the_network_matches_humanclaw_for_every_skill(weights, calls, expected, packed, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", packed)
    model = MotionModel(weights, "cpu")
    assert {call.skill for call in calls} == set(actions.SKILLS)
    for index, call in enumerate(calls):
        history, noise = expected["history"][index], expected["noise"][index]
        network = model.network(call.skill)
        first = network.velocity(torch.tensor(history), torch.tensor(noise), network.embed(call.condition), 0, None)
        np.testing.assert_allclose(first, expected["first_velocity"][index], atol=1e-5, rtol=0)
        np.testing.assert_allclose(model.sample(call, history, noise), expected["future"][index], atol=1e-5, rtol=0)


def test_chained_chunks_match_humanclaw(model, calls, expected):
    motion, (x, y, z) = LearnedMotion(model), expected["init_offset"]
    start = motion.reset(np.array([x, z, -y]), math.radians(expected["init_yaw"]), seed=0)
    np.testing.assert_allclose(start, expected["initial_xb_world_75"], atol=1e-5, rtol=0)
    for index, call in enumerate(calls):
        np.testing.assert_allclose(motion.history, expected["history"][index], atol=1e-4, rtol=0)
        commands = motion.follow(model.sample(call, motion.history, expected["noise"][index]))
        assert commands.dtype == np.float32
        np.testing.assert_allclose(commands, expected["xb_world_75"][index], atol=1e-4, rtol=0)


def test_noise_depends_on_the_seed_and_the_step_alone(model):
    def chunk(seed, step):
        motion = LearnedMotion(model)
        motion.reset(np.zeros(3), 0.0, seed)
        torch.rand(3)
        return motion.generate(actions.walk(), step).tobytes()

    assert chunk(1, 0) == chunk(1, 0)
    assert len({chunk(1, 0), chunk(2, 0), chunk(1, 1)}) == 3


def test_skills_share_one_base_for_each_variant(model):
    assert len({id(model.network(skill).base) for skill in actions.SKILLS}) == 2


def test_a_second_thread_changes_no_bit(model, expected):
    from concurrent.futures import ThreadPoolExecutor

    network, inputs = model.network("sit"), (torch.tensor(expected[name][0]) for name in ("history", "noise"))
    history, noise = inputs
    with ThreadPoolExecutor(1) as helper:
        assert torch.equal(network.sample(history, noise, [0.4], helper), network.sample(history, noise, [0.4], None))


def test_a_changed_checkpoint_is_refused_before_it_is_loaded(copied):
    path = copied / "skills" / "turn.pt"
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    with pytest.raises(ClawbackError, match=r"turn\.pt does not have the size and SHA-256"):
        MotionModel(find_weights(copied), "cpu").network("turn")


def test_a_seed_pose_that_holds_more_than_tensors_is_refused(copied):
    import fractions

    torch.save({"state": torch.zeros(5, 219), "other": fractions.Fraction(1, 2)}, copied.parent / "seed.pt")
    with pytest.raises(ClawbackError, match="plain tensors"):
        MotionModel(find_weights(copied), "cpu")


def test_the_released_manifest_is_read_and_names_the_missing_file(fixtures, tmp_path):
    shutil.copyfile(fixtures / "motion-model" / "released_manifest.json", tmp_path / "manifest.json")
    with pytest.raises(MissingError, match=r"natural_beta0_fk_seed\.pt"):
        find_weights(tmp_path)
    shutil.copyfile(fixtures / "motion-model" / "seed.pt", tmp_path / "seed.pt")
    with pytest.raises(MissingError, match=r"motion_dit\.pt is missing"):
        find_weights(tmp_path).check()


def test_devices_are_checked():
    with pytest.raises(UsageError, match="cuda:N"):
        choose_device("gpu")
    with pytest.raises(MissingError, match="--device cpu"):
        choose_device("cuda:99")
