"""Fig. 2: the prediction error of the spike intervals against the noise's intensity."""

from dataclasses import replace

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from distal.analysis import chance_level, prediction_error
from distal.studies import style
from distal.studies.encoding.neuron import PRESETS, simulation
from distal.studies.experiment import Claim, Experiment, Progress
from distal.units import second

INTENSITIES = {
    "paper": (0, 0.5, 1, 2, 4, 8, 16, 30, 100),
    "deep": (0, 0.0001, 0.001, 0.01, 0.02, 0.04, 0.1, 0.3, 1, 10),
    "no signal": (4,),
}
RUNS, INTERVALS, NEIGHBOURS = 4, 2000, 19
LONGEST_SECONDS, NOISELESS_SECONDS = 20_000, 100


def run(seed: int, progress: Progress) -> xr.Dataset:
    presets = PRESETS | {"no signal": replace(PRESETS["paper"], gain=0)}
    names = [name for name, levels in INTENSITIES.items() for _ in levels]
    levels = [level for each in INTENSITIES.values() for level in each]
    drives = [replace(presets[n], intensity=level) for n, level in zip(names, levels, strict=True)]
    sim = simulation(seed, [d for d in drives for _ in range(RUNS)], [*range(RUNS)] * len(drives))
    noisy = np.repeat(levels, RUNS) > 0

    def report(_: float) -> None:
        # The slowest replica decides how long this takes, and its spikes say how far it is.
        progress(float(sim["cell.spike_count"][noisy].min()) / (INTERVALS + 1))

    # Stopping on a count, not a time, gives every noise level the same number of neighbours.
    longest = np.where(noisy, LONGEST_SECONDS, NOISELESS_SECONDS) * second
    done = sim.run(longest, until=f"cell.spike_count > {INTERVALS}", progress=report)
    intervals, errors = np.full((len(noisy), INTERVALS), np.nan), np.full(len(noisy), np.nan)
    for replica, times in done.spikes("cell").groupby("replica")["time"]:
        row = int(str(replica))
        intervals[row, : len(times) - 1] = np.diff(times)
        if done.stopped[row]:
            errors[row] = prediction_error(intervals[row], neighbours=NEIGHBOURS)
    axes, shape = ("setting", "run"), (len(drives), RUNS)
    counts = done.counts("cell").reshape(shape)
    return xr.Dataset(
        {
            "npe": (
                axes,
                errors.reshape(shape),
                {"comment": "NaN where there were too few spikes"},
            ),
            "spikes": (axes, counts),
            "rate": (axes, counts / done.elapsed.m_as(second).reshape(shape), {"units": "Hz"}),
            "intervals": ((*axes, "interval"), intervals.reshape(*shape, -1), {"units": "second"}),
        },
        coords={
            "preset": ("setting", names),
            "D": ("setting", levels, {"units": "(uA/cm2)**2/ms"}),
            "sigma": ("setting", [drive.sigma for drive in drives], {"units": "uA/cm2"}),
        },
    )


def _curve(data: xr.Dataset, preset: str) -> xr.Dataset:
    return data.isel(setting=data.preset == preset).swap_dims(setting="D")


