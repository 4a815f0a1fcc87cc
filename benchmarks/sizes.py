"""How time and memory grow: one network from 1000 cells up to 100,000, with 1000 synapses each.

Run it twice: the first time, building includes compiling. It needs Linux.
"""

import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import psutil

import distal as dl
from distal.units import ms, mV, pA, second


def network(size, plastic, outdegree=1000):
    net = dl.Network()
    cell = dl.models.leaky_integrate_and_fire("1500*pA*randn()", I=90 * pA)
    cells = net.add("cells", cell, size=size)
    net.add("dopamine", dl.models.dopamine())
    weight = 0.001 * mV
    rule = (
        dl.models.dopamine_stdp("v", weight, 2 * weight)
        if plastic
        else dl.models.static_synapse("v", weight)
    )
    wiring = dl.FixedOutdegree(outdegree, self_connections=True)
    net.connect("loop", cells, cells, rule, wiring, delay=1 * ms)
    return net


def measure(size, plastic):
    net = network(size, plastic)
    resident = psutil.Process().memory_info().rss
    start = time.perf_counter()
    sim = dl.Simulation(net, dt=0.1 * ms, seed=1, record="cells.spikes")
    sim.run(0.1 * ms)
    built = time.perf_counter()
    rate = sim.run(1 * second).counts("cells").mean()
    finished, held = time.perf_counter(), psutil.Process().memory_info().rss - resident
    peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - resident
    kind = "dopamine-gated" if plastic else "static"
    return (
        f"{kind:15}{size:8,} cells {1000 * size:12,} synapses  build {built - start:5.1f} s  "
        f"1 s at {rate:.1f} Hz in {finished - built:6.2f} s  "
        f"held {held / 1e6:6.0f} MB  peak {peak / 1e6:6.0f} MB"
    )


if __name__ == "__main__":
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        for plastic in (False, True):
            for size in (1000, 10_000, 100_000):
                print(pool.submit(measure, size, plastic).result(), flush=True)
