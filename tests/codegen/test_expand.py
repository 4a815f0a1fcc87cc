import numpy as np

from distal import ir
from distal.codegen.passes import expand
from kernels import nodes, run


def test_a_function_becomes_plain_instructions():
    with ir.define("f") as function:
        x = ir.buffer("x", ir.FLOAT64)
        x[0] = ir.apply("exp", x[0])
    expanded = expand(function)
    assert not nodes(expanded.body, "apply") and len(nodes(expanded.body, "fma")) > 5
    np.testing.assert_allclose(run([expanded], x=np.ones(1))["x"], np.e, rtol=3e-16)
