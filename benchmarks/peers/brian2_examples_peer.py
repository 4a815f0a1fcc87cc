# /// script
# requires-python = ">=3.12"
# dependencies = ["brian2==2.10.1"]
# ///
"""Time one of the models in examples/ in Brian2's C++ standalone mode, and print one JSON line.

Brian2 holds a refractory variable one step less than distal does, so its times have a step added.
"""

import argparse
import json
import os
import tempfile
from collections.abc import Callable

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import brian2 as b2
import numpy as np
from brian2 import Hz, ms, mV, nS, pF, second

DT = 0.1 * ms
MARCH = os.environ.get("PEER_MARCH", "native")
# A builder returns the objects, the duration, and a function that reads the outputs.
Built = tuple[list, b2.Quantity, Callable[[], dict[str, float]]]


def cobahh(rng: np.random.Generator) -> Built:
    cells = b2.NeuronGroup(
        4000,
        """
        dv/dt = (10*nS*(-60*mV - v) - ge*v + gi*(-80*mV - v)
                 + 20000*nS*m*m*m*h*(50*mV - v) + 6000*nS*n*n*n*n*(-90*mV - v))/(200*pF) : volt
        u = v/mV + 63 : 1
        dm/dt = (1.28/exprel((13 - u)/4)*(1 - m) - 1.4/exprel((u - 40)/5)*m)/ms : 1
        dh/dt = (0.128*exp((17 - u)/18)*(1 - h) - 4/(1 + exp((40 - u)/5))*h)/ms : 1
        dn/dt = (0.16/exprel((15 - u)/5)*(1 - n) - 0.5*exp((10 - u)/40)*n)/ms : 1
        dge/dt = -ge/(5*ms) : siemens
        dgi/dt = -gi/(10*ms) : siemens""",
        threshold="v > -20*mV",
        refractory=3 * ms,
        method="exponential_euler",
    )
    cells.v = rng.normal(-65, 5, 4000) * mV
    cells.ge, cells.gi = rng.normal(40, 15, 4000) * nS, rng.normal(200, 120, 4000) * nS
    excite = b2.Synapses(cells[:3200], cells, on_pre="ge += 6*nS")
    inhibit = b2.Synapses(cells[3200:], cells, on_pre="gi += 67*nS")
    excite.connect(p=0.02)
    inhibit.connect(p=0.02)
    spikes = b2.SpikeMonitor(cells)

    def outputs() -> dict[str, float]:
        trains = [t[t > 0.2] for t in map(np.asarray, spikes.spike_trains().values())]
        cvs = [np.diff(t).std() / np.diff(t).mean() for t in trains if len(t) > 5]
        return {"rate_hz": sum(map(len, trains)) / 4000 / 0.8, "cv": np.mean(cvs)}

    return [cells, excite, inhibit, spikes, b2.StateMonitor(cells, "v", [0, 1])], second, outputs


