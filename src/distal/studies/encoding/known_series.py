"""The measure itself, on series whose prediction error is known."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from distal.analysis import chance_level, prediction_error
from distal.studies import style
from distal.studies.checks import between, near
from distal.studies.experiment import Claim, Experiment, Progress

DIGITS = (3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3, 2, 3, 8, 4)
DIGITS_ERROR = 1.2019839383170796
NEIGHBOURS, ONE_PERCENT = (1, 2, 5, 10, 19, 50, 100), 19
RUNS, INTERVALS = 4, 2000


def run(seed: int, progress: Progress) -> xr.Dataset:
    runs = np.random.default_rng(seed).exponential(size=(RUNS, INTERVALS))
    errors = [[prediction_error(own, neighbours=count) for own in runs] for count in NEIGHBOURS]
    return xr.Dataset(
        {
            "npe": (("neighbours", "run"), errors),
            "digits_npe": prediction_error(DIGITS, dimension=2, neighbours=3, theiler=2),
        },
        coords={"neighbours": list(NEIGHBOURS)},
    )


def claims(data: xr.Dataset) -> list[Claim]:
    independent, digits = float(data.npe.sel(neighbours=ONE_PERCENT).mean()), float(data.digits_npe)
    return [
        Claim.judged(
            "15",
            "Independent intervals score at chance, which is above 1",
            origin="added",
            paper="not tested",
            measured=f"{independent:.3f}; chance is {chance_level(ONE_PERCENT):.3f}",
            criterion="1.01 to 1.04",
            checks=[between("error", independent, 1.01, 1.04)],
        ),
        Claim.judged(
            "16",
            "Ties and the Theiler window are handled as defined",
            origin="added",
            paper="not given",
            measured=f"{digits:.13f} on the first 20 digits of pi",
            criterion=f"within 1e-12 of {DIGITS_ERROR:.13f}",
            checks=[near("error", digits, DIGITS_ERROR, 1e-12)],
        ),
    ]


def draw(data: xr.Dataset) -> Figure:
    figure, (ax,) = style.panels(f"{INTERVALS} independent intervals")
    counts = range(1, max(NEIGHBOURS) + 1)
    ax.plot(counts, list(map(chance_level, counts)), "--", color=style.GREY, label="√(1 + 1/k)")
    errors, spread = data.npe.mean("run"), data.npe.std("run", ddof=1)
    ax.errorbar(data.neighbours, errors, spread, fmt="o", color=style.BLUE, label="measured")
    ax.set(xscale="log", xlabel="Neighbours, k", ylabel="Prediction error")
    style.legend(ax)
    return figure


EXPERIMENT = Experiment(
    name="known-series",
    title="The measure on known series",
    method=(
        f"{RUNS} series of independent exponential intervals give the level of chance. The digits "
        "of pi, with dimension 2, 3 neighbours and a Theiler window of 2, have many ties."
    ),
    caption="A mean of few neighbours is noisy, so 'below 1' is not the test of predictability.",
    run=run,
    claims=claims,
    draw=draw,
)
