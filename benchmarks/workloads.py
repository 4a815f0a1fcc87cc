"""Time distal on one workload and print one JSON line. Only the public interface is used.

Each workload has the equations, step and method of `peers/brian2_peer.py`. The examples are the
scripts in examples/, with their default methods.
"""

import argparse
import json
import runpy
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import distal as dl
from distal.units import ms, second

Outputs = dict[str, float]
# A builder returns the simulation, a function that runs it and one that reads the outputs.
Built = tuple[dl.Simulation, Callable[[], object], Callable[[], Outputs]]


def decision(scale: float, replicas: int = 4096, **options: Any) -> Built:
    net = dl.Network()
    circuit = dl.models.decision_circuit().replace(initial={"s_a": 0.06, "s_b": 0.06})
    net.add("circuit", circuit)
    sim = dl.Simulation(net, dt=0.1 * ms, replicas=replicas, **options)

    def run() -> None:
        for shown, duration in ((0, 500), (1, 500), (0, 1000)):
            sim["circuit.stimulus_a"] = shown * 0.0346 * dl.units.nA
            sim["circuit.stimulus_b"] = shown * 0.0314 * dl.units.nA
            sim.run(sim.on_grid(duration * scale * ms))

    return sim, run, lambda: {"p_a": np.mean(sim["circuit.s_a"] > sim["circuit.s_b"])}


def _hh_network(size: int) -> dl.Network:
    model = dl.Model(
        """
        xm = (v + 40)/10 : 1
        xn = (v + 55)/10 : 1
        dv/dt = (drive + z - 120*m**3*h*(v - 50) - 36*n**4*(v + 77) - 0.3*(v + 54.5))/ms : 1
        dm/dt = ((1 - m)*xm/(1 - exp(-xm)) - m*4*exp(-(v + 65)/18))/ms : 1
        dh/dt = ((1 - h)*0.07*exp(-(v + 65)/20) - h/(1 + exp(-(v + 35)/10)))/ms : 1
        dn/dt = ((1 - n)*0.1*xn/(1 - exp(-xn)) - n*0.125*exp(-(v + 65)/80))/ms : 1
        dz/dt = -z/tau + sigma*sqrt(2/tau)*xi : 1
        """,
        parameters={"drive": 4, "sigma": 1.5, "tau": 2 * ms},
        initial={"v": -65, "m": 0.0529, "h": 0.5961, "n": 0.3177},
        threshold="v > 0",
        method="euler",
    )
    net = dl.Network()
    net.add("cells", model, size=size)
    return net


def hh(scale: float, **options: Any) -> Built:
    return _free_running(_hh_network(1024), 0.01 * ms, 0.5 * scale, options)


def hh_counted(scale: float, replicas: int = 1024, **options: Any) -> Built:
    """Replicas of one cell, whose spikes are counted and not recorded."""
    sim = dl.Simulation(_hh_network(1), dt=0.01 * ms, replicas=replicas, **options)
    duration = sim.on_grid(0.5 * scale * second)
    return sim, lambda: sim.run(duration), lambda: {"rate_hz": _counted_rate(sim)}


def _counted_rate(sim: dl.Simulation) -> float:
    return sim["cells.spike_count"].mean(dtype=float) / sim.t[0].m_as(second)


def cuba(scale: float, **options: Any) -> Built:
    model = dl.Model(
        """
        dv/dt = (exc + inh + rest - v)/tau : 1 (unless refractory)
        dexc/dt = -exc/(5*ms) : 1
        dinh/dt = -inh/(10*ms) : 1
        """,
        parameters={"rest": -49, "tau": 20 * ms},
        initial={"v": "-60 + 10*rand()"},
        threshold="v > -50",
        reset="v = -60",
        refractory=5 * ms,
    )
    net = dl.Network()
    cells, rule = (
        net.add("cells", model, size=4000),
        dl.FixedProbability(0.02, self_connections=True),
    )
    net.connect("excite", cells[:3200], cells, dl.Synapse(on_pre="exc_post += 1.62"), rule)
    net.connect("inhibit", cells[3200:], cells, dl.Synapse(on_pre="inh_post -= 9"), rule)
    return _free_running(net, 0.1 * ms, 10 * scale, options)


def _free_running(net: dl.Network, dt: Any, seconds: float, options: dict[str, Any]) -> Built:
    sim = dl.Simulation(net, dt=dt, record=["cells.spikes"], **options)
    size = net.populations["cells"].size * len(sim.replicas)
    return (
        sim,
        lambda: sim.run(sim.on_grid(seconds * second)),
        lambda: {"rate_hz": len(sim.spikes("cells")) / size / seconds},
    )


