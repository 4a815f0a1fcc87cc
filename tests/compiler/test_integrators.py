"""Each method is asked two things: does its error shrink at its order, and to the right limit?"""

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import solve_ivp

import distal as dl
from distal.units import ms, mV, second
from helpers import simulate

# Time-dependent and nonlinear in each variable itself; and nonlinear only between variables.
GENERAL = "dx/dt = (-x**3 + y + sin(3*t/second))/second : 1\ndy/dt = (cos(y) - x)/second : 1"
CONDITIONAL = (
    "dx/dt = (y**2 - x*(1 + y**2) + t/second)/second : 1\ndy/dt = (sin(x) - y*x)/second : 1"
)
SLOPES = {
    GENERAL: lambda t, s: [-(s[0] ** 3) + s[1] + np.sin(3 * t), np.cos(s[1]) - s[0]],
    CONDITIONAL: lambda t, s: [s[1] ** 2 - s[0] * (1 + s[1] ** 2) + t, np.sin(s[0]) - s[1] * s[0]],
}


def observed_order(errors):
    return np.log2(errors[0] / errors[1])


@pytest.mark.parametrize(
    ("equations", "method", "named", "order"),
    [
        (GENERAL, "euler", "euler", 1),
        (GENERAL, "heun", "heun", 2),
        (GENERAL, "rk4", "rk4", 4),
        (GENERAL, None, "heun", 2),
        (CONDITIONAL, None, "splitting", 2),
    ],
)
def test_order_and_limit(equations, method, named, order):
    exact = solve_ivp(SLOPES[equations], (0, 2), [1, 0.5], "DOP853", rtol=1e-13, atol=1e-14).y[
        :, -1
    ]
    errors = []
    for dt in (10 * ms, 5 * ms):
        sim = simulate(dl.Model(equations, initial={"x": 1, "y": 0.5}, method=method), dt=dt)
        sim.run(2 * second)
        errors.append(np.hypot(sim["cell.x"].item() - exact[0], sim["cell.y"].item() - exact[1]))
    assert named in sim.explain()
    assert observed_order(errors) == pytest.approx(order, abs=0.1)
    assert errors[1] < 10 * 0.005**order


@pytest.mark.parametrize(("method", "order"), [(None, 2), ("euler", 1)])
def test_a_population_read_by_name_keeps_the_order(method, order):
    errors = []
    for dt in (10 * ms, 5 * ms):
        net = dl.Network()
        net.add("reader", dl.Model("dy/dt = source.square/second : 1", method=method))
        net.add("source", dl.Model("dx/dt = -x/second : 1\nsquare = x**2 : 1", initial={"x": 1}))
        sim = dl.Simulation(net, dt=dt)
        sim.run(1 * second)
        errors.append(abs(sim["reader.y"].item() - (1 - np.exp(-2)) / 2))
    assert observed_order(errors) == pytest.approx(order, abs=0.05)


def test_a_cycle_reads_the_start_of_the_step_whatever_the_order_of_adding():
    models = {
        "a": dl.Model("dx/dt = b.y/second : 1", initial={"x": 1}),
        "b": dl.Model("dy/dt = -a.x/second : 1", initial={"y": 2}),
    }
    for order in ("ab", "ba"):
        net = dl.Network()
        for name in order:
            net.add(name, models[name])
        sim = dl.Simulation(net, dt=0.5 * second)
        sim.run(0.5 * second)
        assert (sim["a.x"].item(), sim["b.y"].item()) == (2, 1.5)


def test_linear_equations_are_exact_even_with_equal_time_constants():
    model = dl.Model(
        "dv/dt = (rest - v + g)/tau : mV\ndg/dt = -g/(5*ms) : mV",
        parameters={"rest": -65 * mV, "tau": 5 * ms},
        initial={"v": "rest", "g": 0.01 * dl.units.volt},
    )
    sim, taus = simulate(model, dt=4 * ms, replicas=3), np.array([5, 5 + 1e-9, 20])
    sim["cell.tau"] = taus[:, None] * ms
    sim.run(8 * ms)
    alpha, unequal = 10 * 8 / 5 * np.exp(-8 / 5), 10 / 3 * (np.exp(-8 / 20) - np.exp(-8 / 5))
    np.testing.assert_allclose(sim["cell.v"].m[:, 0] + 65, [alpha, alpha, unequal], rtol=1e-9)


@pytest.mark.parametrize("dt", [0.1 * ms, 1 * ms])
def test_ornstein_uhlenbeck_has_its_stated_size_at_any_step(dt):
    count = 100_000
    sim = simulate(dl.models.ornstein_uhlenbeck(3 * mV, tau=2 * ms), count, dt=dt)
    sim.run(30 * ms)
    before = sim["cell.x"].m[0]
    sim.run(2 * ms)
    assert before.std() == pytest.approx(3, rel=4 / np.sqrt(2 * count))
    assert stats.kstest(before / 3, "norm").pvalue > 1e-3
    correlation = np.corrcoef(before, sim["cell.x"].m[0])[0, 1]
    assert correlation == pytest.approx(np.exp(-1), abs=4 / np.sqrt(count))


