# /// script
# requires-python = ">=3.12"
# dependencies = ["brian2==2.10.1"]
# ///
"""Time Brian2 on one workload and print one JSON line. Needs a C++ compiler."""

import argparse
import json
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import brian2 as b2
import numpy as np
from brian2 import ms, second

# Where compiled code is kept between processes, if anywhere, and the processor to compile for.
CACHE, MARCH = os.environ.get("PEER_CACHE_DIR"), os.environ.get("PEER_MARCH", "native")
# The first form of each workload is the default.
FORMS = {
    "decision": ("tuned", "plain"),
    "hh": ("tuned", "plain"),
    "dastdp": ("event", "sweep"),
    "closed_loop": ("callback", "runs", "relaunch"),
    "cuba": ("tuned", "plain"),
}
Outputs = dict[str, float]


@dataclass
class Job:
    form: str
    scale: float
    seed: int
    folder: str
    times: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def timed(self, phase: str) -> Iterator[None]:
        """Add wall and CPU time, children included, to a phase."""
        wall, cpu = time.perf_counter(), sum(os.times()[:4])
        yield
        spent = {"s": time.perf_counter() - wall, "cpu_s": sum(os.times()[:4]) - cpu}
        for unit, value in spent.items():
            key = f"{phase}_{unit}"
            self.times[key] = self.times.get(key, 0.0) + value

    def compile(self) -> None:
        if b2.prefs.codegen.target != "numpy":
            b2.device.build(directory=self.folder, run=False, with_output=False)

    def launch(self) -> None:
        if b2.prefs.codegen.target != "numpy":
            with self.timed("launch"):
                b2.device.run(with_output=False)
        self.read_stopwatch()

    def read_stopwatch(self) -> None:
        """Brian2's own leaves out compiling, set-up and writing results."""
        self.times["run_s"] = b2.device._last_run_time


def noisy_group(
    job: Job, size: int, model: str, noises: list[str], sigma: float, **options: Any
) -> b2.NeuronGroup:
    """A group with noises dn = -n/tau dt + sigma dW/sqrt(tau), tau = 2 ms."""
    if job.form == "plain":
        for n in noises:
            model += f"\nd{n}/dt = -{n}/(2*ms) + {sigma}*xi_{n}/sqrt(2*ms) : 1"
        return b2.NeuronGroup(size, model, method="euler", **options)
    # Same scheme, but random draws get their own loop so the main one vectorises.
    model += "".join(f"\n{n} : 1" for n in noises)
    group = b2.NeuronGroup(size, model, method="euler", **options)
    h = float(b2.defaultclock.dt / (2 * ms))
    steps = [f"{n} = {1 - h}*{n} + {sigma * h**0.5}*randn()" for n in noises]
    group.run_regularly("\n".join(steps), when="after_groups")
    return group


def soft_ramp(job: Job, x: str) -> str:
    """Code for x / (1 - exp(-x)), safe at zero."""
    if job.form == "plain":
        return f"(1/exprel(-{x}))"
    # exprel() has branches that stop the compiler from vectorising the loop.
    safe = f"({x} + 2e-4*int(abs({x}) < 1e-4))"
    return f"({safe}/(1 - exp(-{safe})))"


def decision(job: Job) -> Outputs:
    with job.timed("build"):
        b2.defaultclock.dt = 0.1 * ms
        start, stop = 500 * job.scale - 0.05, 1000 * job.scale - 0.05
        model = f"on = int(t > {start}*ms and t < {stop}*ms) : 1 (shared)"
        for own, other, stim in (("a", "b", 0.0346), ("b", "a", 0.0314)):
            model += f"""
            i{own} = 0.3725*s{own} - 0.1137*s{other} + 0.322 + {stim}*on + n{own} : 1
            x{own} = 0.154*(270*i{own} - 108) : 1
            r{own} = {soft_ramp(job, "x" + own)}/0.154*Hz : Hz
            ds{own}/dt = -s{own}/(60*ms) + (1 - s{own})*0.641*r{own} : 1"""
        trials = noisy_group(job, 4096, model, ["na", "nb"], 0.02)
        trials.sa = trials.sb = 0.06
        b2.Network(trials).run(2 * job.scale * second, namespace={})
        job.compile()
    job.launch()
    sa, sb = trials.sa[:], trials.sb[:]
    return {"p_a": np.mean(sa > sb), "nonfinite": np.sum(~np.isfinite(sa + sb))}


