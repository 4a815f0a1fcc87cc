"""Appendix Fig. 1: the phase plane as the background current rises."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from distal import analysis, models
from distal.studies import style
from distal.studies.checks import at_most, holds
from distal.studies.decision.common import GATES, draw_phase_plane, listed, phase_planes, restored
from distal.studies.experiment import Claim, Experiment, Progress
from distal.units import nA

EXPECTED = {
    0.300: [(0.018939, 0.018939, -14.3843, -12.0961)],
    0.322: [
        (0.044308, 0.044308, -11.8320, -6.9050),
        (0.263764, 0.015043, -14.2866, 7.4672),
        (0.604132, 0.003576, -17.8383, -14.9902),
    ],
    0.350: [(0.252796, 0.252796, -2.0427, 15.7616), (0.676175, 0.007378, -30.8205, -15.0511)],
    0.390: [
        (0.603349, 0.603349, -24.4604, -9.0326),
        (0.678065, 0.349992, -32.6362, 8.2513),
        (0.728282, 0.027956, -44.0950, -11.5230),
    ],
}
"""By I0 in nA: S_A, S_B and both eigenvalues from a separate computation, without mirror images."""
EXPECTED_BORDERS = [0.3080012, 0.3362405, 0.3739266, 0.4128562]


def run(seed: int, progress: Progress) -> xr.Dataset:
    circuit = models.decision_circuit()
    points = analysis.bifurcations(circuit, {"I0": (0.28 * nA, 0.44 * nA)}, GATES).points
    borders = points["I0"][points["s_a"] > points["s_b"] - 1e-6].to_numpy()
    planes = phase_planes(circuit, {current: {"I0": current * nA} for current in EXPECTED})
    return planes.assign(border=("change", borders))


def _misses(data: xr.Dataset, current: float) -> tuple[float, float]:
    """The largest errors in S and in the eigenvalues; infinite if a count or stability is off."""
    mirrored = {(b, a, *eigenvalues) for a, b, *eigenvalues in EXPECTED[current]}
    expected, table = (
        np.array(sorted({*EXPECTED[current], *mirrored})),
        restored(data, "point", current),
    )
    if table["stable"].tolist() != (expected[:, 3] < 0).tolist():
        return np.inf, np.inf
    errors = abs(table[[*GATES, "lower_eigenvalue", "upper_eigenvalue"]].to_numpy() - expected)
    return errors[:, :2].max(), errors[:, 2:].max()


def claims(data: xr.Dataset) -> list[Claim]:
    gates, eigenvalues = np.max([_misses(data, current) for current in EXPECTED], axis=0)
    tables, borders = [restored(data, "point", I0) for I0 in EXPECTED], data.border.values
    counts = ", ".join(f"{table['stable'].sum()} of {len(table)}" for table in tables)
    return [
        Claim.judged(
            "regimes",
            "A rising background gives rest, then memory, then competition, then joint activity",
            origin="paper",
            paper="these four regimes in this order; its currents are lost",
            measured=(
                f"stable points: {counts}; borders at {listed(borders, '.7f')} nA, the last to a "
                f"fifth regime that the paper omits; S off by {gates:.0e}, eigenvalues by "
                f"{eigenvalues:.0e}"
            ),
            criterion=(
                "against a separate computation: counts and stability exact, S and the borders to "
                "1e-6, eigenvalues to 1e-3"
            ),
            checks=[
                at_most("error of S", gates, 1e-6),
                at_most("error of eigenvalues", eigenvalues, 1e-3),
                holds(
                    "borders",
                    len(borders) == len(EXPECTED_BORDERS)
                    and abs(borders - EXPECTED_BORDERS).max() <= 1e-6,
                ),
            ],
        )
    ]


def draw(data: xr.Dataset) -> Figure:
    figure, axes = style.panels(*(f"$I_0$ = {current:.3f} nA" for current in EXPECTED))
    for ax, current in zip(axes, EXPECTED, strict=True):
        draw_phase_plane(ax, data, current, legend=ax is axes[0])
    figure.set_figheight(3.2)
    return figure


EXPERIMENT = Experiment(
    name="phase-planes",
    title="Phase planes (appendix Fig. 1)",
    method=(
        "Nullclines and fixed points of the circuit with no noise and no stimulus. We chose one "
        "background current inside each regime. The borders between regimes come from following "
        "the fixed points as that current varies."
    ),
    caption="Filled points are stable, and hollow ones are saddles.",
    run=run,
    claims=claims,
    draw=draw,
)
