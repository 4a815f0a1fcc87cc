"""The claims and the figure of the noise curve."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from distal.studies import style
from distal.studies.checks import above, at_least, at_most, between
from distal.studies.encoding.neuron import PRESETS, noise_label
from distal.studies.encoding.scoring import SURROGATES, margins, mean, told
from distal.studies.experiment import Claim

BEST = {"paper": 4, "deep": 0.04}
"""Noise levels in each preset's dip. Its lowest point moves from seed to seed."""


def _curve(data: xr.Dataset, preset: str, signal: str = "lorenz") -> xr.Dataset:
    chosen = (data.preset == preset) & (data.signal == signal)
    return data.isel(setting=chosen).swap_dims(setting="D")


def _errors(curve: xr.Dataset, *levels: float) -> tuple[list[float], str]:
    """The mean errors at these noise levels, and the same in words."""
    runs = [curve.npe.sel(D=level) for level in levels]
    words = (f"{told(mean(own))} at {noise_label(own.D, own.sigma)}" for own in runs)
    return [mean(own) for own in runs], "; ".join(words)


def claims(data: xr.Dataset) -> list[Claim]:
    noiseless = data.spikes.isel(setting=data.D == 0)
    silence = Claim.judged(
        "8",
        "Without noise the signal cannot fire the neuron",
        origin="paper",
        paper="no spikes",
        measured=f"{int(noiseless.sum())} spikes in {noiseless.size} runs",
        criterion="none in 100 s, for either preset",
        checks=[at_most("spikes", noiseless, 0)],
    )
    return [
        silence,
        *_paper_dip(_curve(data, "paper")),
        _deep_dip(_curve(data, "deep")),
        _no_signal(_curve(data, "paper", "none")),
        _below_surrogates("13", data, "deep", 0.15),
        _below_surrogates("14", data, "paper", 0),
        _below_random_signal(data),
    ]


def _paper_dip(curve: xr.Dataset) -> list[Claim]:
    (weakest, weak), start = _errors(curve, 0.5, 1)
    (_, best, strong), dip = _errors(curve, 1, 4, 100)
    rate = mean(curve.rate.sel(D=0.5))
    return [
        Claim.judged(
            "9",
            "Weak noise gives spikes, but no predictability ('paper')",
            origin="paper",
            paper="error near 1 up to D = 1",
            measured=f"{start}. {rate:.2f} Hz at D = 0.5",
            criterion="both 0.96 to 1.02; 3.7 to 4.4 Hz",
            checks=[
                between("D = 0.5", weakest, 0.96, 1.02),
                between("D = 1", weak, 0.96, 1.02),
                between("rate", rate, 3.7, 4.4),
            ],
        ),
        Claim.judged(
            "10",
            "The error dips at moderate noise, then recovers ('paper')",
            origin="paper",
            paper="a dip; no numbers",
            measured=dip,
            criterion="0.88 to 0.95 at D = 4, and at least 0.04 below both others",
            checks=[
                between("D = 4", best, 0.88, 0.95),
                at_least("below D = 1", weak - best, 0.04),
                at_least("below D = 100", strong - best, 0.04),
            ],
        ),
    ]


def _deep_dip(curve: xr.Dataset) -> Claim:
    (low, middle, high), dip = _errors(curve, 0.001, 0.04, 1)
    rate = mean(curve.rate.sel(D=0.01))
    return Claim.judged(
        "11",
        "The error dips at moderate noise, then recovers ('deep')",
        origin="added",
        paper="a dip, but at stronger noise; this second setting is ours",
        measured=f"{dip}. {rate:.2f} Hz at D = 0.01",
        criterion="0.83 to 0.90; 0.65 to 0.76; 0.92 to 0.99. 3.7 to 4.2 Hz",
        checks=[
            between("D = 0.001", low, 0.83, 0.90),
            between("D = 0.04", middle, 0.65, 0.76),
            between("D = 1", high, 0.92, 0.99),
            between("rate", rate, 3.7, 4.2),
        ],
    )