def hh(job: Job) -> Outputs:
    model = f"""
    xm = (v + 40)/10 : 1
    xn = (v + 55)/10 : 1
    dv/dt = (4 + z - 120*m**3*h*(v - 50) - 36*n**4*(v + 77) - 0.3*(v + 54.5))/ms : 1
    dm/dt = ((1 - m)*{soft_ramp(job, "xm")} - m*4*exp(-(v + 65)/18))/ms : 1
    dh/dt = ((1 - h)*0.07*exp(-(v + 65)/20) - h/(1 + exp(-(v + 35)/10)))/ms : 1
    dn/dt = ((1 - n)*{soft_ramp(job, "xn")} - n*1.25*exp(-(v + 65)/80))/(10*ms) : 1"""
    seconds = 0.5 * job.scale
    with job.timed("build"):
        b2.defaultclock.dt = 0.01 * ms
        crossing = {"threshold": "v > 0", "refractory": "v > 0"}
        if job.form == "tuned":
            # The refractory flag also stops vectorisation.
            model += "\nprevious : 1"
            crossing = {"threshold": "v > 0 and previous <= 0", "reset": ""}
        cells = noisy_group(job, 1024, model, ["z"], 1.5 * 2**0.5, **crossing)
        if job.form == "tuned":
            cells.run_regularly("previous = v", when="start")
        cells.v, cells.m, cells.h, cells.n = -65, 0.0529, 0.5961, 0.3177
        spikes = b2.SpikeMonitor(cells)
        b2.Network(cells, spikes).run(seconds * second, namespace={})
        job.compile()
    job.launch()
    return {
        "rate_hz": spikes.num_spikes / 1024 / seconds,
        "nonfinite": np.sum(~np.isfinite(cells.v[:])),
    }


def plastic_network(job: Job, closed: bool) -> tuple[b2.Network, b2.NeuronGroup, b2.Synapses]:
    """Izhikevich (2007). Two spikes in the same step count as post before pre."""
    b2.defaultclock.dt = 1 * ms
    fade = float(np.exp(-1 / 20))
    cells = b2.NeuronGroup(
        1000,
        """
        v : 1
        u : 1
        drive : 1
        trace : 1
        fired : integer
        early : integer
        a : 1 (constant)
        jump : 1 (constant)
        dopamine : 1 (shared)
        reward : 1 (shared)""",
        threshold="v >= 30",
        reset="v = -65; u += jump; trace = 1; fired += 1"
        + ("; early += int(t_in_timesteps % 1000 < 20)" if closed else ""),
    )
    cells.v, cells.u = -65, -13
    cells.a = np.repeat([0.02, 0.1], [800, 200])
    cells.jump = np.repeat([8, 2], [800, 200])
    cells.run_regularly(
        f"""
        dopamine *= {np.exp(-1 / 200)}
        total = drive + 13*rand() - 6.5
        v += 0.5*((0.04*v + 5)*v + 140 - u + total)
        v += 0.5*((0.04*v + 5)*v + 140 - u + total)
        u += a*(0.2*v - u)
        trace *= {fade}
        drive = 0""",
        when="groups",
    )
    model, catch_up = "w : 1\nc : 1", ""
    # Weight still to come per unit of c, if no further spike or reward arrives.
    gain = f"(0.2 + {100 / 6}*dopamine_post)"
    if job.form != "sweep":
        model += "\ngain : 1\nseen : second"
        catch_up = f"""
        c_now = c*exp((seen - t)/second)
        w = clip(w + c*gain - c_now*{gain}, 0, 4)
        c = c_now
        gain = {gain}
        seen = t
        """.replace("        ", "")
    # Input is read in the next step, which makes the 1 ms delay.
    excite = b2.Synapses(
        cells,
        cells,
        model,
        on_pre=catch_up + "drive_post += w\nc -= 0.15*trace_post",
        on_post=catch_up + f"c += {0.1 / fade}*trace_pre",
    )
    excite.pre.when = "after_resets"
    inhibit = b2.Synapses(cells, cells, on_pre="drive_post -= 1")
    rng = np.random.default_rng(job.seed)
    pools = [1000] * 800 + [800] * 200
    post = np.concatenate([rng.choice(n, 100, replace=False) for n in pools])
    pre = np.repeat(np.arange(1000), 100)
    excite.connect(i=pre[:80_000], j=post[:80_000])
    inhibit.connect(i=pre[80_000:], j=post[80_000:])
    excite.w = 1
    slow = b2.Clock((1 if closed else 5) * second)
    if closed:
        deliver = "dopamine += 0.5*reward\ndrive += 100*int(i < 50)\nearly = 0"
    else:
        deliver = "dopamine += 0.5*int(t > 0*ms)"
    cells.run_regularly(deliver, clock=slow, when="start", order=2)
    if job.form == "sweep":
        sweep = f"w = clip(w + c*(dopamine_post + 0.002), 0, 4)\nc *= {np.exp(-0.01)}"
        excite.run_regularly(sweep, dt=10 * ms, when="start", order=3)
    else:
        # Bring every synapse up to date before dopamine jumps.
        excite.run_regularly(catch_up, clock=slow, when="start", order=1)
        excite.run_regularly(f"gain = {gain}", clock=slow, when="start", order=3)
    return b2.Network(cells, excite, inhibit), cells, excite


