import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.integrate import simpson

import distal as dl
from distal.analysis import DriftDiffusion
from distal.units import ms, second
from helpers import simulate

WALKS = [
    DriftDiffusion(1),
    DriftDiffusion(0, start=0.4),
    DriftDiffusion(4.9e-4, start=-0.5),
    DriftDiffusion(5.1e-4, start=-0.5),
    DriftDiffusion(-0.8, noise=0.7, bound=0.6, start=0.25),
    DriftDiffusion(400, start=-0.9),
]


def test_closed_forms():
    walk = DriftDiffusion(drift=1, noise=1, bound=1)
    assert walk.p_upper == pytest.approx(0.880797, abs=1e-6)
    assert walk.mean_time.m_as(second) == pytest.approx(0.761594, abs=1e-6)
    assert DriftDiffusion(0, noise=2, start=0.5).mean_time.m_as(second) == pytest.approx(0.1875)


@pytest.mark.parametrize("walk", WALKS, ids=repr)
def test_densities_integrate_to_the_closed_forms(walk):
    times = np.geomspace(1e-5, 60, 20001)
    _, upper, lower = walk.first_passage(times * second).to_numpy().T
    assert simpson(upper, x=times) == pytest.approx(walk.p_upper, abs=1e-10)
    assert simpson(lower, x=times) == pytest.approx(1 - walk.p_upper, abs=1e-10)
    assert simpson(times * (upper + lower), x=times) == pytest.approx(walk.mean_time.m, rel=1e-9)
    for cut in (8000, 13000, 15600):
        reached = [simpson(side[: cut + 1], x=times[: cut + 1]) for side in (upper, lower)]
        waiting = simpson((upper + lower)[cut:], x=times[cut:])
        outcomes = walk.outcomes(times[cut] * second)
        assert outcomes == pytest.approx((*reached, waiting), abs=1e-9)
        assert sum(outcomes) == pytest.approx(1, abs=1e-14)


def test_outcomes_at_a_deadline_match_simulated_walks():
    model = dl.Model("dy/dt = 0.6/second + 0.8*xi/sqrt(second) : 1", initial={"y": -0.3})
    sim = simulate(model, replicas=20_000, dt=0.05 * ms)
    stopped = sim.run(900 * ms, until="abs(cell.y) >= 1").stopped
    above = sim["cell.y"][:, 0] > 0
    shares = np.mean([stopped & above, stopped & ~above, ~stopped], axis=1)
    tolerance = 4 * np.sqrt(0.25 / len(above))
    right, wrong = (DriftDiffusion(0.6, 0.8, start=start) for start in (-0.3, -0.2))
    assert shares == pytest.approx(right.outcomes(900 * ms), abs=tolerance)
    assert shares != pytest.approx(wrong.outcomes(900 * ms), abs=tolerance)


def test_nothing_has_happened_at_time_zero():
    table = WALKS[0].first_passage([0, 500] * ms)
    assert WALKS[0].outcomes(0) == (0, 0, 1)
    ax = dl.plot.first_passage(table, Figure().add_subplot())
    assert ax.lines[0].get_xydata().tolist() == [[0, 0], [0.5, table["upper"][1]]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: DriftDiffusion(1, noise=0), "noise must be positive"),
        (lambda: DriftDiffusion(1, start=1), "between -bound and bound"),
        (lambda: DriftDiffusion([1, 2]), "one finite number"),
        (lambda: DriftDiffusion(1).outcomes(2), "no unit"),
        (lambda: DriftDiffusion(1).first_passage([-1] * ms), "not negative"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(dl.DistalError, match=message):
        call()
