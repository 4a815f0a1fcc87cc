"""Appendix Fig. 3: the basin of the favoured choice grows with the weight difference."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from distal import analysis, models, plot
from distal.studies import style
from distal.studies.checks import holds, near
from distal.studies.decision.common import (
    GATES,
    draw_phase_plane,
    listed,
    phase_planes,
    restored,
    stored,
)
from distal.studies.experiment import Claim, Experiment, Progress
from distal.tasks import input_currents

EXPECTED_SHARES = {0.0: 0.5, 0.25: 0.718, 0.5: 0.809, 1.0: 1.0}
"""By w_B - w_A, from a separate computation."""
EXPECTED_FOLD = 0.773668


def run(seed: int, progress: Progress) -> xr.Dataset:
    circuit, middle = models.decision_circuit(), input_currents(0.5)
    tilted = circuit.equations.replace("stimulus_a", "middle - reach*dw")
    circuit = circuit.replace(
        equations=tilted.replace("stimulus_b", "middle + reach*dw"),
        parameters={"middle": middle, "reach": input_currents(1) - middle, "dw": 0},
    )
    cases = {dw: {"dw": dw} for dw in EXPECTED_SHARES}
    found = {dw: analysis.basins(circuit, GATES, at=at) for dw, at in cases.items()}
    fields = {
        dw: analysis.vector_field(circuit, GATES, at=cases[dw], resolution=14) for dw in cases
    }
    ends = {dw: result.attractors.drop(columns="eigenvalues") for dw, result in found.items()}
    points = analysis.bifurcations(circuit, {"dw": (0, 1)}, GATES).points
    parts = [phase_planes(circuit, cases), stored("arrow", fields), stored("end", ends)]
    parts.append(stored("cell", {dw: result.grid for dw, result in found.items()}))
    return xr.merge(parts).assign(fold=("change", points["dw"][points["kind"] == "fold"]))


def claims(data: xr.Dataset) -> list[Claim]:
    shares = [restored(data, "end", dw).query("s_b > s_a")["share"].sum() for dw in EXPECTED_SHARES]
    expected, folds = list(EXPECTED_SHARES.values()), data.fold.values
    return [
        Claim.judged(
            "basins",
            "The favoured choice's basin grows, and then takes all",
            origin="paper",
            paper="two attractors, then one beyond some difference",
            measured=(
                f"shares {listed(shares, '.3f')} at differences of "
                f"{listed(list(EXPECTED_SHARES), 'g')}; the rival ends at {listed(folds, '.6f')}"
            ),
            criterion=f"within 0.01 of {listed(expected, 'g')}; within 1e-5 of {EXPECTED_FOLD}",
            checks=[
                near("error of shares", np.subtract(shares, expected), 0, 0.01),
                holds("one fold", len(folds) == 1),
                near("fold", folds, EXPECTED_FOLD, 1e-5),
            ],
        )
    ]


def draw(data: xr.Dataset) -> Figure:
    figure, axes = style.panels(*(f"$w_B - w_A$ = {dw:g}" for dw in EXPECTED_SHARES))
    for ax, dw in zip(axes, EXPECTED_SHARES, strict=True):
        plot.basins(analysis.Basins(restored(data, "end", dw), restored(data, "cell", dw)), ax)
        plot.vector_field(restored(data, "arrow", dw), ax)
        draw_phase_plane(ax, data, dw, legend=False)
    figure.set_figheight(3.2)
    return figure


EXPERIMENT = Experiment(
    name="basins",
    title="Basins of attraction (appendix Fig. 3)",
    method=(
        "With the stimulus on, no noise and a mean weight of 0.5, each cell of a 100 by 100 grid "
        "is followed to its attractor."
    ),
    caption="Starts in the blue region end with B active. Lines are the nullclines.",
    run=run,
    claims=claims,
    draw=draw,
)
