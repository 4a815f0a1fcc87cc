"""The neuron loop of every ready model must run on vectors: that is most of distal's speed."""

import re

import numba
import numpy as np
import pytest
from distal.runtime.primitives import helper

import distal as dl
import shipped
from distal.units import ms

ROWS = np.zeros(1, np.int64)
INSTRUCTIONS = {"fma", "fabs", "sqrt", "floor", "copysign", "is", "assume"}


def is_vectorised(model, size, precision="float64"):
    net = dl.Network()
    net.add("cells", model, size=size)
    sim = dl.Simulation(net, dt=1 * ms, seed=1, precision=precision, device="cpu")
    # Numba does not show the code of a function that it took from its cache.
    build = sim._engine.build()
    advance = helper(build.kernel.advance.py_func)
    sim._engine.rounds._equip(build.program, 1)
    arguments = sim._engine.rounds._arguments(
        build.program, 0, ROWS, 0, (-1, ROWS * 0.0), ROWS[None]
    )
    advance.compile(tuple(map(numba.typeof, arguments)))
    (code,) = advance.inspect_llvm().values()
    # Each stage of the neuron loop, and of the noise, is marked in the source. One stores flags.
    loops = [
        b for b in code.split("\n\n") if re.match(r"vector\.body\d*:", b) and "access.group" in b
    ]
    calls = {name for block in loops for name in re.findall(r"call .*@(?:llvm\.)?(\w+)", block)}
    return (
        len(loops) >= build.program.source.count("independent(")
        and any(re.search(r"store <\d+ x i8>", block) for block in loops)
        and calls <= INSTRUCTIONS
    )


def test_the_list_of_models_is_complete():
    assert {*shipped.CELLS, *shipped.SYNAPSES, "BinarySynapses"} == set(dl.models.__all__)


# A spike source has no equations, and three models differ from others only in their parameters.
DISTINCT = sorted(
    set(shipped.CELLS) - {"spike_source", "fast_spiking", "regular_spiking", "wong_wang_circuit"}
)


@pytest.mark.parametrize(("size", "precision"), [(1, "float64"), (1000, "float32")])
@pytest.mark.parametrize("name", DISTINCT)
def test_ready_models_are_vectorised(name, size, precision):
    assert is_vectorised(shipped.CELLS[name], size, precision)


@pytest.mark.parametrize("text", ["log(1 + x**2)", "tanh(x)", "abs(x)**1.5", "sin(x)"])
def test_common_functions_are_vectorised(text):
    assert is_vectorised(dl.Model(f"dx/dt = {text}/ms : 1"), 1000)


@pytest.mark.parametrize("text", ["poisson(x)", "arctan(x)"])
def test_a_branch_or_a_library_call_is_noticed(text):
    assert not is_vectorised(dl.Model("dx/dt = (1 - x)/ms : 1\nn : 1", update=f"n = {text}"), 1000)