def claims(data: xr.Dataset) -> list[Claim]:
    def mean(name: str, preset: str, *levels: float) -> list[float]:
        values = _curve(data, preset)[name].sel(D=list(levels))
        return [float(value) for value in values.mean("run", skipna=False)]

    def told(preset: str, *levels: float) -> str:
        sigmas = _curve(data, preset).sigma.sel(D=list(levels)).values
        return "; ".join(
            ("too few spikes" if np.isnan(error) else f"{error:.3f}")
            + f" at D = {d:g} (sigma {s:.2g})"
            for error, d, s in zip(mean("npe", preset, *levels), levels, sigmas, strict=True)
        )

    noiseless = int(data.spikes.isel(setting=data.D == 0).sum())
    weakest, weak, best, strong = mean("npe", "paper", 0.5, 1, 4, 100)
    low, middle, high = mean("npe", "deep", 0.001, 0.04, 1)
    (paper_rate,), (deep_rate,) = mean("rate", "paper", 0.5), mean("rate", "deep", 0.01)
    (control,) = mean("npe", "no signal", 4)
    return [
        Claim.judged(
            "8",
            "Without noise the signal cannot fire the neuron",
            paper="no spikes",
            measured=f"{noiseless} spikes in {2 * RUNS} runs",
            criterion="none in 100 s, for either preset",
            met=noiseless == 0,
        ),
        Claim.judged(
            "9",
            "Weak noise gives spikes, but no predictability ('paper')",
            paper="error near 1 up to D = 1",
            measured=f"{told('paper', 0.5, 1)}. {paper_rate:.2f} Hz at D = 0.5",
            criterion="both 0.96 to 1.02; 3.7 to 4.4 Hz",
            met=0.96 <= weakest <= 1.02 and 0.96 <= weak <= 1.02 and 3.7 <= paper_rate <= 4.4,
        ),
        Claim.judged(
            "10",
            "The error dips at moderate noise, then recovers ('paper')",
            paper="a dip; no numbers",
            measured=told("paper", 1, 4, 100),
            criterion="0.88 to 0.95 at D = 4, and at least 0.04 below both others",
            met=0.88 <= best <= 0.95 and best + 0.04 <= weak and best + 0.04 <= strong,
        ),
        Claim.judged(
            "11",
            "The error dips at moderate noise, then recovers ('deep')",
            paper="a dip; no numbers",
            measured=f"{told('deep', 0.001, 0.04, 1)}. {deep_rate:.2f} Hz at D = 0.01",
            criterion="0.83 to 0.90; 0.65 to 0.76; 0.92 to 0.99. 3.7 to 4.2 Hz",
            met=0.83 <= low <= 0.90
            and 0.65 <= middle <= 0.76
            and 0.92 <= high <= 0.99
            and 3.7 <= deep_rate <= 4.2,
        ),
        Claim.judged(
            "12",
            "Without the signal, the error is at chance",
            paper="not tested",
            measured=f"{told('no signal', 4)}; chance is {chance_level(NEIGHBOURS):.3f}",
            criterion="1.01 to 1.045",
            met=1.01 <= control <= 1.045,
        ),
    ]


def draw(data: xr.Dataset) -> Figure:
    titles = [f"Preset '{name}'" for name in PRESETS]
    figure, axes = style.panels(*titles)
    for ax, (name, preset) in zip(axes, PRESETS.items(), strict=True):
        shown = {name: style.BLUE} | ({"no signal": style.ORANGE} if name == "paper" else {})
        for condition, colour in shown.items():
            errors = _curve(data, condition).npe.drop_sel(D=0, errors="ignore")
            spread, label = errors.std("run", ddof=1), condition.replace(name, "Lorenz signal")
            ax.errorbar(errors.D, errors.mean("run"), spread, fmt="o-", color=colour, label=label)
        ax.axhline(chance_level(NEIGHBOURS), color=style.GREY, linestyle="--", label="chance")
        ax.set(xscale="log", xlabel="Noise intensity D ((µA/cm²)²/ms)", ylabel="Prediction error")
        top = ax.twiny()
        top.set(xscale="log", xlim=np.sqrt(np.multiply(ax.get_xlim(), preset.tau)))
        top.set_xlabel("Standard deviation of the noise (µA/cm²)", fontsize=9)
        top.spines["right"].set_visible(False)
        style.legend(ax, "lower left")
    return figure


EXPERIMENT = Experiment(
    name="noise-curve",
    title="Prediction error against noise (Fig. 2)",
    method=(
        f"At each noise level, {RUNS} runs continue until the neuron has fired {INTERVALS} "
        "intervals. Each interval is forecast from the 1% of moments whose last three intervals "
        "were most alike, and the error is given relative to that of forecasting the mean. The "
        "noise has variance sigma² = D tau. The claims use means over runs."
    ),
    caption="Bars are standard deviations between runs. The two panels have different scales.",
    run=run,
    claims=claims,
    draw=draw,
)
