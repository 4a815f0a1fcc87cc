"""Run the network of `sizes.py`, and print its synapses and the resident memory as a JSON line."""

import argparse
import json

import psutil
from sizes import network

import distal as dl
from distal.units import ms

CELLS = 10_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=("static", "dopamine-gated"))
    parser.add_argument("outdegree", type=int)
    options = parser.parse_args()
    net = network(CELLS, options.kind != "static", options.outdegree)
    sim = dl.Simulation(net, dt=0.1 * ms, seed=1, threads=1)
    # A page of zeros is not resident until it is written, so the synapses have to be used.
    while (sim["cells.spike_count"] > 0).mean() < 0.99:
        if sim.t[0] > 2000 * ms:
            raise SystemExit("Too few cells fire for every synapse's memory to be counted.")
        sim.run(50 * ms)
    resident = psutil.Process().memory_info().rss
    print(json.dumps({"synapses": CELLS * options.outdegree, "resident_bytes": resident}))


if __name__ == "__main__":
    main()
