"""Fig. 3: the probability of a choice against the difference in input weights."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from scipy.special import expit

from distal.analysis import logistic_weights
from distal.studies import style
from distal.studies.checks import above, between
from distal.studies.experiment import Claim, Experiment, Progress
from distal.tasks import TwoChoice

DIFFERENCES = np.linspace(-0.15, 0.15, 13)
TRIALS = 200


def run(seed: int, progress: Progress) -> xr.Dataset:
    differences = np.repeat(DIFFERENCES, TRIALS)
    task = TwoChoice(seed=seed, replicas=len(differences))
    chose_a, decided, _ = task.single_stimulus(0.5 + np.outer(differences, [0.5, -0.5]))
    choices = {"chose_a": chose_a, "decided": decided}
    return xr.Dataset(
        {k: (("dw", "trial"), v.reshape(-1, TRIALS)) for k, v in choices.items()},
        coords={"dw": DIFFERENCES},
    )


def slope(data: xr.Dataset) -> float:
    """The maximum-likelihood k of P(A) = 1 / (1 + exp(-k dw))."""
    differences = np.repeat(data.dw.values, data.sizes["trial"])
    return float(logistic_weights(differences, data.chose_a.values.ravel())[0])


def claims(data: xr.Dataset) -> list[Claim]:
    k, decided = slope(data), float(data.decided.mean())
    return [
        Claim.judged(
            "sigmoid",
            "The choice follows a sigmoid of the weight difference",
            origin="paper",
            paper="logistic; its slope k is lost",
            measured=f"k = {k:.1f}; {decided:.1%} of {data.decided.size} trials decided",
            criterion="k from 29 to 44; over 98% decided",
            checks=[between("k", k, 29, 44), above("decided", decided, 0.98)],
        )
    ]


def draw(data: xr.Dataset) -> Figure:
    from scipy.stats import binomtest

    figure, (curve, undecided) = style.panels("Choice", "Trials with no clear winner")
    chosen, count, k = data.chose_a.sum("trial").values, data.sizes["trial"], slope(data)
    intervals = np.array([binomtest(int(n), count).proportion_ci() for n in chosen])
    fine = np.linspace(DIFFERENCES[0], DIFFERENCES[-1], 200)
    curve.plot(fine, expit(k * fine), color=style.GREY, label=f"logistic fit, k = {k:.1f}")
    errors = abs(intervals.T - chosen / count)
    curve.errorbar(data.dw, chosen / count, errors, fmt="o", color=style.BLUE, label="circuit")
    curve.set(xlabel="$w_A - w_B$", ylabel="Probability of choosing A")
    style.legend(curve, "upper left")
    undecided.bar(data.dw, 100 * (1 - data.decided.mean("trial")), width=0.018, color=style.BLUE)
    undecided.set(xlabel="$w_A - w_B$", ylabel="Undecided (%)", ylim=(0, None))
    return figure


EXPERIMENT = Experiment(
    name="choice-curve",
    title="Choice curve (Fig. 3)",
    method=(
        f"Each of {len(DIFFERENCES)} weight differences gets {TRIALS} trials of 2 s, with the "
        "stimulus on from 0.5 to 1 s. The choice is the population with the higher mean rate over "
        "the last 100 ms, and a trial is decided if the rates differ by more than 8 Hz."
    ),
    caption="Bars on the points are 95% binomial intervals.",
    run=run,
    claims=claims,
    draw=draw,
)
