"""The neuron loop of every ready model must run on vectors: that is most of distal's speed."""

import pytest

import distal as dl
import shipped
from distal import ir
from distal.codegen.backends import cpu
from distal.equations import functions
from kernels import nodes, whole_unit


def is_vectorised(model, size, precision="float64", replicas=64):
    """Whether all real arithmetic that differs between lanes is done on vectors."""
    net = dl.Network()
    net.add("cells", model, size=size)
    step = cpu.host().lowered(whole_unit(net, "cpu", precision, replicas)[0])[1]
    (section,) = [each for each in nodes(step.body, "section") if "equations" in each.detail]
    marks, loops = nodes(section.body, "mark"), nodes(section.body, "loop")
    in_loops = {node for loop in loops for node in ir.walk(loop.body)}
    scalars = [n for n in in_loops if n.op in ("fma", "divide") and n.type.kind == "real"]
    return all(mark.args[2].type.lanes > 1 for mark in marks) and all(
        node.type.lanes > 1 for node in scalars
    )


def test_the_list_of_models_is_complete():
    assert {*shipped.CELLS, *shipped.SYNAPSES, "BinarySynapses"} == set(dl.models.__all__)


@pytest.mark.parametrize(("size", "precision"), [(1, "float64"), (1000, "float32")])
@pytest.mark.parametrize("name", sorted(set(shipped.CELLS) - {"spike_source"}))
def test_ready_models_are_vectorised(name, size, precision):
    assert is_vectorised(shipped.CELLS[name], size, precision)


@pytest.mark.parametrize("name", [*functions.OF_PURE_NUMBERS, "poisson", "sqrt", "x**"])
def test_every_function_is_vectorised(name):
    assert is_vectorised(dl.Model("x : 1\ny : 1", update=f"y = {name}(x)"), 1000)


def test_a_lone_cell_is_not():
    assert not is_vectorised(shipped.CELLS["izhikevich"], 1, replicas=1)
