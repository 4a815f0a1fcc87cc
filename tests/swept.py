"""A function to sweep, in a module that workers can import."""

import os
import time
from pathlib import Path

import distal as dl
from distal.units import ms

MODEL = dl.Model(
    "dx/dt = gain*x**3/ms + sigma*xi/sqrt(ms) : 1", parameters={"sigma": 1, "gain": -1}
)


def final_value(settings, replicas):
    net = dl.Network()
    net.add("cell", MODEL)
    sim = dl.Simulation(net, dt=0.01 * ms, seed=4, replicas=replicas)
    for name, values in settings.items():
        sim[f"cell.{name}"] = values[:, None]
    sim.run(20 * ms)
    return {"x": sim["cell.x"], "t": sim.t}


def hanging_once(settings, replicas):
    """The first process to reach sigma = 0.5 leaves its id in a file, and waits to be killed."""
    note = Path(os.environ["SWEEP_NOTE"])
    with note.with_suffix(".log").open("a") as log:
        log.write(f"{len(replicas)}\n")
    if 0.5 in settings["sigma"] and not note.exists():
        note.with_suffix(".draft").write_text(str(os.getpid()))
        note.with_suffix(".draft").rename(note)
        time.sleep(300)
    return final_value(settings, replicas)