def test_filtered_and_shared_noise_have_the_exact_covariance_at_a_long_step():
    model = dl.Model(
        """
        dn/dt = -n/ms + sqrt(2/ms)*xi_a : 1
        dv/dt = (n - v)/ms : 1
        dm/dt = -m/(3*ms) + sqrt(2/(3*ms))*xi_a : 1
        """
    )
    sim = simulate(model, 200_000, dt=2 * ms)
    sim.run(40 * ms)
    covariance = np.cov([sim[f"cell.{name}"][0] for name in "nvm"])
    nm = np.sqrt(3) / 2
    expected = [[1, 0.5, nm], [0.5, 0.5, 0.75 * nm], [nm, 0.75 * nm, 1]]
    np.testing.assert_allclose(covariance, expected, atol=4 * np.sqrt(2 / 200_000))


@pytest.mark.parametrize("method", [None, "euler", "heun", "rk4"])
def test_pure_noise_converges_to_ito(method):
    model = dl.Model(
        """
        dx/dt = xi_a/sqrt(second) : 1
        dy/dt = (xi_b + xi_c)/sqrt(second) : 1
        dz/dt = z*xi_d/sqrt(second) : 1
        """,
        initial={"z": 1},
        method=method,
    )
    count = 100_000
    sim = simulate(model, count, dt=2 * ms)
    sim.run(0.5 * second)
    x, y, z = (sim[f"cell.{name}"][0] for name in "xyz")
    np.testing.assert_allclose([x.var(), y.var()], [0.5, 1], rtol=4 * np.sqrt(2 / count))
    # Stratonovich would give a mean of 1.28, and a mean logarithm of 0.
    assert z.mean() == pytest.approx(1, abs=4 * z.std() / np.sqrt(count))
    assert np.log(z).mean() == pytest.approx(-0.25, abs=4 * np.sqrt(0.5 / count))


@pytest.mark.parametrize("method", [None, "heun"])
def test_a_refractory_variable_stands_still_for_those_that_read_it(method):
    model = dl.Model(
        "dv/dt = 1/ms : 1 (unless refractory)\ndw/dt = v/ms : 1",
        threshold="v > 2.95",
        reset="v = 1; w = 0",
        refractory=2 * ms,
        method=method,
    )
    sim = simulate(model)
    sim.run(5 * ms)
    assert (sim["cell.v"].item(), sim["cell.w"].item()) == pytest.approx((1, 2))
    sim.run(0.1 * ms)
    assert sim["cell.v"].item() == pytest.approx(1.1)


def test_blow_up_names_variable_replica_and_time_and_spares_the_others():
    model = dl.Model("dx/dt = gain*x**2/second : 1", parameters={"gain": 1}, initial={"x": 1})
    sim = simulate(model, dt=1 * ms, replicas=[5, 6, 7], record=["cell.x"])
    sim["cell.gain"] = [[-1], [1], [0.25]]
    with pytest.raises(
        dl.NumericalError, match=r"cell\.x .* replica 1 \(id 6\) at t = 1\.00"
    ) as error:
        sim.run(2 * second)
    assert error.value.replicas == [1]
    np.testing.assert_allclose(sim["cell.x"][[0, 2], 0], [1 / 3, 2], rtol=1e-5)
    assert np.isfinite(sim.results()["cell"]["x"][[0, 2]]).all()
    frozen_at = sim.t[1]
    with pytest.raises(dl.NumericalError):
        sim.run(1 * ms)
    assert sim.t[1] == frozen_at
    sim.reset(replicas=[1])
    assert sim.run(10 * ms).elapsed.m.tolist() == [0.01] * 3


def test_an_infinite_potential_is_not_passed_off_as_a_spike():
    model = dl.Model(
        "dv/dt = exp(1000*v)/ms : 1", initial={"v": 1}, threshold="v > 2", reset="v = 0"
    )
    with pytest.raises(dl.NumericalError, match=r"cell\.v\[0\]"):
        simulate(model, 20).run(1 * ms)


def test_the_default_method_survives_the_upstroke_of_an_exponential_cell():
    adex = dl.Model(
        """
        dv/dt = (30*(-70.6 - v) + 60*exp((v + 50.4)/2) + 800 + 25*i - w)/(281*ms) : 1
        dw/dt = (4*(v + 70.6) - w)/(144*ms) : 1
        """,
        initial={"v": -70.6},
        threshold="v > 20",
        reset="v = -70.6; w += 80.5",
    )
    sims = simulate(adex, 20), simulate(adex.replace(method="euler"), 20, dt=0.001 * ms)
    counts, expected = (sim.run(1 * second).counts("cell") for sim in sims)
    assert abs(counts - expected).max() <= 1 < expected.min() and sims[0]["cell.w"].max() < 700


@pytest.mark.parametrize("method", [None, "heun"])
def test_other_equations_see_a_variable_within_its_bounds(method):
    equations = "dx/dt = (100 - x)/ms : 1\ndy/dt = (x - y)/ms : 1\nsteps = t_in_timesteps : 1"
    model = dl.Model(
        equations, parameters={"top": 1}, initial={"x": 1}, bounds={"x": (0, "top")}, method=method
    )
    sim = simulate(model, record="cell.steps")
    sim.run(30 * ms)
    assert sim["cell.y"].item() == pytest.approx(1)
    assert sim.results()["cell"]["steps"].values.ravel().tolist() == list(range(1, 301))
    sim["cell.top"] = 0.5
    sim.reset()
    assert sim["cell.x"].item() == 0.5
