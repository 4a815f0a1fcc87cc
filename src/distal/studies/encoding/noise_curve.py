"""Fig. 2: the prediction error of the spike intervals against the noise's intensity."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from distal.simulation import Simulation
from distal.studies.encoding import noise_curve_findings, random_input
from distal.studies.encoding.neuron import (
    ENOUGH_SPIKES,
    INTERVALS,
    LONGEST,
    Drive,
    drive,
    driven,
    ramp_up,
    spike_times,
)
from distal.studies.encoding.scoring import scored
from distal.studies.experiment import Experiment, Progress
from distal.units import second

_PAPER = (0.5, 1, 2, 4, 8, 16, 30, 100)
_DEEP = (0.0001, 0.001, 0.01, 0.02, 0.04, 0.1, 0.3, 1, 10)
# The controls leave out the noise levels at which they would hardly fire.
INTENSITIES = {
    ("lorenz", "paper"): (0, *_PAPER),
    ("lorenz", "deep"): (0, *_DEEP),
    ("none", "paper"): _PAPER[1:],
    ("none", "deep"): _DEEP[-3:],
    ("random", "paper"): _PAPER,
    ("random", "deep"): _DEEP,
}
RUNS, NOISELESS = 4, 100 * second


def run(seed: int, progress: Progress) -> xr.Dataset:
    settings = [(*key, level) for key, levels in INTENSITIES.items() for level in levels]
    signals, presets, levels = map(np.array, zip(*settings, strict=True))
    drives = [drive(preset, level, signal=kind != "none") for kind, preset, level in settings]
    random = signals == "random"
    times, seconds = np.empty((len(drives), RUNS, INTERVALS + 1)), np.empty((len(drives), RUNS))
    for chosen, fire, start, share in (
        (~random, _fire, 0, 0.6),
        (random, random_input.fire, 0.6, 0.2),
    ):
        each = [drives[n] for n in np.flatnonzero(chosen) for _ in range(RUNS)]
        ids = [*range(RUNS)] * int(chosen.sum())
        sim = fire(seed, each, ids, _part(progress, start, share))
        times[chosen] = spike_times(sim, INTERVALS + 1).reshape(-1, RUNS, INTERVALS + 1)
        cell = sim.results()["cell"].dataset
        seconds[chosen] = (cell["spiking_stop"] - cell["spiking_start"]).values.reshape(-1, RUNS)
    data = xr.Dataset(
        {
            "spikes": (("setting", "run"), (counts := np.isfinite(times).sum(axis=2))),
            "rate": (("setting", "run"), counts / seconds, {"units": "Hz"}),
            "intervals": (("setting", "run", "interval"), np.diff(times), {"units": "second"}),
        },
        coords={
            "signal": ("setting", signals),
            "preset": ("setting", presets),
            "D": ("setting", levels, {"units": "(uA/cm2)**2/ms"}),
            "sigma": ("setting", [own.sigma for own in drives], {"units": "uA/cm2"}),
        },
    )
    # Of the controls, only the random signal at the best noise levels is held against surrogates.
    best = levels == [noise_curve_findings.BEST[preset] for preset in presets]
    tested = (signals == "lorenz") | (random & best)
    return scored(data, tested, seed, _part(progress, 0.8, 0.2))


def _part(progress: Progress, start: float, share: float) -> Progress:
    return lambda fraction: progress(start + share * fraction)


def _fire(seed: int, drives: Sequence[Drive], ids: Sequence[int], progress: Progress) -> Simulation:
    sim, noisy = ramp_up(driven(seed, drives, ids)), np.array([d.intensity > 0 for d in drives])

    def report(_: float) -> None:
        # The slowest replica decides how long this takes, and its spikes say how far it is.
        progress(float(sim["cell.spike_count"][noisy].min()) / (INTERVALS + 1))

    sim.run(noisy * LONGEST + ~noisy * NOISELESS, until=ENOUGH_SPIKES, progress=report)
    return sim


EXPERIMENT = Experiment(
    name="noise-curve",
    title="Prediction error against noise (Fig. 2)",
    method=(
        f"At each noise level, {RUNS} runs, each with its own signal and noise, continue until the "
        f"neuron has fired {INTERVALS} intervals. Each interval is forecast from the 1% of moments "
        "whose last three intervals were most alike, and the error is given relative to that of "
        "forecasting the mean. Surrogates hold the same intervals, shuffled or reordered so as to "
        "keep their linear correlations (IAAFT). One control has no signal. The other has a random "
        "signal with the Lorenz signal's spectrum. The noise has variance sigma² = D tau. Claims "
        "use means over runs unless they say 'each'."
    ),
    caption=(
        "Bars are standard deviations between runs, and the panels have different scales. The "
        "neuron is itself nonlinear, so beating the surrogates does not prove chaos: the evidence "
        "is the gap between the Lorenz signal and the random one."
    ),
    run=run,
    claims=noise_curve_findings.claims,
    draw=noise_curve_findings.draw,
)