def _plastic_network(options: dict[str, Any]) -> tuple[dl.Simulation, Callable[[], Outputs]]:
    """Izhikevich (2007), with all excitatory weights starting at 1."""
    cell = dl.Model(
        "v : 1\nu : 1\ndrive : 1",
        parameters={
            "a": np.repeat([0.02, 0.1], [800, 200]),
            "jump": np.repeat([8, 2], [800, 200]),
        },
        initial={"v": -65, "u": -13},
        update="""
        total = drive + 13*rand() - 6.5
        v += 0.5*((0.04*v + 5)*v + 140 - u + total)
        v += 0.5*((0.04*v + 5)*v + 140 - u + total)
        u += a*(0.2*v - u)
        drive = 0
        """,
        threshold="v >= 30",
        reset="v = -65; u += jump",
    )
    rule = dl.Synapse(
        """
        dx/dt = -x/(20*ms) : 1
        dy/dt = -y/(20*ms) : 1
        dc/dt = -c/second : 1
        dw/dt = gain*c*(dopamine.d + 0.002) : 1
        """,
        parameters={"gain": 100 / second, "a_plus": 0.1 * np.exp(1 / 20), "a_minus": 0.15},
        initial={"w": 1},
        bounds={"w": (0, 4)},
        on_pre="drive_post += w; c -= a_minus*y; x = 1",
        on_post="c += a_plus*x; y = 1",
    )
    net = dl.Network()
    cells, wiring = net.add("cells", cell, size=1000), dl.FixedOutdegree(100, self_connections=True)
    net.add("dopamine", dl.Model("dd/dt = -d/(200*ms) : 1"))
    net.connect("excite", cells[:800], cells, rule, wiring)
    net.connect("inhibit", cells[800:], cells[:800], dl.Synapse(on_pre="drive_post -= 1"), wiring)
    sim = dl.Simulation(net, dt=1 * ms, **options)

    def outputs() -> Outputs:
        w = sim["excite.w"]
        return {"rate_hz": _counted_rate(sim), "mean_w": w.mean(), "sd_w": w.std()}

    return sim, outputs


def dastdp(scale: float, **options: Any) -> Built:
    sim, outputs = _plastic_network(options)

    def run() -> None:
        times, rows = np.meshgrid(np.arange(5, 60 * scale, 5), np.arange(len(sim.replicas)))
        sim.schedule("dopamine.d", add=0.5, after=times.ravel() * second, replicas=rows.ravel())
        sim.run(sim.on_grid(60 * scale * second))

    return sim, run, outputs


def closed_loop(scale: float, **options: Any) -> Built:
    """Cells 0-49 are stimulated each second, and 50-99 are rewarded for outfiring 100-149."""
    sim, outputs = _plastic_network(options)

    def run() -> None:
        for _ in range(max(1, round(60 * scale))):
            sim.schedule("cells.drive", add=100, neurons=range(50))
            counts = sim.run(20 * ms).counts("cells")[0]
            sim.run(980 * ms)
            if counts[50:100].sum() > counts[100:150].sum():
                sim.schedule("dopamine.d", add=0.5)

    return sim, run, outputs


def example(name: str, seconds: float, scale: float, **options: Any) -> Built:
    script = runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py"))
    sim = script["build"](**options)
    duration = sim.on_grid(seconds * scale * second)
    return sim, lambda: sim.run(duration), lambda: script["measure"](sim)


WORKLOADS = {f.__name__: f for f in (decision, hh, hh_counted, dastdp, closed_loop, cuba)}
_EXAMPLE_SECONDS = {"cobahh": 1, "brunel": 1, "song_stdp": 200, "wang_decision": 3}
WORKLOADS |= {name: partial(example, name, seconds) for name, seconds in _EXAMPLE_SECONDS.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--precision", choices=("float64", "float32"), default="float64")
    parser.add_argument("--scale", type=float, default=1.0, help="duration factor")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--replicas", type=int, default=argparse.SUPPRESS)
    parser.add_argument("--device", choices=("cpu", "cuda"), default=argparse.SUPPRESS)
    options = vars(parser.parse_args())
    name = options.pop("workload")
    if "replicas" in options and (name == "closed_loop" or name in _EXAMPLE_SECONDS):
        parser.error(f"{name} judges or measures one replica, so it does not take --replicas")

    start = time.perf_counter()
    sim, run, outputs = WORKLOADS[name](**options)
    # Compile on a copy, as the peers do before their stopwatch starts.
    sim.copy().run(sim.dt)
    built = time.perf_counter()
    run()
    finished = time.perf_counter()
    record = {"peer": "distal", "version": dl.__version__, "workload": name, **options}
    record |= {"build_s": round(built - start, 4), "run_s": round(finished - built, 4)}
    print(json.dumps(record | {"outputs": {k: round(float(v), 6) for k, v in outputs().items()}}))


if __name__ == "__main__":
    main()
