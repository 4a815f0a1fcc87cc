# /// script
# requires-python = ">=3.12"
# dependencies = ["nest-simulator==3.10.0"]
# ///
"""Time NEST on one workload and print one JSON line.

The plastic network is close to the other peers' but not the same: the built-in
stdp_dopamine_synapse pairs all spikes rather than the nearest, and places the
delay on the dendrite rather than the axon. Spikes in the same step therefore
potentiate here and depress there, which shows in the closed-loop weights.
"""

import argparse
import json
import os
import time
from collections.abc import Callable

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("PYNEST_QUIET", "1")

import nest
import numpy as np

# A builder returns one function that simulates and one that reads the outputs.
Built = tuple[Callable[[], None], Callable[[], dict[str, float]]]


def plastic_network(args: argparse.Namespace) -> Built:
    closed = args.workload == "closed_loop"
    seconds = max(1, round(60 * args.scale))
    nest.resolution = 1.0
    cells = nest.Create("izhikevich", 1000, {"consistent_integration": False})
    cells[800:].set(a=0.1, d=2.0)

    # NEST fixes the dopamine jump at 1/tau_n, so d is scaled by 0.01 and c by 10.
    volume = nest.Create("volume_transmitter")
    volume.deliver_interval = args.deliver_interval
    rule = {"A_plus": 1.0, "A_minus": 1.5, "b": -2e-5, "Wmax": 4.0}
    nest.CopyModel("stdp_dopamine_synapse", "plastic", rule | {"volume_transmitter": volume})
    wiring = {"rule": "fixed_outdegree", "outdegree": 100, "allow_multapses": False}
    nest.Connect(cells[:800], cells, wiring, {"synapse_model": "plastic"})
    nest.Connect(cells[800:], cells[:800], wiring, {"weight": -1.0})
    reward, relay = nest.Create("spike_generator"), nest.Create("parrot_neuron")
    nest.Connect(reward, relay)
    nest.Connect(relay, volume)
    everyone = nest.Create("spike_recorder")
    nest.Connect(cells, everyone)

    if args.form == "uniform":
        # There is no uniform noise device, so the currents are drawn in Python.
        noise = nest.Create("step_current_generator", 1000)
        nest.Connect(noise, cells, "one_to_one")
    else:
        noise = nest.Create("noise_generator", params={"std": 6.5 / 3**0.5, "dt": 1.0})
        nest.Connect(noise, cells)
    if closed:
        # Cells 0-49 are stimulated each second; A is 50-99 and B is 100-149.
        onsets = 1000.0 * np.arange(seconds) + 1
        stimulus = nest.Create("spike_generator", params={"spike_times": onsets})
        nest.Connect(stimulus, cells[:50], syn_spec={"weight": 100.0})
        readout = nest.Create("spike_recorder")
        nest.Connect(cells[50:150], readout)
    elif seconds > 5:
        reward.spike_times = 1000.0 * np.arange(5, seconds, 5)
    wins: list[bool] = []

    def simulate() -> None:
        rng = np.random.default_rng(args.seed)
        for now in 1000.0 * np.arange(seconds):
            if args.form == "uniform":
                times = now + np.arange(2.0, 1002.0)
                currents = rng.uniform(-6.5, 6.5, (1000, 1000))
                noise.set([{"amplitude_times": times, "amplitude_values": i} for i in currents])
            nest.Simulate(1000.0)
            if closed:
                events = readout.events
                readout.n_events = 0
                early = np.asarray(events["times"]) <= now + 21
                in_a = np.asarray(events["senders"])[early] <= 100
                wins.append(bool(in_a.sum() > (~in_a).sum()))
                if wins[-1]:
                    reward.spike_times = [now + 1001]

    def outputs() -> dict[str, float]:
        w = np.array(nest.GetConnections(synapse_model="plastic").weight)
        rate = everyone.n_events / 1000 / seconds
        loop = {"rewarded": sum(wins), "trials": len(wins)} if closed else {}
        return {"rate_hz": rate, "mean_w": w.mean(), "sd_w": w.std(), **loop}

    return simulate, outputs


def cuba(args: argparse.Namespace) -> Built:
    seconds = 10 * args.scale
    membrane = {"C_m": 250.0, "tau_m": 20.0, "E_L": -49.0, "V_th": -50.0}
    rest = {"V_reset": -60.0, "t_ref": 5.0, "tau_syn_ex": 5.0, "tau_syn_in": 10.0}
    cells = nest.Create("iaf_psc_exp", 4000, membrane | rest)
    cells.V_m = nest.random.uniform(-60.0, -50.0)
    for sources, millivolts in ((cells[:3200], 1.62), (cells[3200:], -9.0)):
        nest.Connect(
            sources,
            cells,
            {"rule": "pairwise_bernoulli", "p": 0.02},
            {
                "synapse_model": "static_synapse_hpc",
                "weight": millivolts * 250 / 20,
                "delay": 0.1,
            },
        )
    spikes = nest.Create("spike_recorder")
    nest.Connect(cells, spikes, syn_spec={"delay": 0.1})
    return (
        lambda: nest.Simulate(round(1000 * seconds, 1)),
        lambda: {"rate_hz": spikes.n_events / 4000 / seconds},
    )


def clocks() -> np.ndarray:
    """Wall time, and CPU time with children included."""
    return np.array([time.perf_counter(), sum(os.times()[:4])])


def main() -> None:
    builders = {"dastdp": plastic_network, "closed_loop": plastic_network, "cuba": cuba}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=builders)
    parser.add_argument("--form", choices=("uniform", "gauss"), default="uniform")
    parser.add_argument("--deliver-interval", type=int, default=1000, help="in ms")
    parser.add_argument("--scale", type=float, default=1.0, help="duration factor")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()

    nest.verbosity = nest.VerbosityLevel.ERROR
    nest.set(local_num_threads=1, rng_seed=args.seed)
    start = clocks()
    simulate, outputs = builders[args.workload](args)
    nest.Simulate(0.0)  # Finishes the connection tables.
    built = clocks()
    simulate()
    build, run = (built - start).round(3), (clocks() - built).round(3)
    record = {
        "peer": "nest",
        "version": nest.__version__,
        "workload": args.workload,
        "form": "plain" if args.workload == "cuba" else args.form,
        "precision": "float64",
        "scale": args.scale,
        "seed": args.seed,
        "build_s": build[0],
        "build_cpu_s": build[1],
        "run_s": run[0],
        "run_cpu_s": run[1],
        "outputs": {key: round(float(value), 4) for key, value in outputs().items()},
    }
    print(json.dumps(record))


if __name__ == "__main__":
    main()
