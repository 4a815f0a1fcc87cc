"""Time each call that a closed loop makes, on one leaky cell, and print one JSON line.

The cell and the number of steps are those of `calls` in `peers/annarchy_peer.py`.
"""

import json
import time
from collections.abc import Callable

import distal as dl
from distal.units import ms, mV, second

CALLS = 20_000
BATCH = 100


def seconds_each(call: Callable[[], object], settle: Callable[[], object]) -> float:
    """`settle` ends each batch and is timed too, so that work put off until a run still counts."""
    start = time.perf_counter()
    for _ in range(CALLS // BATCH):
        for _ in range(BATCH):
            call()
        settle()
    return (time.perf_counter() - start) / CALLS


def main() -> None:
    net = dl.Network()
    parameters = {"rest": 10 * mV, "tau": 20 * second}
    net.add(
        "cell", dl.Model("dv/dt = (rest - v)/tau : volt", parameters=parameters, method="euler")
    )
    step, value = 1 * ms, 1 * mV
    sim = dl.Simulation(net, dt=step, seed=1, threads=1)
    sim.copy().run(step)

    def run() -> None:
        sim.run(step)

    times = {"run": seconds_each(lambda: sim.run(step), lambda: None)}
    outputs = {"v": float(sim["cell.v"].m_as(mV)[0, 0])}
    others = {
        "schedule": lambda: sim.schedule("cell.v", add=value),
        "read": lambda: sim.read("cell.v"),
        "write": lambda: sim.write("cell.v", value),
    }
    for name, call in others.items():
        call(), run()  # The first call may compile.
        times[name] = seconds_each(call, run)
    print(json.dumps({"seed": sim.seed, "calls": CALLS, "call_s": times, "outputs": outputs}))


if __name__ == "__main__":
    main()
