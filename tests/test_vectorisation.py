"""The neuron loop of every ready model must run on vectors: that is most of distal's speed."""

import re

import numba
import numpy as np
import pytest

import distal as dl
import shipped
from distal.runtime.primitives import helper
from distal.units import ms

ROWS = np.zeros(1, np.int64)


def is_vectorised(model, size, precision="float64"):
    net = dl.Network()
    net.add("cells", model, size=size)
    sim = dl.Simulation(net, dt=1 * ms, seed=1, precision=precision, device="cpu")
    # Numba does not show the code of a function that it took from its cache.
    build = sim._engine.build()
    advance = helper(build.kernel.advance.py_func)
    arguments = sim._engine.rounds._arguments(
        build.program, 0, ROWS, 0, (-1, ROWS * 0.0), ROWS[None]
    )
    advance.compile(tuple(map(numba.typeof, arguments)))
    (code,) = advance.inspect_llvm().values()
    # Only the neuron loop stores flags. It must store many at once, and call no library.
    loops = [block for block in code.split("\n\n") if re.search(r"store <\d+ x i8>", block)]
    calls = {name for block in loops[:1] for name in re.findall(r"call .*@(?:llvm\.)?(\w+)", block)}
    return bool(loops) and calls <= {"fma", "fabs", "sqrt", "floor", "copysign", "is", "assume"}


def test_the_list_of_models_is_complete():
    assert {*shipped.CELLS, *shipped.SYNAPSES, "BinarySynapses"} == set(dl.models.__all__)


# A spike source has no equations, and three models differ from others only in their parameters.
DISTINCT = sorted(
    set(shipped.CELLS) - {"spike_source", "fast_spiking", "regular_spiking", "wong_wang_circuit"}
)


@pytest.mark.parametrize(("size", "precision"), [(1, "float64"), (100, "float32")])
@pytest.mark.parametrize("name", DISTINCT)
def test_ready_models_are_vectorised(name, size, precision):
    assert is_vectorised(shipped.CELLS[name], size, precision)


@pytest.mark.parametrize("text", ["log(1 + x**2)", "tanh(x)", "abs(x)**1.5", "sin(x)"])
def test_common_functions_are_vectorised(text):
    assert is_vectorised(dl.Model(f"dx/dt = {text}/ms : 1"), 100)


def test_a_branch_is_noticed():
    model = dl.Model("dx/dt = (1 - x)/ms : 1\nn : 1", update="n = poisson(x)")
    assert not is_vectorised(model, 100)
