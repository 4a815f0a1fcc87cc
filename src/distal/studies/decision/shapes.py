"""Fig. 5: the currents that the ten shapes drive once each has been learned alone."""

from functools import lru_cache

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from distal.studies import style
from distal.studies.checks import above, between, near, rising
from distal.studies.decision.common import listed
from distal.studies.decision.training import train
from distal.studies.experiment import Claim, Experiment, Progress
from distal.tasks import input_currents, weather
from distal.units import Floats

RUNS, TRIALS, SETTLED_FROM = 5, 1000, 501


@lru_cache(maxsize=1)
def trained(seed: int) -> xr.Dataset:
    """Means over the late trials. The last seed's are kept, as Fig. 6 tests the same weights."""
    pays = np.repeat(weather.ideal_weights(), RUNS, axis=0)[:, None]
    grid = {"evidence": weather.EVIDENCE.tolist(), "run": range(RUNS)}
    history = train(seed, grid, pays, TRIALS, None).squeeze("stimulus")
    return history.drop_vars("shown").sel(trial=slice(SETTLED_FROM, None)).mean("trial")


def run(seed: int, progress: Progress) -> xr.Dataset:
    return trained(seed).copy(deep=True)


def _folded(weights: Floats) -> Floats:
    """From (shape, [A, B]) to (side, weakest shape to strongest, [favoured, other])."""
    return np.stack([weights[5:], weights[4::-1, ::-1]])


def claims(data: xr.Dataset) -> list[Claim]:
    favoured, other = np.moveaxis(_folded(data.weight.mean("run").values), -1, 0)
    pays, lead = weather.ideal_weights()[5:, 0], (favoured - other).mean(axis=0)
    chose_a = data.chose_a.mean("run").values
    weakest = (chose_a[5] + 1 - chose_a[4]) / 2
    return [
        Claim.judged(
            "currents",
            "The trained currents are graded by shape",
            origin="paper",
            paper="graded by shape",
            measured=(
                f"favoured side {listed(input_currents(favoured.mean(axis=0)).magnitude, '.4f')} "
                f"nA; its w is within {abs(favoured - pays).max():.3f} of the reward probability; "
                f"other w {other.min():.2f} to {other.max():.2f}; differences {listed(lead)}"
            ),
            criterion="favoured w within 0.04; other w from 0.43 to 0.52; differences rise",
            checks=[
                *(
                    near(f"favoured w for {q:.2f}", w, q, 0.04)
                    for w, q in zip(favoured.T, pays, strict=True)
                ),
                *(
                    between(f"other w for {q:.2f}", w, 0.43, 0.52)
                    for w, q in zip(other.T, pays, strict=True)
                ),
                *rising("difference", lead),
            ],
        ),
        Claim.judged(
            "eq24",
            "The weight difference encodes the log-likelihood ratio, so choices match the odds",
            origin="added",
            paper=(
                "derived, not simulated: by eq. 24, the weakest shapes' better option is chosen "
                f"{pays[0]:.0%} of the time"
            ),
            measured=f"False: it is chosen {weakest:.1%} of the time. The circuit maximises",
            criterion="over 90%",
            checks=[above("better option chosen", weakest, 0.9)],
            contradicts_paper=True,
        ),
    ]


def draw(data: xr.Dataset) -> Figure:
    figure, (currents, choices) = style.panels("Input after training", "Choices late in training")
    places, pays = np.arange(data.sizes["evidence"]), weather.ideal_weights()
    for side, (option, colour) in enumerate((("A", style.BLUE), ("B", style.ORANGE))):
        runs, at = input_currents(data.weight.sel(option=option).values), places + 0.4 * side - 0.2
        currents.bar(at, runs.magnitude.mean(axis=1), 0.4, color=colour, label=f"onto {option}")
        marks = currents.plot(at, input_currents(pays[:, side]).magnitude, "_", color="black")
    marks[0].set_label("if w were the reward probability")
    currents.set(ylabel="Current (nA)", ylim=(0, 0.11))
    choices.plot(places, data.chose_a.mean("run"), "o-", color=style.BLUE, label="circuit")
    choices.plot(places, pays[:, 0], "--", color=style.GREY, label="eq. 24")
    choices.set_ylabel("Probability of choosing A")
    for ax, where in ((currents, "upper center"), (choices, "upper left")):
        ax.set_xticks(places, [f"{value:g}".replace("inf", "∞") for value in data.evidence.values])
        ax.set_xlabel("Shape's weight of evidence for A")
        style.legend(ax, where)
    return figure


EXPERIMENT = Experiment(
    name="shapes",
    title="The ten shapes' currents (Fig. 5)",
    method=(
        f"Each shape is shown alone for {TRIALS} trials, and A pays with the odds that the shape "
        f"gives, in base 10. Values are means over trials {SETTLED_FROM} to {TRIALS} of {RUNS} "
        "runs. As in Fig. 4, the option that is not favoured is soon dropped and stops learning."
    ),
    caption="Black marks show the currents that eqs. 16 and 17 predict.",
    run=run,
    claims=claims,
    draw=draw,
)