def settled(
    cells: b2.NeuronGroup, excite: b2.Synapses, now: float
) -> tuple[np.ndarray, np.ndarray]:
    """Event-driven weights and traces are stale; advance them to `now` seconds."""
    c = excite.c[:] * np.exp(excite.seen_[:] - now)
    gain = 0.2 + 100 / 6 * cells.dopamine[:]
    return np.clip(excite.w[:] + excite.c[:] * excite.gain[:] - c * gain, 0, 4), c


def summary(cells: b2.NeuronGroup, w: np.ndarray, seconds: float) -> Outputs:
    rate = cells.fired[:].mean() / seconds
    return {"rate_hz": rate, "mean_w": w.mean(), "sd_w": w.std()}


def dastdp(job: Job) -> Outputs:
    seconds = 60 * job.scale
    with job.timed("build"):
        net, cells, excite = plastic_network(job, closed=False)
        net.run(seconds * second, namespace={})
        job.compile()
    job.launch()
    w = excite.w[:] if job.form == "sweep" else settled(cells, excite, seconds)[0]
    return summary(cells, w, seconds)


def closed_loop(job: Job) -> Outputs:
    """Cells 0-49 are stimulated each second; A is 50-99 and B is 100-149."""
    trials = max(1, round(60 * job.scale))
    wins: list[bool] = []

    def judge() -> float:
        counts = cells.early[:]
        wins.append(bool(counts[50:100].sum() > counts[100:150].sum()))
        return float(wins[-1])

    def callback() -> None:
        cells.variables["reward"].set_value(judge())

    with job.timed("build"):
        net, cells, excite = plastic_network(job, closed=True)
        if job.form == "callback":
            net.add(b2.NetworkOperation(callback, dt=1 * second, when="before_start"))
        if job.form == "relaunch":
            b2.seed()  # A fixed seed would replay the same noise in every trial.
            net.run(1 * second, namespace={})
            job.compile()
        elif job.form == "runs":
            net.run(0 * second, namespace={})
    with job.timed("run"):
        if job.form == "callback":
            net.run(trials * second, namespace={})
            judge()
            del wins[0]  # The call at t = 0 had no trial to judge.
        elif job.form == "runs":
            for _ in range(trials):
                net.run(1 * second, namespace={})
                callback()
        else:
            # One process per trial: all state is carried over by hand.
            state: dict[Any, Any] = {}
            for _ in range(trials):
                b2.device.run(with_output=False, run_args=state)
                w, c = settled(cells, excite, 1.0)
                names = ("v", "u", "drive", "trace", "fired", "dopamine")
                state = {getattr(cells, k): getattr(cells, k)[:] for k in names}
                state[cells.reward] = judge()
                state[excite.w], state[excite.c] = w, c
                gain = 0.2 + 100 / 6 * cells.dopamine[:]
                state[excite.gain] = gain
    if job.form == "callback":
        job.read_stopwatch()
    w, _ = settled(cells, excite, 1.0 if job.form == "relaunch" else trials)
    return summary(cells, w, trials) | {"rewarded": sum(wins), "trials": len(wins)}


