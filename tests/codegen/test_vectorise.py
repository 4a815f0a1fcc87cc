import numpy as np
import pytest

from distal import ir
from distal.codegen.passes import vectorise
from kernels import nodes, run


def collatz(padding):
    """A loop and branches that differ by lane, with a gather, a scatter and a count."""
    with ir.define("f") as function, ir.loop(0, ir.setting("count"), "lanes", padding=padding) as k:
        place = ir.buffer("order", ir.INT)[k]
        value, steps = ir.Variable(ir.buffer("x", ir.FLOAT64)[place]), ir.Variable(0)
        with ir.repeat():
            ir.go_on_if(value.value > 1)
            half = value.value / 2
            value.value = 3 * value.value + 1
            with ir.when(ir.equal(ir.instruction("floor", half), half)):
                value.value = half
            for _ in range(5):
                value.value = value.value * 2 / 2
            steps.value += 1
        ir.buffer("steps", ir.INT)[place] = steps.value
        with ir.when(steps.value > 10):
            ir.combine("add", ir.buffer("long", ir.INT), 0, 1)
    return function


@pytest.mark.parametrize("bits", [128, 512])
@pytest.mark.parametrize("padding", [1, 64])
@pytest.mark.parametrize("count", [0, 5, 37])
def test_each_lane_gets_what_a_scalar_loop_gives(count, padding, bits):
    order = np.r_[np.random.default_rng(0).permutation(count), np.full(64, 10**12)]
    given = {"count": count, "order": order, "x": np.arange(1.0, 65)}
    given |= {"steps": np.full(64, -1), "long": np.zeros(1, np.int64)}
    vectorised = vectorise(collatz(padding), bits)
    assert any(node.type.lanes > 1 for node in nodes(vectorised.body, "divide"))
    found = run([vectorised], **given)
    np.testing.assert_equal(found, run([collatz(padding)], **given))
    assert count < 27 or found["steps"][26] == 111


def test_a_loop_that_would_only_gather_stays_scalar():
    with ir.define("f") as function, ir.loop(0, 100, "lanes") as k:
        ir.buffer("x", ir.FLOAT64)[ir.buffer("order", ir.INT)[k]] += 1
    assert all(node.type.lanes == 1 for node in ir.walk(vectorise(function, 512).body))


def test_a_call_learns_which_lanes_came():
    with ir.define("note", lanes=ir.INT) as note:
        ir.buffer("seen", ir.INT)[0] += note.parameters[0]
    with ir.define("f") as function, ir.loop(0, 7, "lanes", padding=8) as k, ir.when(k > 3):
        ir.call("note", ir.active_lanes())
    assert run([vectorise(function, 512), note], seen=np.zeros(1, np.int64))["seen"] == 0b1110000
