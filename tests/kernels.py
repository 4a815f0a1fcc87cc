"""Builds, counts and runs small pieces of IR."""

from dataclasses import dataclass

import numpy as np

import distal as dl
from distal import ir
from distal.codegen import Table, load_kernel
from distal.codegen.backends import cpu
from distal.codegen.passes import expand
from distal.compiler import Layout, Plan
from distal.devices import Device
from distal.simulation.kernels import Hooks, Kernels


@dataclass(frozen=True)
class NoPasses(cpu.Cpu):
    def lowered(self, unit):
        return [expand(function) for function in unit]


def run(unit, target=None, **buffers):
    """As it stands, unless a target is given. Returns copies of the arrays, as it left them."""
    buffers = {name: np.copy(b) if isinstance(b, np.ndarray) else b for name, b in buffers.items()}
    kernel = load_kernel(unit, target or NoPasses(**vars(cpu.host())))
    table = Table(kernel.slots)
    table.fill(buffers)
    kernel.run(table.address)
    return buffers


def nodes(body, op):
    return [node for node in ir.walk(body) if node.op == op]


def whole_unit(net, device, precision="float64", replicas=64, hooks=None):
    """The IR of a network's kernel and its hooks, and the shape that it is for."""
    plan, named = Plan(net, precision, 1e-3), Device()
    named.name = device
    kernels = Kernels(plan, Layout(plan, replicas), named)
    return kernels.whole_unit(hooks or Hooks()), kernels.shape


def with_every_feature(size):
    """A network, and hooks of every kind for it."""
    net = dl.Network()
    functions = sorted(dl.equations.functions.OF_PURE_NUMBERS)
    texts = [*(f"{name}(x)" for name in functions), "abs(x)**y", "poisson(3)", "t/ms", "i"]
    model = dl.Model(
        "dz/dt = -z**3/ms : 1\nx : 1\ny : 1\nsum : 1\nn : integer",
        parameters={"top": 1},
        bounds={"z": (0, "top")},
        update="\n".join(f"y += {text}" for text in texts) + "\nn = (n + 1) % 7",
        threshold="y > 0",
        refractory=2 * dl.units.ms,
    )
    cells = net.add("cells", model, size=size)
    net.add("clock", dl.models.spike_source([[3] * dl.units.ms]))
    pooled = dl.Synapse("sum_post = x_pre : 1 (summed)")
    net.connect("pooled", cells[[2, 0]], cells, pooled, dl.AllToAll(self_connections=False))
    kick = dl.Synapse("w : 1", on_pre="x_post += w*randn()")
    net.connect("late", cells, cells, kick, dl.FixedOutdegree(2), delay="3*rand()*ms")
    net.connect("later", cells, cells, kick, dl.OneToOne(), delay=2 * dl.units.ms)
    mean = dl.Record("cells.y", average=("neuron", "time"))
    record = ["cells.firing_rate", "late.w", mean]
    sim = dl.Simulation(net, dt=1 * dl.units.ms, record=record, device="cpu")
    sim.play("cells.x", [1, 2])
    for name in ("cells.top", "cells.n", "late.w"):
        sim.schedule(name, add=1)
    return net, sim._engine.hooks(sim._memory.plan.condition("clock.spike_count > 0")[0])