def _no_signal(curve: xr.Dataset) -> Claim:
    (error,), words = _errors(curve, 4)
    runs = curve.sel(D=4)
    return Claim.judged(
        "12",
        "Without the signal, the error is at chance ('paper')",
        origin="added",
        paper="not tested",
        measured=f"{words} and {mean(runs.rate):.1f} Hz; chance is {told(mean(runs.chance))}",
        criterion="1.01 to 1.045",
        checks=[between("error", error, 1.01, 1.045)],
    )


def _below_surrogates(id: str, data: xr.Dataset, preset: str, least: float) -> Claim:
    curve = _curve(data, preset)
    runs = curve.sel(D=BEST[preset])
    margin = float(margins(runs).min(skipna=False))
    return Claim.judged(
        id,
        f"Linear correlations do not explain the dip ('{preset}')",
        origin="added",
        paper="not tested",
        measured=f"{_errors(curve, BEST[preset])[1]}; shuffled {told(mean(runs.shuffled))}, IAAFT "
        f"{told(mean(runs.iaaft))}; smallest margin {told(margin)}",
        criterion=f"each run {f'{least} ' if least else ''}below all {SURROGATES} IAAFT surrogates",
        checks=[above("margin", margins(runs), least)],
    )


def _below_random_signal(data: xr.Dataset) -> Claim:
    gaps, words = {}, []
    for preset, level in BEST.items():
        chaos, random = (_curve(data, preset, s).sel(D=level) for s in ("lorenz", "random"))
        gaps[preset] = mean(random.npe) - mean(chaos.npe)
        words.append(
            f"'{preset}': {told(mean(chaos.npe))} against {told(mean(random.npe))}, which beats "
            f"its own surrogates in {int((margins(random) > 0).sum())} of {random.npe.size} runs"
        )
    return Claim.judged(
        "control",
        "The Lorenz signal is more predictable than a random one with its spectrum",
        origin="added",
        paper="not tested",
        measured="; ".join(words),
        criterion="the Lorenz signal is lower by 0.04 ('paper') and 0.15 ('deep'), at the noise "
        "levels of claims 13 and 14",
        checks=[at_least("paper", gaps["paper"], 0.04), at_least("deep", gaps["deep"], 0.15)],
    )


def draw(data: xr.Dataset) -> Figure:
    figure, axes = style.panels(*(f"Preset '{name}'" for name in PRESETS))
    noisy = data.isel(setting=data.D > 0)
    for ax, (name, preset) in zip(axes, PRESETS.items(), strict=True):
        lorenz = _curve(noisy, name)
        _line(ax, lorenz.npe, "o-", style.BLUE, "Lorenz signal")
        _line(ax, lorenz.iaaft.mean("surrogate"), ".:", style.SKY, "its IAAFT surrogates")
        _line(ax, lorenz.shuffled.mean("surrogate"), ".:", style.PINK, "its shuffles")
        _line(ax, _curve(noisy, name, "random").npe, "s-", style.GREEN, "random signal")
        _line(ax, _curve(noisy, name, "none").npe, "^-", style.ORANGE, "no signal")
        ax.axhline(float(lorenz.chance.mean()), color=style.GREY, linestyle="--", label="chance")
        ax.set(xscale="log", xlabel="Noise intensity D ((µA/cm²)²/ms)", ylabel="Prediction error")
        top = ax.twiny()
        top.set(xscale="log", xlim=np.sqrt(np.multiply(ax.get_xlim(), preset.tau)))
        top.set_xlabel("Standard deviation of the noise, sigma (µA/cm²)", fontsize=9)
        top.spines["right"].set_visible(False)
    figure.set_figheight(4.8)
    handles, labels = axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=6, frameon=False, fontsize=9)
    return figure


def _line(ax: Axes, errors: xr.DataArray, marks: str, colour: str, label: str) -> None:
    middle, spread = errors.mean("run", skipna=False), errors.std("run", ddof=1, skipna=False)
    ax.errorbar(errors.D, middle, spread, fmt=marks, color=colour, label=label, markersize=4)
