import numpy as np
import pytest

from distal import ir
from distal.codegen.passes import partition
from distal.devices.gpu import Gpu
from emulated_card import EmulatedCard
from kernels import nodes, run


def rotation(kind="team"):
    """Each round reads what other threads wrote in the last."""
    with ir.define("f") as function, ir.loop(0, 5):
        x, y = (ir.buffer(name, ir.INT) for name in "xy")
        with ir.loop(0, 10, kind) as k:
            y[k] = x[(k + 1) % 10] + x[10]
        with ir.loop(0, 10, kind) as k:
            x[k] = y[k]
        with ir.alone():
            x[10] += y[3]
    return function


def on_a_team(function, **buffers):
    gpu = Gpu(EmulatedCard())
    gpu.run(gpu.load([function], as_team=True), buffers, 1)
    return buffers


def test_a_team_gets_what_one_thread_does():
    expected = run([rotation()], x=np.arange(11), y=np.arange(10))
    np.testing.assert_equal(on_a_team(rotation(), x=np.arange(11), y=np.arange(10)), expected)
    # One before the first share, and one after each.
    assert len(nodes(partition([rotation()], 3)[0].body, "barrier")) == 4


def test_a_store_on_the_common_path_is_refused():
    with pytest.raises(AssertionError, match="Every thread"):
        partition([rotation("serial")], 3)


@pytest.mark.parametrize(("shift", "fault"), [(1, "race"), (20, "access at byte")])
def test_the_emulated_card_notices_faults(shift, fault):
    with ir.define("f") as function, ir.loop(0, 9, "team") as k:
        x = ir.buffer("x", ir.INT)
        x[k] = x[k + shift]
    with pytest.raises(AssertionError, match=fault):
        on_a_team(function, x=np.arange(10))
