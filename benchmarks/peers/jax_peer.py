# /// script
# requires-python = ">=3.12"
# dependencies = ["jax==0.12.2"]
# ///
"""Time many replicas of a model in plain JAX and print one JSON line. A GPU needs `jax[cuda12]`.

The equations, step and method are those of `workloads.py`. Without --setting, it first searches
for the fastest way to draw the noise and unroll the scan. Compiling is never timed.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable
from functools import cache
from itertools import product
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

BLOCK = 100  # Steps per compiled call. Calls are queued, so the device does not wait for Python.
TRIAL_BLOCKS = 10
GENERATORS = ("threefry2x32", "rbg", "unsafe_rbg")
# Noise is drawn inside the scan, or for the whole block before it.
DRAWS = ("step", "block")
UNROLLS = (1, 2, 4, 10, 20, 50, 100)
State = tuple[jax.Array, ...]


class Setting(NamedTuple):
    generator: str
    draw: str
    unroll: int


class Model(NamedTuple):
    """`phases` are (steps, input). `outcome` gives each replica's value of the output."""

    start: tuple[float, ...]
    noises: int
    step: Callable[[State, jax.Array, float], State]
    phases: tuple[tuple[int, float], ...]
    output: str
    outcome: Callable[[State], np.ndarray]


def soft_ramp(x: jax.Array) -> jax.Array:
    """x / (1 - exp(-x)), safe at zero."""
    return jnp.where(jnp.abs(x) < 1e-3, 1 + x / 2, x / (1 - jnp.exp(-x)))


def decision(scale: float) -> Model:
    """Times are in ms, currents in nA."""
    dt, tau = 0.1, 2.0

    def gate(own: jax.Array, other: jax.Array, extra: jax.Array) -> jax.Array:
        current = 0.3725 * own - 0.1137 * other + 0.322 + extra
        ramp = soft_ramp(0.154 * 270 * current - 0.154 * 108)
        return own * (1 - dt / 60) + (1 - own) * (dt * 0.641e-3 / 0.154) * ramp

    def step(state: State, normal: jax.Array, shown: float) -> State:
        a, b, noise_a, noise_b = state
        return (
            gate(a, b, 0.0346 * shown + noise_a),
            gate(b, a, 0.0314 * shown + noise_b),
            (1 - dt / tau) * noise_a + 0.02 * (dt / tau) ** 0.5 * normal[0],
            (1 - dt / tau) * noise_b + 0.02 * (dt / tau) ** 0.5 * normal[1],
        )

    phases = tuple((round(t * scale / dt), on) for t, on in ((500, 0.0), (500, 1.0), (1000, 0.0)))
    return Model((0.06, 0.06, 0, 0), 2, step, phases, "p_a", lambda state: state[0] > state[1])


def hh_counted(scale: float) -> Model:
    """Times are in ms, potentials in mV. The last variable counts spikes."""
    dt, tau = 0.01, 2.0

    def step(state: State, normal: jax.Array, drive: float) -> State:
        v, m, h, n, z, count = state
        ionic = 120 * m**3 * h * (v - 50) + 36 * n**4 * (v + 77) + 0.3 * (v + 54.5)
        new, x = v + dt * (drive + z - ionic), -(v + 65)
        return (
            new,
            m + dt * ((1 - m) * soft_ramp((v + 40) / 10) - m * 4 * jnp.exp(x / 18)),
            h + dt * ((1 - h) * 0.07 * jnp.exp(x / 20) - h / (1 + jnp.exp(-(v + 35) / 10))),
            n + dt * ((1 - n) * 0.1 * soft_ramp((v + 55) / 10) - n * 0.125 * jnp.exp(x / 80)),
            (1 - dt / tau) * z + 1.5 * (2 * dt / tau) ** 0.5 * normal[0],
            count + ((v <= 0) & (new > 0)),
        )

    start, phases = (-65, 0.0529, 0.5961, 0.3177, 0, 0), ((round(500 * scale / dt), 4.0),)
    return Model(start, 1, step, phases, "rate_hz", lambda state: state[5] / (0.5 * scale))


