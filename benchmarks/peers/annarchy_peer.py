# /// script
# requires-python = ">=3.12"
# dependencies = ["annarchy==5.0.4.1"]
# ///
"""Time ANNarchy on one workload and print one JSON line. Needs g++ and CMake."""

import argparse
import json
import os
import tempfile
import time
from collections.abc import Callable

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import ANNarchy as ann
import numpy as np
from scipy.sparse import lil_matrix

# Where compiled code is kept between processes, if anywhere, and the processor to compile for.
CACHE, MARCH = os.environ.get("PEER_CACHE_DIR"), os.environ.get("PEER_MARCH", "native")
# A builder returns one function that simulates and one that reads the outputs.
Built = tuple[Callable[[], None], Callable[[], dict[str, float]]]


def decision(net: ann.Network, args: argparse.Namespace) -> Built:
    net.dt = 0.1
    pools = (("a", "b", 0.0346), ("b", "a", 0.0314))
    equations = [
        f"x{i} = 270*(0.3725*s{i} - 0.1137*s{j} + 0.322 + {stim}*shown + n{i}) - 108"
        for i, j, stim in pools
    ]
    for i in "ab":
        # Keeps x away from the 0/0 of the transfer function.
        equations += [f"y{i} = ite(fabs(x{i}) < 0.001, 0.001, x{i})"]
        rate = f"y{i}/(1 - exp(-0.154*y{i}))"
        slope = f"-s{i}/60 + (1 - s{i})*kinetic*{rate}"
        equations += [ann.Variable(f"s{i} += 0.1*({slope})", init=0.06)]
        equations += [f"n{i} = 0.95*n{i} + {0.02 * 0.05**0.5}*Normal(0.0, 1.0)"]
    # A parameter, because float32 code with a literal like 6.41e-5 fails to compile.
    parameters = {"shown": 0.0, "kinetic": 0.000641}
    model = ann.Neuron(parameters=parameters, equations=[*equations, "r = sa"])
    trials = net.create(4096, model)

    def simulate() -> None:
        for shown, duration in ((0.0, 500), (1.0, 500), (0.0, 1000)):
            trials.shown = shown
            net.simulate(duration * args.scale)

    return simulate, lambda: {
        "p_a": np.mean(trials.sa > trials.sb),
        "nonfinite": np.sum(~np.isfinite(trials.sa)),
    }


def hh(net: ann.Network, args: argparse.Namespace) -> Built:
    net.dt = 0.01
    ionic = "120*m*m*m*h*(v - 50) + 36*n*n*n*n*(v + 77) + 0.3*(v + 54.5)"
    gates = {
        "m": ("xm/(1 - exp(-xm))", "4*exp(-(v + 65)/18)", 0.0529),
        "h": ("0.07*exp(-(v + 65)/20)", "1/(1 + exp(-(v + 35)/10))", 0.5961),
        "n": ("0.1*xn/(1 - exp(-xn))", "0.125*exp(-(v + 65)/80)", 0.3177),
    }
    model = ann.Neuron(
        equations=[
            "previous = v",
            "xm = ite(fabs(v + 40) < 0.001, 0.0001, (v + 40)/10)",
            "xn = ite(fabs(v + 55) < 0.001, 0.0001, (v + 55)/10)",
            ann.Variable(f"dv/dt = 4 + z - ({ionic})", init=-65.0),
            *(
                ann.Variable(f"d{x}/dt = (1 - {x})*{up} - {x}*{down}", init=start)
                for x, (up, down, start) in gates.items()
            ),
            "z = 0.995*z + 0.15*Normal(0.0, 1.0)",
        ],
        spike="(v > 0) and (previous <= 0)",
    )
    cells = net.create(1024, model)
    spikes = net.monitor(cells, "spike")
    seconds = 0.5 * args.scale
    return lambda: net.simulate(1000 * seconds), lambda: {
        "rate_hz": sum(map(len, spikes.get("spike").values())) / 1024 / seconds,
        "nonfinite": np.sum(~np.isfinite(cells.v)),
    }


