import numpy as np
import pytest

from distal import ir
from distal.codegen.passes import prune, stage
from kernels import nodes, run


def chain(depth):
    """It stores over its input, and needs the old value at the very end."""
    with ir.define("f") as function, ir.loop(0, 640, "lanes", padding=64) as k:
        x, y = (ir.buffer(name, ir.FLOAT64) for name in "xy")
        value = old = x[k]
        for _ in range(depth):
            value = ir.apply("exp", -value)
        x[k] = value
        y[k] = value * old + x[k]
    return function


@pytest.mark.parametrize(("depth", "loops"), [(0, 1), (1, 2), (2, 3), (5, 6), (6, 1)])
def test_a_loop_is_cut_after_each_round_unless_there_are_many(depth, loops):
    staged = prune(stage(chain(depth)))
    assert sum(loop.detail.kind == "lanes" for loop in nodes(staged.body, "loop")) == loops
    assert len(nodes(staged.body, "apply")) == depth
    given = {"x": np.linspace(0, 3, 640), "y": np.zeros(640)}
    np.testing.assert_equal(run([staged], **given), run([chain(depth)], **given))


def adding(source):
    """Many rounds add to each of a few totals."""
    with ir.define("f") as function, ir.loop(0, ir.setting("count")) as k:
        place = ir.buffer("places", ir.INT)[k]
        term = ir.apply("sin", ir.buffer(source, ir.FLOAT64)[place] + 1)
        ir.buffer("totals", ir.FLOAT64)[place] += term
    return function


@pytest.mark.parametrize(("source", "vector_loops"), [("x", 1), ("totals", 0)])
def test_a_serial_loop_gives_up_only_what_no_round_passes_to_another(source, vector_loops):
    staged = prune(stage(adding(source)))
    assert sum(loop.detail.kind == "lanes" for loop in nodes(staged.body, "loop")) == vector_loops
    places = np.random.default_rng(0).integers(0, 5, 700)
    given = {"count": 700, "places": places, "x": np.arange(5.0), "totals": np.zeros(5)}
    expected = {"x": np.arange(5.0), "totals": np.zeros(5)}
    for place in places:
        expected["totals"][place] += np.sin(expected[source][place] + 1)
    np.testing.assert_allclose(run([staged], **given)["totals"], expected["totals"], rtol=1e-9)
