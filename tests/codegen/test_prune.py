from distal import ir
from distal.codegen.passes import prune
from kernels import nodes


def test_only_what_reaches_an_effect_is_kept():
    with ir.define("f") as function:
        x, y = (ir.buffer(name, ir.FLOAT64) for name in "xy")
        with ir.loop(0, 10) as k, ir.when(x[k] > 0):
            ir.apply("exp", x[k])
        y[0] = x[0] + 1
        x[1] * 2
    assert [node.op for node in prune(function).body] == ["table", "table", "load", "add", "store"]


def test_a_loop_with_a_call_is_kept():
    with ir.define("f") as function, ir.loop(0, 10) as k:
        ir.call("outside", k + 1)
    assert len(nodes(prune(function).body, "add")) == 1
