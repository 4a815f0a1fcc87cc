"""Compiles kernels for an H100, which takes neither a card nor a driver. It prints JSON.

It is a script because one process cannot have both the CUDA simulator and the real compiler.
"""

import json
import re
from types import SimpleNamespace

import numba
import numba.cuda.dispatcher
import numpy as np

import distal as dl
import shipped
from distal.compiler import generate, load_kernel
from distal.runtime.cuda import copy_cells, cuda
from distal.units import ms
from runtime.test_runtime import FUNCTIONS

H100 = SimpleNamespace(compute_capability=(9, 0))


def to_ptx(kernel, arguments):
    signature = tuple(map(numba.typeof, arguments))
    return cuda.compile_ptx(kernel.py_func, signature, cc=H100.compute_capability)[0]


def kernel_ptx(sim):
    """The simulation is on the CPU, and lends its arrays for their types."""
    engine, memory, rows = sim._engine, sim._memory, sim._memory.all_rows
    build = engine.build()
    program = generate(memory.plan, memory.layout, build.variant, "cuda")
    engine.rounds._equip(build.program, 1)
    common = engine.rounds._arguments(build.program, 0, rows, 0, (-1, rows * 0.0), rows[None])[:14]
    arguments = [np.asfortranarray(a) if a is memory.counters else a for a in common]
    arguments += [memory.state, np.zeros((1, 1), np.uint32)] * (memory.layout.width == 1)
    arguments += [engine.rounds.array(*key) for key in program.arguments]
    return to_ptx(load_kernel(program.source).advance, arguments)


def simulation(net, precision, record=()):
    return dl.Simulation(net, dt=1 * ms, replicas=8, precision=precision, record=record)


def every_feature(size, precision):
    net = dl.Network()
    update = "\n".join(f"y += {text}" for text in [*FUNCTIONS, "poisson(3)", "t/ms", "i"])
    model = dl.Model("x : 1\ny : 1\nsum : 1", update=update, threshold="y > 0", refractory=2 * ms)
    cells = net.add("cells", model, size=size)
    net.add("clock", dl.models.spike_source([[3] * ms]))
    pooled = dl.Synapse("sum_post = x_pre : 1 (summed)")
    net.connect("pooled", cells[[2, 0]], cells, pooled, dl.AllToAll(self_connections=False))
    kick = dl.Synapse("w : 1", on_pre="x_post += w*randn()")
    net.connect("late", cells, cells, kick, dl.FixedOutdegree(2), delay="3*rand()*ms")
    net.connect("later", cells, cells, kick, dl.OneToOne(), delay=2 * ms)
    mean = dl.Record("cells.y", average=("neuron", "time"))
    sim = simulation(net, precision, ["cells.spikes", "cells.firing_rate", "late.w", mean])
    sim.play("cells.x", [1, 2])
    sim._engine.condition("clock.spike_count > 0")
    return sim


def summary(ptx):
    def count(pattern):
        return len(re.findall(pattern, ptx))

    return {
        "target": re.search(r"\.target (\w+)", ptx)[1],
        "real_atomics": count(r"\b(atom|red)\.\S*f(32|64)"),
        "local_accesses": count(r"\b(ld|st)\.local"),
        "double_divisions": count(r"\b(div|rcp|sqrt)\.\S*f64"),
    }


def main():
    numba.cuda.dispatcher.get_current_device = lambda: H100
    found = {
        name: kernel_ptx(simulation(shipped.unconnected(1, [name]), "float32"))
        for name in shipped.CELLS
    }
    found["synapses in a thread"] = kernel_ptx(simulation(shipped.connected(3), "float64"))
    found["synapses in a block"] = kernel_ptx(simulation(shipped.connected(16), "float32"))
    found["features in a thread"] = kernel_ptx(every_feature(3, "float32"))
    found["features in a block"] = kernel_ptx(every_feature(16, "float64"))
    found["a ring in a block"] = kernel_ptx(simulation(shipped.ring(9, 16), "float32"))
    indices, values = np.zeros((2, 2), np.int64), np.zeros((2, 2), np.float32)
    found["copying"] = to_ptx(copy_cells, (values, indices[0], indices, values, 1, True))
    print(json.dumps({name: summary(ptx) for name, ptx in found.items()}))


if __name__ == "__main__":
    main()
