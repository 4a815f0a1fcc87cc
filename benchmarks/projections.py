"""Time the compiling of 55 projections between 8 populations, and print one JSON line.

That is the shape of the cortical microcircuit, here with so few cells that wiring costs nothing.
"""

import itertools
import json
import time

import distal as dl
from distal.units import Hz, ms, mV, pA, pF

POPULATIONS, PROJECTIONS = 8, 55


def network() -> dl.Network:
    net = dl.Network()
    for k in range(POPULATIONS):
        cell = dl.Model(
            "dv/dt = (rest - v)/tau + I/C : mV (unless refractory)\ndI/dt = -I/(0.5*ms) : pA",
            parameters={"rest": -65 * mV, "tau": 10 * ms, "C": 250 * pF}
            | {"rate": (12_000 + 1000 * k) * Hz},
            initial={"v": "rest + 10*mV*rand()"},
            update="I += 87.8*pA*poisson(rate*dt)",
            threshold="v > -50*mV",
            reset="v = rest",
            refractory=2 * ms,
        )
        net.add(f"p{k}", cell, size=100 + 17 * k)
    pairs = itertools.product(range(POPULATIONS), repeat=2)
    for source, target in itertools.islice(pairs, PROJECTIONS):
        mean = -351.2 if source % 2 else 87.8
        net.connect(
            f"p{source}_p{target}",
            f"p{source}",
            f"p{target}",
            dl.models.static_synapse("I", 0 * pA),
            dl.FixedIndegree(5),
            initial={"w": f"{mean}*pA*(1 + 0.1*randn())"},
            delay="(0.5 + rand())*ms",
        )
    return net


def main() -> None:
    net, simulation = network(), dl.Simulation
    start = time.perf_counter()
    sim = simulation(net, dt=0.1 * ms, seed=1, threads=1)
    sim.run(sim.dt)
    print(json.dumps({"run_s": time.perf_counter() - start}))


if __name__ == "__main__":
    main()
