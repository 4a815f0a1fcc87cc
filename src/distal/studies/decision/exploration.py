"""The repair of eq. 17: a weight can only learn while its option keeps being tried."""

import xarray as xr
from matplotlib.figure import Figure

from distal.studies import style
from distal.studies.checks import near
from distal.studies.decision.common import OURS
from distal.studies.decision.learning_curve import PAYS, RUNS, draw_weights
from distal.studies.decision.training import train
from distal.studies.experiment import Claim, Experiment, Progress

TRIALS, SETTLED_FROM, EXPLORE = 6000, 3001, 0.2


def run(seed: int, progress: Progress) -> xr.Dataset:
    pays, grid = [list(PAYS.values())], {"run": range(RUNS)}
    return train(seed, grid, pays, TRIALS, progress, explore=EXPLORE).squeeze("stimulus")


def claims(data: xr.Dataset) -> list[Claim]:
    w_a, w_b = data.weight.sel(trial=slice(SETTLED_FROM, None)).mean(("trial", "run")).values
    return [
        Claim.judged(
            "exploration",
            "With some choices made at random, both weights reach their reward probabilities",
            origin="added",
            paper=OURS,
            measured=f"w_A = {w_a:.3f}; w_B = {w_b:.3f}",
            criterion="within 0.03 of 0.70 and 0.30",
            checks=[near("w_A", w_a, PAYS["A"], 0.03), near("w_B", w_b, PAYS["B"], 0.03)],
        )
    ]


def draw(data: xr.Dataset) -> Figure:
    figure, (ax,) = style.panels(f"{EXPLORE:.0%} of choices at random")
    figure.set_figwidth(9)
    draw_weights(ax, data.weight, "equal")
    ax.set_ylabel("Fraction of strong synapses")
    style.legend(ax, "lower right")
    return figure


EXPERIMENT = Experiment(
    name="exploration",
    title="Learning with exploration (ours)",
    method=(
        f"The protocol of Fig. 4 with equal rates, except that {EXPLORE:.0%} of choices are made "
        f"by a coin flip. The claim uses trials {SETTLED_FROM} to {TRIALS} of {RUNS} runs."
    ),
    caption="Thin lines are runs and thick lines their mean. Dashes mark the reward probabilities.",
    run=run,
    claims=claims,
    draw=draw,
)