def brunel(rng: np.random.Generator) -> Built:
    cells = b2.NeuronGroup(
        12_500,
        "dv/dt = -v/(20*ms) : volt (unless refractory)",
        threshold="v > 20*mV",
        reset="v = 10*mV",
        refractory=2 * ms + DT,
        method="exact",
    )
    cells.v = rng.uniform(0, 20, 12_500) * mV
    # PoissonInput would round this binomial to a normal, or draw it more slowly.
    cells.run_regularly("v += 0.1*mV*poisson(2.0)", when="before_thresholds")
    objects = [cells]
    for first, count, degree, jump in ((0, 10_000, 1000, 0.1), (10_000, 2500, 250, -0.5)):
        synapses = b2.Synapses(cells, cells, on_pre=f"v += {jump}*mV", delay=1.5 * ms)
        pre = np.concatenate([rng.choice(count, degree, replace=False) for _ in range(12_500)])
        order = np.argsort(pre, kind="stable")
        synapses.connect(i=first + pre[order], j=order // degree)
        objects.append(synapses)
    rate = b2.PopulationRateMonitor(cells)

    def outputs() -> dict[str, float]:
        binned = np.asarray(rate.rate)[2000:].reshape(-1, 5).mean(axis=1)
        return {"rate_hz": binned.mean(), "synchrony": binned.std() / binned.mean()}

    return [*objects, rate, b2.SpikeMonitor(cells[:50])], second, outputs


def song_stdp(rng: np.random.Generator) -> Built:
    inputs = b2.PoissonGroup(1000, 10 * Hz)
    cell = b2.NeuronGroup(
        1,
        """
        dv/dt = (-70*mV - v - ge*v + gi*(-70*mV - v))/(20*ms) : volt
        dge/dt = -ge/(5*ms) : 1
        dgi/dt = -gi/(5*ms) : 1""",
        threshold="v > -54*mV",
        reset="v = -60*mV",
        method="rk2",
    )
    cell.v = -60 * mV
    cell.run_regularly("gi += 0.05*poisson(0.2)", when="before_thresholds")
    plastic = b2.Synapses(
        inputs,
        cell,
        "w : 1\ndx/dt = -x/(20*ms) : 1 (event-driven)\ndy/dt = -y/(20*ms) : 1 (event-driven)",
        on_pre=f"ge += 0.015*w\nw = clip(w - {1.05 * 0.005}*y, 0, 1)\nx += 1",
        on_post="w = clip(w + 0.005*x, 0, 1)\ny += 1",
    )
    plastic.post.order = plastic.pre.order - 1
    plastic.connect()
    plastic.w = 1
    spikes = b2.SpikeMonitor(cell)
    return (
        [inputs, cell, plastic, spikes],
        200 * second,
        lambda: {
            "rate_hz": np.sum(spikes.t_[:] > 100) / 100,
            "mean_w": plastic.w[:].mean(),
            "strong": np.mean(plastic.w[:] > 0.8),
        },
    )


def wang_decision(rng: np.random.Generator) -> Built:
    """As in distal, the gates live in the cells, and are summed once for each pool."""
    membrane = """
        dv/dt = (gl*(-70*mV - v) - (g_ext*s_ext + g_ampa*ampa + g_nmda*nmda*unblocked)*v
                 - g_gaba*gaba*(v + 70*mV))/C : volt (unless refractory)
        unblocked = 1/(1 + exp(-0.062*v/mV)/3.57) : 1
        ds_ext/dt = -s_ext/(2*ms) : 1
        ampa : 1 (linked)
        nmda : 1 (linked)
        gaba : 1 (linked)
    """
    gates = """
        ds_ampa/dt = -s_ampa/(2*ms) : 1
        dx/dt = -x/(2*ms) : 1
        ds_nmda/dt = -s_nmda/(100*ms) + 0.5*x*(1 - s_nmda)/ms : 1
        pool : integer (constant)"""
    drawn = np.maximum(rng.normal([40 + 40 * 0.512, 40 - 40 * 0.512], 4, (20, 2)), 0)
    stimulus = b2.TimedArray(np.pad(drawn, [(10, 1), (0, 1)]) * Hz, dt=50 * ms)

    def group(size: int, extra: str, capacitance: float, g: list, refractory: float) -> b2.Group:
        names = dict(zip(("gl", "g_ext", "g_ampa", "g_nmda", "g_gaba"), g * nS, strict=True))
        cells = b2.NeuronGroup(
            size,
            membrane + extra,
            threshold="v > -50*mV",
            reset="v = -55*mV",
            refractory=refractory * ms + DT,
            method="rk2",
            namespace=names | {"C": capacitance * pF, "stimulus": stimulus},
        )
        cells.v = rng.uniform(-55, -51, size) * mV
        return cells

    cells = group(1600, gates, 500, [25, 2.1, 0.05, 0.165, 1.3], 2)
    inhibitory = group(400, "ds_gaba/dt = -s_gaba/(5*ms) : 1", 200, [20, 1.62, 0.04, 0.13, 1], 1)
    pool = np.repeat([0, 1, 2], [240, 240, 1120])
    cells.pool = pool
    cells.run_regularly("s_ext += poisson((2400*Hz + stimulus(t, pool))*dt)", when="after_groups")
    inhibitory.run_regularly("s_ext += poisson(0.24)", when="after_groups")

    sums = "ampa_post = {0}_pre : 1 (summed)\nnmda_post = {1}_pre : 1 (summed)"
    sent, received = (b2.NeuronGroup(3, "ampa : 1\nnmda : 1") for _ in range(2))
    shared = b2.NeuronGroup(1, "gaba : 1")
    gather = b2.Synapses(cells, sent, sums.format("s_ampa", "s_nmda"))
    gather.connect(i=np.arange(1600), j=pool)
    mix = b2.Synapses(sent, received, "w : 1\n" + sums.format("w*ampa", "w*nmda"))
    mix.connect(i=np.repeat(range(3), 3), j=np.tile(range(3), 3))
    weak = 1 - 0.15 * 0.7 / 0.85
    mix.w = [1.7, weak, 1, weak, 1.7, 1, weak, weak, 1]
    gather_gaba = b2.Synapses(inhibitory, shared, "gaba_post = s_gaba_pre : 1 (summed)")
    gather_gaba.connect()
    for order, synapses in ((-3, gather), (-3, gather_gaba), (-2, mix)):
        for updater in synapses.summed_updaters.values():
            updater.order = order
    objects = [cells, inhibitory, sent, received, shared, gather, mix, gather_gaba]
    for target, index, kick in (
        (cells, pool, "s_ampa_post += 1\nx_post += 1"),
        (inhibitory, np.full(400, 2), "s_gaba_post += 1"),
    ):
        target.ampa, target.nmda = (
            b2.linked_var(received, k, index=index) for k in ("ampa", "nmda")
        )
        target.gaba = b2.linked_var(shared, "gaba")
        objects.append(b2.Synapses(target, target, on_pre=kick, delay=0.5 * ms))
        objects[-1].connect(j="i")
    spikes = b2.SpikeMonitor(cells)

    def rate(first: int, start: float, stop: float) -> float:
        neuron, t = spikes.i[:] - first, spikes.t_[:]
        return (
            np.sum((neuron >= 0) & (neuron < 240) & (t > start) & (t <= stop))
            / 240
            / (stop - start)
        )

    return (
        [*objects, spikes],
        3 * second,
        lambda: {
            "rest_hz": rate(0, 0.15, 0.5),
            "stimulus_hz": rate(0, 1.25, 1.5),
            "memory_hz": rate(0, 2.45, 3),
            "loser_hz": rate(240, 2.45, 3),
        },
    )


def main() -> None:
    builders = {f.__name__: f for f in (cobahh, brunel, song_stdp, wang_decision)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=builders)
    parser.add_argument("--precision", choices=("float64", "float32"), default="float64")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()

    b2.prefs.core.default_float_dtype = getattr(np, args.precision)
    flags = f"-w -O3 -ffast-math -march={MARCH} -std=c++17"
    b2.prefs.codegen.cpp.extra_compile_args_gcc = flags.split()
    b2.prefs.devices.cpp_standalone.extra_make_args_unix = [f"-j{os.cpu_count()}"]
    b2.set_device("cpp_standalone", build_on_run=False)
    b2.defaultclock.dt = DT
    b2.seed(args.seed)
    objects, duration, outputs = builders[args.workload](np.random.default_rng(args.seed))
    b2.Network(objects).run(duration, namespace={})
    with tempfile.TemporaryDirectory() as folder:
        b2.device.build(directory=folder, with_output=False)
        found = {key: round(float(value), 4) for key, value in outputs().items()}
    record = {"peer": "brian2", "version": b2.__version__, **vars(args)}
    # The executable's own stopwatch leaves out set-up and writing results.
    print(json.dumps(record | {"run_s": round(b2.device._last_run_time, 3), "outputs": found}))


if __name__ == "__main__":
    main()