def plastic_network(net: ann.Network, args: argparse.Namespace) -> Built:
    """Izhikevich (2007). Two spikes in the same step count as post before pre."""
    net.dt = 1.0
    closed, event = args.workload == "closed_loop", args.form == "event"
    seconds = max(1, round(60 * args.scale))
    period = 1000 if closed else 5000
    model = ann.Neuron(
        parameters={
            "a": ann.Parameter(0.02, locality="local"),
            "jump": ann.Parameter(8.0, locality="local"),
            "pulse": ann.Parameter(0.0, locality="local"),
            "reward": ann.Parameter(0.0, locality="local"),
        },
        equations=[
            "total = g_exc - g_inh + pulse + Uniform(-6.5, 6.5)",
            "half = v + 0.5*((0.04*v + 5)*v + 140 - u + total)",
            ann.Variable("v = half + 0.5*((0.04*half + 5)*half + 140 - u + total)", init=-65.0),
            ann.Variable("u += a*(0.2*v - u)", init=-13.0),
            "before = trace",
            f"trace = trace*{np.exp(-1 / 20)}",
            f"dopamine = dopamine*{np.exp(-1 / 200)} + reward",
            "fired = fired",
            # In synaptic equations t is multiplied by the update period.
            "now = t",
        ],
        spike="v >= 30",
        reset="v = -65\nu += jump\ntrace = 1\nfired += 1",
    )
    cells = net.create(1000, model)
    cells.a = np.repeat([0.02, 0.1], [800, 200])
    cells.jump = np.repeat([8.0, 2.0], [800, 200])

    # gain is the weight still to come per unit of c if nothing else happens.
    gain = f"(0.2 + {100 / 6}*post.dopamine)"
    decayed = "c*exp((seen - post.now)/1000)"
    catch_up = []
    if event:
        tail = [f"c = {decayed}", f"gain = {gain}", "seen = post.now"]
        catch_up = [f"w = clip(w + c*gain - {decayed}*{gain}, 0.0, 4.0)", *tail]
        # Run only in steps where dopamine may jump, so the jump is taken out.
        old_gain = f"({gain} - {100 / 6}*post.reward)"
        periodic = [f"w = clip(w + c*gain - {decayed}*{old_gain}, 0.0, 4.0)", *tail]
    else:
        periodic = [
            "w = clip(w + c*(post.dopamine + 0.002), 0.0, 4.0)",
            f"c = c*{np.exp(-0.01)}",
        ]
    rule = ann.Synapse(
        equations=periodic,
        pre_spike=[*catch_up, "g_target += w", "c -= 0.15*post.trace"],
        post_spike=[*catch_up, "c += 0.1*pre.before"],
    )
    rng = np.random.default_rng(args.seed)
    wiring = np.zeros((1000, 1000))
    for row, pool in enumerate([1000] * 800 + [800] * 200):
        wiring[row, rng.choice(pool, 100, replace=False)] = 1
    excite = net.connect(cells[:800], cells, "exc", rule)
    excite.from_sparse(lil_matrix(wiring[:800]))
    net.connect(cells[800:], cells, "inh").from_sparse(lil_matrix(wiring[800:]))
    wins: list[bool] = []

    def simulate() -> None:
        excite.enable_learning(period=period if event else 10)
        for now in range(0, 1000 * seconds, 1000):
            due = wins[-1:] == [True] if closed else now > 0 and now % period == 0
            # Cells 0-49 are stimulated each second; A is 50-99 and B is 100-149.
            cells.reward = 0.5 * due
            cells.pulse = 100.0 * closed * (np.arange(1000) < 50)
            earlier = cells.fired
            net.step()
            cells.reward = cells.pulse = 0.0
            net.simulate(19)
            if closed:
                counts = cells.fired - earlier
                wins.append(bool(counts[50:100].sum() > counts[100:150].sum()))
            net.simulate(980)

    def outputs() -> dict[str, float]:
        rate = cells.fired.mean() / seconds
        if event:
            # Weights are stale; one more step brings them all up to date.
            excite.enable_learning(period=1)
            net.step()
        w = np.concatenate(excite.w)
        loop = {"rewarded": sum(wins), "trials": len(wins)} if closed else {}
        return {"rate_hz": rate, "mean_w": w.mean(), "sd_w": w.std(), **loop}

    return simulate, outputs


