"""Appendix Fig. 2: fixed points against the input rate, for four recurrent couplings."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from distal import analysis, models, plot
from distal.studies import style
from distal.studies.checks import above, holds
from distal.studies.decision import memory
from distal.studies.decision.common import GATES, listed, restored, stored
from distal.studies.experiment import Claim, Experiment, Progress
from distal.tasks import TwoChoice
from distal.tasks.two_choice import COUPLING
from distal.units import Hz, nA

RATES = (-120, 230)
EXPECTED = {
    0.7: {"fold": [65.681, 136.949], "branch": [67.245, 132.458]},
    0.85: {"fold": [22.087, 154.159], "branch": [43.645, 120.920]},
    1.0: {"fold": [-26.921, 174.723], "branch": [27.385, 99.859]},
    1.2: {"fold": [-99.074, 23.654, 30.817, 205.424], "branch": [11.142, 63.603]},
}
"""By coupling c: input rates in Hz from a separate computation, without mirror images."""
STRONG, TRIALS = 1.2, 200
_CRITERION = "every fold and branch point within 0.01 Hz of a separate computation"


def run(seed: int, progress: Progress) -> xr.Dataset:
    circuit = models.decision_circuit()
    driven = circuit.replace(
        equations=circuit.equations.replace("I0", "I0 + J_ext*mu0"),
        parameters={"J_ext": COUPLING * nA / Hz, "mu0": 0 * Hz},
    )
    over = {"mu0": (RATES[0] * Hz, RATES[1] * Hz)}
    results = {c: analysis.bifurcations(driven, over, GATES, at={"c": c}) for c in EXPECTED}
    task = TwoChoice(models.decision_circuit(c=STRONG), seed=seed, replicas=TRIALS)
    choices = task.trial(memory.PERIODS)
    return xr.merge(
        [
            stored("step", {c: result.branches for c, result in results.items()}),
            stored("point", {c: result.points for c, result in results.items()}),
        ]
    ).assign(decided=("trial", choices.decided), winner=("trial", choices.rates.m_as(Hz).max(1)))


def _matches(data: xr.Dataset, c: float) -> bool:
    points = restored(data, "point", c).query("s_a > s_b - 1e-6")
    found = {kind: rows["mu0"].to_numpy() for kind, rows in points.groupby("kind")}
    return found.keys() == EXPECTED[c].keys() and all(
        len(found[kind]) == len(rates) and abs(found[kind] - rates).max() <= 0.01
        for kind, rates in EXPECTED[c].items()
    )


def _choosing(data: xr.Dataset, c: float) -> tuple[float, float]:
    """The input rates between which a state with one winner is stable."""
    rates = restored(data, "step", c).query("stable and abs(s_a - s_b) > 0.01")["mu0"]
    return rates.min(), rates.max()


def _described(data: xr.Dataset, c: float) -> str:
    points = restored(data, "point", c).query("s_a > s_b - 1e-6")
    folds, forks = (points["mu0"][points["kind"] == kind] for kind in ("fold", "branch"))
    return f"folds at {listed(folds, '.3f')} Hz, pitchforks at {listed(forks, '.3f')} Hz"


def claims(data: xr.Dataset) -> list[Claim]:
    (weak_from, weak_to), decided = _choosing(data, 0.7), float(data.decided.mean())
    return [
        Claim.judged(
            "coupling",
            "At c = 0.85 the circuit decides and forgets; at c = 1 it remembers",
            origin="paper",
            paper="a winner with no input only at c = 1",
            measured=f"c = 0.85: {_described(data, 0.85)}; c = 1: {_described(data, 1.0)}",
            criterion=f"{_CRITERION}; a stable winner at 0 Hz only at c = 1",
            checks=[
                holds("points", _matches(data, 0.85) and _matches(data, 1.0)),
                holds("memory", _choosing(data, 1.0)[0] < 0 < _choosing(data, 0.85)[0]),
            ],
        ),
        Claim.judged(
            "weak-coupling",
            "At c = 0.7 the circuit cannot decide",
            origin="paper",
            paper="only symmetric states",
            measured=(
                f"True only for weak input: a winner is stable from {weak_from:.0f} to "
                f"{weak_to:.0f} Hz; {_described(data, 0.7)}"
            ),
            criterion=f"{_CRITERION}; a stable winner exists",
            checks=[holds("points", _matches(data, 0.7)), holds("winner", weak_from < weak_to)],
            contradicts_paper=True,
        ),
        Claim.judged(
            "strong-coupling",
            "At c = 1.2 the circuit cannot decide",
            origin="paper",
            paper="its asymmetric states are unstable",
            measured=(
                f"False: {decided:.1%} of {data.sizes['trial']} trials decide and remember, at "
                f"{np.median(data.winner):.0f} Hz; {_described(data, STRONG)}"
            ),
            criterion=f"over 98% decided; {_CRITERION}",
            checks=[above("decided", decided, 0.98), holds("points", _matches(data, STRONG))],
            contradicts_paper=True,
        ),
    ]


def draw(data: xr.Dataset) -> Figure:
    figure, axes = style.panels(*(f"c = {c:g}" for c in EXPECTED), columns=2)
    for ax, c in zip(axes, EXPECTED, strict=True):
        branches, points = (
            restored(data, name, c, GATES | {"mu0": RATES}) for name in ("step", "point")
        )
        plot.bifurcations(analysis.Bifurcations(branches, points, loose_ends=pd.DataFrame()), ax)
        ax.axvline(0, color=style.GREY, linewidth=0.5)
        ax.set(xlabel=r"Input rate $\mu_0$ (Hz)", ylabel="$S_A$", ylim=(-0.02, 0.9))
    return figure


EXPERIMENT = Experiment(
    name="bifurcations",
    title="Bifurcation diagrams (appendix Fig. 2)",
    method=(
        "Both populations get 5.2e-4 nA for each Hz of input, and c, the appendix's w, scales "
        "both recurrent couplings. Negative rates stand for a lower background, to show whole "
        f"branches. At c = {STRONG} we also run {TRIALS} trials of the protocol of Fig. 2."
    ),
    caption="The circuit remembers where an upper stable branch reaches the line at 0 Hz.",
    run=run,
    claims=claims,
    draw=draw,
)