@cache
def compiled(model: Model, setting: Setting) -> Callable:
    def advance(state: State, key: jax.Array, given: float) -> tuple[State, jax.Array]:
        shape, dtype = (model.noises, len(state[0])), state[0].dtype
        key, own = jax.random.split(key)
        ahead = setting.draw == "block"

        def body(state: State, item: jax.Array) -> tuple[State, None]:
            normal = item if ahead else jax.random.normal(item, shape, dtype)
            return model.step(state, normal, given), None

        if ahead:
            items = jax.random.normal(own, (BLOCK, *shape), dtype)
        else:
            items = jax.random.split(own, BLOCK)
        return jax.lax.scan(body, state, items, unroll=setting.unroll)[0], key

    return jax.jit(advance, donate_argnums=0)


def simulate(
    model: Model, setting: Setting, inputs: list[float], args: argparse.Namespace
) -> tuple[State, float]:
    """One block for each input, from the start. Returns the last state and the seconds taken."""
    state = tuple(jnp.full(args.replicas, value, args.precision) for value in model.start)
    key, advance = jax.random.key(args.seed, impl=setting.generator), compiled(model, setting)
    on_device = {given: jnp.asarray(given, args.precision) for given in set(inputs)}
    jax.block_until_ready((state, key, on_device))
    start = time.perf_counter()
    for given in inputs:
        state, key = advance(state, key, on_device[given])
    return jax.block_until_ready(state), time.perf_counter() - start


def search(model: Model, inputs: list[float], args: argparse.Namespace) -> dict[Setting, float]:
    """Try each way to draw noise, then unroll the best one further for as long as that helps."""
    times: dict[Setting, float] = {}

    def attempt(setting: Setting) -> None:
        if setting not in times:
            # The first of the three compiles.
            trial = inputs[:TRIAL_BLOCKS]
            times[setting] = min(simulate(model, setting, trial, args)[1] for _ in range(3))
            print(*setting, f"{times[setting]:.4f} s", file=sys.stderr)

    for generator, draw in product(GENERATORS, DRAWS):
        attempt(Setting(generator, draw, args.unrolls[(len(args.unrolls) - 1) // 3]))
    for position, unroll in enumerate(args.unrolls):
        best = min(times, key=times.get)
        # Compiling grows with the factor, so stop after two in a row that did not help.
        if position > args.unrolls.index(best.unroll) + 2:
            break
        attempt(best._replace(unroll=unroll))
    return times


def main() -> None:
    models = {f.__name__: f for f in (decision, hh_counted)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=models)
    parser.add_argument("--replicas", type=int, default=1_000_000)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cuda")
    parser.add_argument("--precision", choices=("float64", "float32"), default="float64")
    parser.add_argument("--scale", type=float, default=1.0, help="duration factor")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--unrolls", type=int, nargs="+", default=UNROLLS, help="ascending")
    parser.add_argument("--setting", nargs=3, metavar=("GENERATOR", "DRAW", "UNROLL"))
    args = parser.parse_args()
    # Naming the platform makes a missing GPU an error, and not a quiet run on the CPU.
    jax.config.update("jax_platforms", args.device)
    jax.config.update("jax_enable_x64", args.precision == "float64")

    model = models[args.workload](args.scale)
    if any(steps < BLOCK or steps % BLOCK for steps, _ in model.phases):
        parser.error(f"--scale must leave whole blocks of {BLOCK} steps, as multiples of 0.02 do")
    inputs = [given for steps, given in model.phases for _ in range(steps // BLOCK)]
    if args.setting:
        tried, setting = {}, Setting(*args.setting[:2], int(args.setting[2]))
    else:
        tried = search(model, inputs, args)
        setting = min(tried, key=tried.get)
    simulate(model, setting, inputs[:2], args)
    state, seconds = simulate(model, setting, inputs, args)

    state = tuple(np.asarray(variable) for variable in state)
    outcome = model.outcome(state).astype(float)
    record = {"peer": "jax", "version": jax.__version__, **vars(args), "setting": setting}
    record |= {"precision": str(state[0].dtype), "hardware": jax.devices()[0].device_kind}
    record |= {"run_s": seconds, "tried": [[*each, taken] for each, taken in tried.items()]}
    outputs = {model.output: outcome.mean(), "nonfinite": int(np.sum(~np.isfinite(state[0])))}
    # The standard deviation of the output between seeds, as replicas are independent.
    spread = {model.output: outcome.std() / args.replicas**0.5}
    print(json.dumps(record | {"outputs": outputs, "spread": spread}))


if __name__ == "__main__":
    main()
