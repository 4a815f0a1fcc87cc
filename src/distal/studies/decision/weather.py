"""Fig. 6: does the circuit add up the evidence of four shapes?"""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from distal.studies import style
from distal.studies.checks import Check, above, between
from distal.studies.decision import shapes
from distal.studies.decision.common import OURS, listed
from distal.studies.experiment import Claim, Experiment, Progress
from distal.tasks import TwoChoice, weather
from distal.units import nA

TRIALS = 10_000
_HOLD_AND_GO = {"protocol": "hold-and-go", "gain": 0.016 * nA}
CONDITIONS: dict[str, dict[str, Any]] = {
    "literal": {"protocol": "literal"},
    "weak input": {"protocol": "literal", "coupling": 1.4e-4},
    "simultaneous": {"protocol": "simultaneous"},
    "ideal weights": _HOLD_AND_GO | {"gain": 0.009 * nA, "weights": weather.ideal_weights()},
    "trained weights": _HOLD_AND_GO,
    "low hold": _HOLD_AND_GO | {"hold": 0.008 * nA},
    "high hold": _HOLD_AND_GO | {"hold": 0.016 * nA},
}
_PAPER = "a sigmoid of the summed evidence, certain beyond 2"


def run(seed: int, progress: Progress) -> xr.Dataset:
    trained = {"weights": shapes.trained(seed).weight.mean("run").values}
    task, results = TwoChoice(seed=seed, replicas=TRIALS), []
    for options in CONDITIONS.values():
        results.append(weather.predict(task, **trained | options))
        progress(len(results) / len(CONDITIONS))
    return xr.concat(results, "condition").assign_coords(condition=list(CONDITIONS))


class Outcome:
    """What is measured in one condition."""

    def __init__(self, data: xr.Dataset, condition: str) -> None:
        trials = data.sel(condition=condition)
        self.slope, self.positions = weather.slope(trials), weather.position_weights(trials)
        self.reward = float(trials.rewarded.mean())
        self.first = float((trials.chose_a == (trials.evidence.sel(position=1) > 0)).mean())
        right = (trials.chose_a == (trials.total > 0)).where(abs(trials.total) >= 2)
        certain = np.isinf(trials.evidence).any("position")
        self.text = (
            f"slope {self.slope:.2f}; positions {listed(self.positions)}; "
            f"beyond 2, {float(right[~certain].mean()):.0%} right with no certain shape and "
            f"{float(right[certain].mean()):.0%} with one; reward {self.reward:.3f}; "
            f"{float(trials.decided.mean()):.1%} decided"
        )

    def within(self, slope: tuple[float, float], positions: tuple[float, float]) -> list[Check]:
        each = (between(f"position {k}", w, *positions) for k, w in enumerate(self.positions, 1))
        return [between("slope", self.slope, *slope), *each]

    def outweighs(self, heavy: int, light: int, factor: float) -> Check:
        """That the weight of one position is over `factor` times that of another."""
        lead = self.positions[heavy] - factor * abs(self.positions[light])
        return above(f"lead of the {'last' if heavy else 'first'} position", lead, 0)


def claims(data: xr.Dataset) -> list[Claim]:
    return [*_as_in_the_paper(data), *_hold_and_go(data)]


def _as_in_the_paper(data: xr.Dataset) -> list[Claim]:
    literal, weak, together = (Outcome(data, name) for name in list(CONDITIONS)[:3])
    return [
        Claim.judged(
            "weather-literal",
            "Shown one after another, the four shapes are summed",
            origin="paper",
            paper=_PAPER,
            measured=f"False: {literal.first:.1%} follow the first shape; {literal.text}",
            criterion="slope from 0.32 to 0.48; over 98% follow the first shape",
            checks=[
                between("slope", literal.slope, 0.32, 0.48),
                above("follow the first", literal.first, 0.98),
            ],
            contradicts_paper=True,
        ),
        Claim.judged(
            "weather-weak-input",
            "They are summed with the weaker input that suits this figure best",
            origin="added",
            paper=f"{_PAPER}; this second setting is ours",
            measured=f"Approximate, as early shapes count more: {weak.text}",
            criterion="slope from 0.55 to 0.85; the first weight over 3 times the last",
            checks=[between("slope", weak.slope, 0.55, 0.85), weak.outweighs(0, -1, 3)],
            contradicts_paper=True,
        ),
        Claim.judged(
            "weather-simultaneous",
            "Shown together, as eq. 30 assumes, the shapes' weights add",
            origin="added",
            paper="derived, not simulated: the weight differences add",
            measured=together.text,
            criterion="slope over 1.3; reward over 0.80",
            checks=[above("slope", together.slope, 1.3), above("reward", together.reward, 0.8)],
        ),
    ]


