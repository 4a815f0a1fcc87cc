import numpy as np
import pytest

from distal import ir
from distal.codegen.passes import hoist
from kernels import nodes, run


def scaling(source, with_call=False):
    """Multiplies the part "a" by the first number of the part `source`."""
    with ir.define("f") as function:
        row = ir.buffer("row", ir.FLOAT64)
        parts = {name: ir.part(row, 32 * k, ir.FLOAT64, name) for k, name in enumerate("ab")}
        with ir.loop(0, 4) as k:
            parts["a"][k] *= parts[source][0] + 1
            if with_call:
                ir.call("outside")
    return function


@pytest.mark.parametrize(
    ("source", "with_call", "loads_left"), [("b", False, 1), ("a", False, 2), ("b", True, 2)]
)
def test_a_load_moves_unless_the_loop_may_change_it(source, with_call, loads_left):
    hoisted = hoist(scaling(source, with_call))
    assert len(nodes(nodes(hoisted.body, "loop")[0].body, "load")) == loads_left
    given = {"row": np.arange(1.0, 9), "outside": None}
    expected = run([scaling(source, with_call)], **given)["row"]
    np.testing.assert_array_equal(run([hoisted], **given)["row"], expected)


def test_what_stands_in_a_branch_stays():
    with ir.define("f") as function, ir.loop(0, 4) as k:
        x, y = (ir.buffer(name, ir.FLOAT64) for name in "xy")
        with ir.when(x[k] > 0):
            x[k] = y[1000]
    assert len(nodes(nodes(hoist(function).body, "when")[0].body, "load")) == 1