def cuba(net: ann.Network, args: argparse.Namespace) -> Built:
    net.dt = 0.1
    # Exact one-step propagator of the linear system.
    leak, fast, slow = np.exp(-0.1 / np.array([20, 5, 10]))
    inputs = f"{(leak - fast) / 3}*g_exc - {leak - slow}*g_inh"
    model = ann.Neuron(
        equations=[
            f"v = {leak}*v - {49 * (1 - leak)} + {inputs}",
            f"g_exc = {fast}*g_exc",
            f"g_inh = {slow}*g_inh",
        ],
        spike="v > -50",
        reset="v = -60",
        refractory=5.0,
    )
    cells = net.create(4000, model)
    cells.v = np.random.default_rng(args.seed).uniform(-60, -50, 4000)
    for sources, target, w in ((cells[:3200], "exc", 1.62), (cells[3200:], "inh", 9.0)):
        net.connect(sources, cells, target).fixed_probability(0.02, weights=w)
    spikes = net.monitor(cells, "spike")
    seconds = 10 * args.scale
    return lambda: net.simulate(1000 * seconds), lambda: {
        "rate_hz": sum(map(len, spikes.get("spike").values())) / 4000 / seconds
    }


def calls(net: ann.Network, args: argparse.Namespace) -> Built:
    """One leaky cell, a step at a time, so that the time is that of the calls."""
    net.dt = 1.0
    cell = net.create(1, ann.Neuron(equations=["dr/dt = (10 - r)/20000"]))

    def simulate() -> None:
        for _ in range(round(20_000 * args.scale)):
            net.simulate(1.0)

    return simulate, lambda: {"v": cell.r[0]}


def clocks() -> np.ndarray:
    """Wall time, and CPU time with children included."""
    return np.array([time.perf_counter(), sum(os.times()[:4])])


def main() -> None:
    plastic = {"dastdp": plastic_network, "closed_loop": plastic_network}
    builders = {"decision": decision, "hh": hh, "cuba": cuba, "calls": calls} | plastic
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=builders)
    parser.add_argument("--form", choices=("event", "sweep"), default="event")
    parser.add_argument("--precision", choices=("float64", "float32"))
    parser.add_argument("--scale", type=float, default=1.0, help="duration factor")
    parser.add_argument("--seed", type=int, default=1)
    parser.set_defaults(precision="float64")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        start = clocks()
        net = ann.Network(seed=args.seed)
        net.config(num_threads=1, dtype=getattr(ann, args.precision))
        simulate, read = builders[args.workload](net, args)
        net.compile(CACHE or folder, compiler_flags=f"-O3 -ffast-math -march={MARCH}", silent=True)
        built = clocks()
        simulate()
        build, run = (built - start).round(3), (clocks() - built).round(5)
        outputs = read()
    record = {
        "peer": "annarchy",
        "version": ann.__release__,
        "workload": args.workload,
        "form": args.form if args.workload in plastic else "tuned",
        "precision": args.precision,
        "scale": args.scale,
        "seed": args.seed,
        "build_s": build[0],
        "build_cpu_s": build[1],
        "run_s": run[0],
        "run_cpu_s": run[1],
        "outputs": {key: round(float(value), 4) for key, value in outputs.items()},
    }
    print(json.dumps(record))


if __name__ == "__main__":
    main()