def _hold_and_go(data: xr.Dataset) -> list[Claim]:
    ideal, trained, low, high = (Outcome(data, name) for name in list(CONDITIONS)[3:])
    return [
        Claim.judged(
            "hold-and-go-ideal",
            "Held just below its pitchfork, the circuit sums shapes shown in turn",
            origin="added",
            paper=OURS,
            measured=ideal.text,
            criterion="slope from 0.82 to 1.15; each position from 0.7 to 1.3",
            checks=ideal.within((0.82, 1.15), (0.7, 1.3)),
        ),
        Claim.judged(
            "hold-and-go-trained",
            "It does so with the weights that it learned, too",
            origin="added",
            paper=OURS,
            measured=trained.text,
            criterion="slope from 0.72 to 1.10; each position from 0.55 to 1.25",
            checks=trained.within((0.72, 1.10), (0.55, 1.25)),
        ),
        Claim.judged(
            "recency-primacy",
            "A lower holding current favours late shapes, and a higher one early shapes",
            origin="added",
            paper=OURS,
            measured=f"0.008 nA: {listed(low.positions)}; 0.016 nA: {listed(high.positions)}",
            criterion="last over twice the first; first over twice the last",
            checks=[low.outweighs(-1, 0, 2), high.outweighs(0, -1, 2)],
        ),
    ]


def draw(data: xr.Dataset) -> Figure:
    titles = ("As in the paper", "Hold-and-go (ours)", "Weight of each position", "")
    figure, axes = style.panels(*titles, columns=2)
    colours = (style.BLUE, style.ORANGE, style.GREEN, style.PINK)
    for column, names in enumerate((list(CONDITIONS)[:3], list(CONDITIONS)[3:])):
        curves, positions = axes[column], axes[column + 2]
        for name, colour in zip(names, colours, strict=False):
            _draw_curve(curves, data.sel(condition=name), name, colour)
            weights = weather.position_weights(data.sel(condition=name))
            positions.plot(data.position, weights, "o-", color=colour, label=name)
        curves.set(xlabel="Summed evidence for A", ylabel="Probability of choosing A")
        positions.axhline(1, color=style.GREY, linestyle=":", linewidth=1)
        positions.set(xlabel="Position of the shape", ylabel="Weight", xticks=data.position)
        style.legend(curves, "upper left")
    # The first shape all but fixes the literal choice, which a linear axis could not show.
    axes[2].set_yscale("symlog", linthresh=2)
    axes[2].set_yticks([0, 1, 2, 10], ["0", "1", "2", "10"])
    return figure


def _draw_curve(ax: Axes, trials: xr.Dataset, name: str, colour: str) -> None:
    finite = trials.isel(trial=np.isfinite(trials.evidence).all("position"))
    bins = finite[["total", "chose_a"]].groupby_bins("total", np.arange(-3.9, 4, 0.6)).mean()
    slope, fine = weather.slope(trials), np.linspace(-3.6, 3.6, 200)
    ax.plot(bins.total, bins.chose_a, "o", color=colour, markersize=3.5)
    ax.plot(fine, weather.chance_a_pays(slope * fine), color=colour, label=f"{name}, {slope:.2f}")


EXPERIMENT = Experiment(
    name="weather",
    title="Weather prediction (Fig. 6)",
    method=(
        f"Each condition has {TRIALS:,} trials of four random shapes, 200 ms each from 0.4 s, with "
        "the weights of Fig. 5 frozen. Literal: each shape's currents replace the last one's. "
        "Weak input: the same with J_ext = 1.4e-4. Simultaneous: the mean of the four currents "
        "throughout. Hold-and-go is ours: the shapes tilt a holding current of 0.012 nA, and a "
        "larger common current then forces the choice. Slopes and position weights are base-10 "
        "logistic coefficients, on trials with no certain shape; 1 means that choices match the "
        "odds."
    ),
    caption=(
        "Every condition gives a sigmoid, whose slope is in the legend, so the paper's figure "
        "cannot show that evidence is summed. Equal weights for the four positions do. In the "
        "literal form, only a weak prior keeps the first weight finite, and the others rest on "
        "a handful of trials."
    ),
    run=run,
    claims=claims,
    draw=draw,
)
