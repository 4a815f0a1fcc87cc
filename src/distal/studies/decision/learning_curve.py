"""Fig. 4: the weights under reward, against the values that eqs. 15 and 17 predict."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from distal.studies import style
from distal.studies.checks import between, near
from distal.studies.decision.training import train
from distal.studies.experiment import Claim, Experiment, Progress

PAYS = {"A": 0.7, "B": 0.3}
RATES = {"equal": (0.01, 0.01), "faster up": (0.02, 0.01), "faster down": (0.01, 0.02)}
"""The probabilities p+ and p- of a switch."""
RUNS, TRIALS, SETTLED_FROM = 10, 1500, 501


def run(seed: int, progress: Progress) -> xr.Dataset:
    p_plus, p_minus = np.repeat(list(RATES.values()), RUNS, axis=0).T
    grid = {"rates": list(RATES), "run": range(RUNS)}
    rule = {"p_plus": p_plus, "p_minus": p_minus}
    return train(seed, grid, [list(PAYS.values())], TRIALS, progress, rule).squeeze("stimulus")


def predicted(rates: str, option: str) -> float:
    """Where gains and losses balance, for an option that keeps being chosen."""
    (up, down), pays = RATES[rates], PAYS[option]
    return up * pays / (up * pays + down * (1 - pays))


def claims(data: xr.Dataset) -> list[Claim]:
    late = data.weight.sel(trial=slice(SETTLED_FROM, None)).mean(("trial", "run"))
    w_a = {rates: float(late.sel(rates=rates, option="A")) for rates in RATES}
    settled = {rates: near(rates, w_a[rates], predicted(rates, "A"), 0.03) for rates in RATES}
    w_b, equal = float(late.sel(rates="equal", option="B")), data.sel(rates="equal")
    return [
        Claim.judged(
            "learning",
            "The weight of the better option tends to its reward probability",
            origin="paper",
            paper="w_A tends to 0.7",
            measured=f"w_A = {w_a['equal']:.3f}; {float(equal.decided.mean()):.1%} decided",
            criterion="within 0.03 of 0.70",
            checks=[settled["equal"]],
        ),
        Claim.judged(
            "eq15",
            "Unequal switching rates shift that weight as eq. 15 says",
            origin="added",
            paper="derived, not simulated: 0.824 for p+ = 2 p-; 0.538 for p- = 2 p+",
            measured=f"{w_a['faster up']:.3f}; {w_a['faster down']:.3f}",
            criterion="each within 0.03",
            checks=[settled["faster up"], settled["faster down"]],
        ),
        Claim.judged(
            "eq17",
            "The weight of the worse option tends to its reward probability",
            origin="added",
            paper="derived, not simulated: w_B tends to 0.3",
            measured=(
                f"False: w_B stalls at {w_b:.3f}, as B is chosen only "
                f"{float((~equal.chose_a).sum('trial').mean()):.0f} times in {TRIALS} trials"
            ),
            criterion="w_B from 0.44 to 0.51",
            checks=[between("w_B", w_b, 0.44, 0.51)],
            contradicts_paper=True,
        ),
    ]


def draw(data: xr.Dataset) -> Figure:
    figure, axes = style.panels(*(f"$p_+$ = {up}, $p_-$ = {down}" for up, down in RATES.values()))
    for ax, rates in zip(axes, RATES, strict=True):
        draw_weights(ax, data.weight.sel(rates=rates), rates)
    axes[0].set_ylabel("Fraction of strong synapses")
    style.legend(axes[0], "lower right")
    return figure


def draw_weights(ax: Axes, weights: xr.DataArray, rates: str) -> None:
    for option, colour in zip(PAYS, (style.BLUE, style.ORANGE), strict=True):
        weight = weights.sel(option=option)
        ax.plot(weights.trial, weight, color=colour, alpha=0.2, linewidth=0.5)
        ax.plot(weights.trial, weight.mean("run"), color=colour, label=f"$w_{option}$")
        ax.axhline(predicted(rates, option), color=colour, linestyle="--", linewidth=1)
    ax.set(xlabel="Trial", ylim=(0, 1))


EXPERIMENT = Experiment(
    name="learning-curve",
    title="Learning curve (Fig. 4)",
    method=(
        "Choosing A pays with probability 0.7, and B with 0.3. After each trial, only the 1000 "
        "synapses onto the chosen population may switch. Weights start at 0.5, and the claims use "
        f"their mean over trials {SETTLED_FROM} to {TRIALS} of {RUNS} independent runs."
    ),
    caption="Thin lines are runs and thick lines their mean. Dashes mark the paper's predictions.",
    run=run,
    claims=claims,
    draw=draw,
)