def cuba(job: Job) -> Outputs:
    model = """
    dv/dt = (exc + inh - 49 - v)/(20*ms) : 1 (unless refractory)
    dexc/dt = -exc/(5*ms) : 1
    dinh/dt = -inh/(10*ms) : 1"""
    seconds = 10 * job.scale
    with job.timed("build"):
        b2.defaultclock.dt = 0.1 * ms
        cells = b2.NeuronGroup(
            4000,
            model,
            method="exact",
            threshold="v > -50",
            reset="v = -60",
            refractory=5 * ms,
        )
        rng = np.random.default_rng(job.seed)
        cells.v = rng.uniform(-60, -50, 4000)
        # The same law as a draw for each pair, in a fraction of the time.
        pairs = rng.choice(4000**2, rng.binomial(4000**2, 0.02), replace=False, shuffle=False)
        pre, post = np.divmod(np.sort(pairs), 4000)
        excite = b2.Synapses(cells, cells, on_pre="exc_post += 1.62")
        inhibit = b2.Synapses(cells, cells, on_pre="inh_post -= 9")
        excite.connect(i=pre[pre < 3200], j=post[pre < 3200])
        inhibit.connect(i=pre[pre >= 3200], j=post[pre >= 3200])
        spikes = b2.SpikeMonitor(cells)
        b2.Network(cells, excite, inhibit, spikes).run(seconds * second, namespace={})
        job.compile()
    job.launch()
    return {"rate_hz": spikes.num_spikes / 4000 / seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=FORMS)
    parser.add_argument("--form", help=str(FORMS))
    parser.add_argument("--numpy", action="store_true", help="the mode that compiles nothing")
    parser.add_argument("--precision", choices=("float64", "float32"))
    parser.add_argument("--scale", type=float, default=1.0, help="duration factor")
    parser.add_argument("--seed", type=int, default=1)
    parser.set_defaults(precision="float64")
    args = parser.parse_args()
    form = args.form or FORMS[args.workload][0]
    if form not in FORMS[args.workload]:
        parser.error(f"--form must be one of {FORMS[args.workload]}")

    b2.prefs.core.default_float_dtype = getattr(np, args.precision)
    if form != "plain":
        # Brian2's default adds -fno-finite-math-only, which rules out vector exp().
        flags = f"-w -O3 -ffast-math -march={MARCH} -std=c++17"
        b2.prefs.codegen.cpp.extra_compile_args_gcc = flags.split()
    with tempfile.TemporaryDirectory() as scratch:
        folder = CACHE or scratch
        if args.numpy:
            b2.prefs.codegen.target = "numpy"
        elif form in ("callback", "runs"):
            b2.prefs.codegen.target = "cython"
            b2.prefs.codegen.runtime.cython.cache_dir = folder
        else:
            # Brian2 writes clocks in the order of their addresses, and a new order recompiles.
            b2.Clock.__hash__ = lambda _: 0
            b2.set_device("cpp_standalone", build_on_run=False)
            jobs = [f"-j{os.cpu_count()}"]
            b2.prefs.devices.cpp_standalone.extra_make_args_unix = jobs
        b2.seed(args.seed)
        job = Job(form, args.scale, args.seed, folder)
        workloads = {f.__name__: f for f in (decision, hh, dastdp, closed_loop, cuba)}
        outputs = workloads[args.workload](job)
    record = {
        "peer": "brian2",
        "version": b2.__version__,
        "workload": args.workload,
        "form": form,
        "precision": args.precision,
        "scale": args.scale,
        "seed": args.seed,
        **{key: round(value, 3) for key, value in job.times.items()},
        "outputs": {key: round(float(value), 4) for key, value in outputs.items()},
    }
    print(json.dumps(record))


if __name__ == "__main__":
    main()
