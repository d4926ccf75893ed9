from concurrent.futures import ThreadPoolExecutor

import pytest

from clawback.core.errors import UsageError
from clawback.render.context import Device, choose_devices
from clawback.render.selftest import draw_test_frame

CPU, OTHER = Device(3, software=True), Device(2)


def nvidia(*ordinals):
    return [*(Device(index, nvidia=True, cuda_ordinal=each) for index, each in enumerate(ordinals)), OTHER, CPU]


@pytest.mark.parametrize(
    ("devices", "wanted", "visible", "indices"),
    [
        (nvidia(1, 0), "", None, [1, 0, 3]),
        (nvidia(1, 0), "1", None, [0]),  # EGL's order is not CUDA's.
        (nvidia(0, None), "1", "1", [0]),  # A worker sees one GPU.
        (nvidia(0), "5", "5", [0]),
        (nvidia(None, 0), "7", "GPU-1f", [1]),
        (nvidia(None, None), "1", "1", [1]),  # Without the CUDA library.
        (nvidia(None, None), "", "", [3, 0, 1]),
        ([OTHER, CPU], "0", "0", [2]),
        ([CPU], "1", "1", [3]),
        ([], "", None, []),
    ],
)
def test_the_device_follows_cuda_numbering(devices, wanted, visible, indices):
    assert [device.index for device in choose_devices(devices, wanted, visible)] == indices


def test_a_gpu_that_is_not_among_those_present_is_refused():
    with pytest.raises(UsageError, match="no GPU 2"):
        choose_devices(nvidia(0, 1), "2", None)


def test_any_thread_may_draw():
    name = draw_test_frame(on_gpu=False)
    with ThreadPoolExecutor(3) as threads:
        assert set(threads.map(draw_test_frame, [False] * 6)) == {name}
