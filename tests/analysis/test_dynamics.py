"""Fixed points, phase planes and bifurcations, on systems whose answers are known."""

import subprocess
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure

import distal as dl
from distal.analysis import basins, bifurcations, fixed_points, nullclines, vector_field
from distal.units import cm2, ms, mV, nA, second, uA, volt

LINE, SQUARE, SWEEP = {"x": (-2, 2)}, {"x": (-2, 2), "y": (-2, 2)}, {"p": (-1, 1)}
AXON = {"v": (-90 * mV, 20 * mV), "m": (0, 1), "h": (0, 1), "n": (0, 1)}
LORENZ = {"x": (-20, 20), "y": (-20, 20), "z": (-1, 40)}


def flow(*rates, **options):
    lines = [f"d{name}/dt = ({rate})/second : 1" for name, rate in zip("xyz", rates, strict=False)]
    return dl.Model("\n".join(lines), parameters={"p": 0}, **options)


def found(diagram):
    return [(row.kind, round(row[1], 6), round(row[2], 6)) for row in diagram.points.itertuples()]


def new_axes():
    return Figure().add_subplot()


@pytest.mark.parametrize(
    ("rate", "span", "roots"),
    [
        ("x - x**3", (-1, 1), [-1, 0, 1]),
        ("x - x**3", (-1e4, 1e4), [-1, 0, 1]),
        ("sin(50*x)", (0, 10), np.arange(160) * np.pi / 50),
        ("x*(x - 0.01)*(1 - x)", (0, 1000), [0, 0.01, 1]),
        ("sqrt(x) - x", (0, 2), [0, 1]),
        ("x*exp(-x)", (0, 100), [0]),
        ("tan(x)", (-4, 4), [-np.pi, 0, np.pi]),
        ("x*x + 1e-9", (-1, 1), []),
        ("1/x", (-1, 1), []),
        ("0.5 - sign(x)", (-1, 1), []),
    ],
)
def test_all_roots_are_found_and_nothing_else(rate, span, roots):
    assert fixed_points(flow(rate), {"x": span})["x"].tolist() == pytest.approx(roots, abs=1e-9)


@pytest.mark.parametrize(
    ("rates", "kind"),
    [
        (("-x", "-2*y"), "stable node"),
        (("-1e-4*x", "-1e4*y"), "stable node"),
        (("x", "-y"), "saddle"),
        (("x - 3*y", "3*x + y"), "unstable focus"),
        (("y", "-x"), "non-hyperbolic"),
        (("x*x", "-y"), "non-hyperbolic"),
    ],
)
def test_kinds(rates, kind):
    points = fixed_points(flow(*rates), SQUARE)
    assert points[["kind", "stable"]].values.tolist() == [[kind, kind.startswith("stable")]]


def test_lorenz_has_its_three_points():
    points, side = fixed_points(dl.models.lorenz(), LORENZ), np.sqrt(72)
    expected = [[-side, -side, 27], [0, 0, 0], [side, side, 27]]
    assert points[["x", "y", "z"]].to_numpy() == pytest.approx(np.array(expected))
    root = np.sqrt(1201)
    assert points["eigenvalues"][1] == pytest.approx([(-11 - root) / 2, -8 / 3, (-11 + root) / 2])


def test_results_are_in_declared_units_with_the_noise_off_and_the_rest_held():
    model = dl.Model(
        """
        dv/dt = (rest + u + w - v)/tau + mV*xi/sqrt(tau) + mV*randn()/tau : mV
        du/dt = -u/tau : mV
        w : volt
        """,
        parameters={"rest": -65 * mV, "tau": 10 * ms},
        initial={"u": 3 * mV, "w": "2*u + 2*mV*rand()"},
    )
    within = {"v": (-0.1 * volt, 0)}
    point = fixed_points(model, within).iloc[0]
    assert (point["v"], *point["eigenvalues"]) == pytest.approx((-55, -100))
    assert fixed_points(model, within, at={"u": 0})["v"].item() == pytest.approx(-64)
    assert vector_field(model, within, resolution=2)["dv/dt"].tolist() == pytest.approx([2e3, -3e3])


def test_another_population_is_held_or_varied_by_name():
    model = dl.Model("dv/dt = (signal.level - v)/ms : mV")
    within = {"v": (0, 10 * mV)}
    assert fixed_points(model, within, at={"signal.level": 0.004 * volt})[
        "v"
    ].item() == pytest.approx(4)
    branches = bifurcations(model, {"signal.level": (0, 5 * mV)}, within).branches
    assert branches["v"].tolist() == pytest.approx(branches["signal.level"].tolist())


def test_jacobians_are_finite_where_rates_read_zero_over_zero():
    # With no coupling and I0 at threshold, x is exactly 0, the rate 1/rho and its slope alpha/2.
    circuit = dl.models.decision_circuit(I0=0.4 * nA, c=0, tau_n=1 * ms)
    point = fixed_points(circuit, {"s_a": (0, 1), "n_a": (-1 * nA, 1 * nA)}).iloc[0]
    assert point["eigenvalues"] == pytest.approx([-1000, -1 / 0.06 - 0.641 / 0.154])
    rate = "1 - 0.1*(x + 40)/(1 - exp(-(x + 40)/10))"
    point = fixed_points(flow(rate), {"x": (-80, 0)}).iloc[0]
    assert (point["x"], *point["eigenvalues"]) == pytest.approx((-40, -0.05), rel=1e-12)


@pytest.mark.parametrize("within", [SQUARE, {"x": (0, 1), "y": (0, 1)}])
def test_vertical_and_horizontal_nullclines_are_found_even_on_an_edge(within):
    lines = nullclines(flow("1 - x", "-y"), within).set_index("nullcline")
    assert lines.loc["x", "x"].to_numpy() == pytest.approx(1, abs=1e-12)
    assert lines.loc["y", "y"].to_numpy() == pytest.approx(0, abs=1e-12)
    assert np.ptp(lines.loc["x", "y"]) == pytest.approx(np.ptp(within["y"]))
    assert np.ptp(lines.loc["y", "x"]) == pytest.approx(np.ptp(within["x"]))


def test_nullclines_are_exact_and_a_pole_is_none():
    lines = nullclines(flow("x*x + y*y - 1", "y - 1/x"), SQUARE)
    circle, hyperbola = (lines[lines["nullcline"] == name] for name in "xy")
    assert np.hypot(circle["x"], circle["y"]).to_numpy() == pytest.approx(1, abs=1e-12)
    assert (hyperbola["x"] * hyperbola["y"]).to_numpy() == pytest.approx(1, abs=1e-10)
    assert (circle["curve"].nunique(), hyperbola["curve"].nunique()) == (1, 2)


def test_basins_meet_at_the_separatrix():
    # u = x - y/2 is bistable by itself, so the border is the line u = 0.3.
    u = "(x - y/2)"
    result = basins(flow(f"({u} - 0.3)*(1 - {u}**2) - y/2", "-y"), SQUARE, resolution=40)
    grid = result.grid
    assert grid["attractor"].tolist() == (grid["x"] - grid["y"] / 2 > 0.3).astype(int).tolist()
    assert result.attractors["share"].tolist() == pytest.approx([0.575, 0.425])


def test_starts_that_blow_up_or_circle_for_ever_have_no_attractor():
    grid = basins(flow("x**3 - x"), LINE, resolution=20).grid
    assert grid["attractor"].tolist() == np.where(abs(grid["x"]) < 1, 0, -1).tolist()
    growth = "(x*x + y*y - 1)*(2 - x*x - y*y)"
    grid = basins(flow(f"x*{growth} - y", f"y*{growth} + x"), SQUARE, resolution=10).grid
    assert grid["attractor"].tolist() == np.where(np.hypot(grid.x, grid.y) < 1, 0, -1).tolist()


def test_a_pitchfork_has_a_branch_point_and_both_new_branches():
    diagram = bifurcations(flow("p*x - x**3"), SWEEP, LINE)
    assert found(diagram) == [("branch", 0, 0)]
    sides, middle = (diagram.branches.query(q) for q in ("abs(x) > 1e-6", "x == 0 and p != 0"))
    assert (sides["x"] ** 2).tolist() == pytest.approx(sides["p"].tolist(), abs=1e-9)
    assert (sides["x"].min(), sides["x"].max()) == pytest.approx((-1, 1))
    assert sides["stable"].all()
    assert middle["stable"].tolist() == (middle["p"] < 0).tolist()


def test_a_branch_too_short_for_the_search_is_reached_from_its_branch_point():
    diagram = bifurcations(flow("x*(1e-5 - (p - 0.1)**2 - x*x/1e4)"), SWEEP, LINE, step=0.001)
    assert diagram.points["p"].tolist() == pytest.approx([0.1 - 1e-5**0.5, 0.1 + 1e-5**0.5])
    assert diagram.branches["x"].max() == pytest.approx(0.1**0.5, rel=1e-3)


@pytest.mark.parametrize(
    ("rate", "points", "branches"),
    [
        ("p - x*x", [("fold", 0, 0)], 1),
        ("p*x - x*x", [("branch", 0, 0)], 2),
        ("p - x**3", [], 1),
        ("1 + p*p + x*x", [], 0),
        ("0.25 - p*p - x*x", [("fold", -0.5, 0), ("fold", 0.5, 0)], 1),
        ("p*x - x**3 + 2e-6", [("fold", 0.0003, -0.01)], 2),
        ("p - 0.5 - x + clip(2*x, 0, 1)", [("fold", 0, 0.5), ("fold", 0.5, 0)], 1),
        (
            "p*x + x**3 - x**5",
            [("fold", -0.25, -0.707107), ("fold", -0.25, 0.707107), ("branch", 0, 0)],
            2,
        ),
    ],
)
def test_normal_forms(rate, points, branches):
    diagram = bifurcations(flow(rate), SWEEP, LINE)
    assert found(diagram) == points
    assert diagram.branches["branch"].nunique() == branches
    assert diagram.loose_ends.empty


def test_a_hopf_point_is_told_from_a_neutral_saddle_and_from_a_centre():
    hopf = bifurcations(flow("p*x - 3*y - x**3", "3*x + p*y - y**3"), SWEEP, SQUARE)
    assert found(hopf) == [("hopf", 0, 0)]
    assert hopf.points["frequency"].item() == pytest.approx(3 / (2 * np.pi))
    assert found(bifurcations(flow("(2 + p)*x", "-2*y"), SWEEP, SQUARE)) == []
    assert found(bifurcations(flow("(2 + p)*y", "-x"), SWEEP, SQUARE)) == []


def test_two_eigenvalues_that_cross_together_give_all_the_branches():
    diagram = bifurcations(flow("p*x - x**3", "p*y - y**3"), SWEEP, SQUARE)
    assert found(diagram) == [("branch", 0, 0)]
    ends = diagram.branches.query("p > 0.999999")[["x", "y"]].round(5).drop_duplicates()
    assert len(ends) == 9


def test_a_slow_variable_can_be_the_parameter():
    diagram = bifurcations(flow("y + 3*x - x**3", "-x/100"), {"y": (-3, 3)}, {"x": (-3, 3)})
    assert found(diagram) == [("fold", -2, 1), ("fold", 2, -1)]


def test_a_jump_in_the_equations_leaves_loose_ends():
    with pytest.warns(UserWarning, match="break off"):
        ends = bifurcations(flow("p - x + 0.5*sign(x)"), SWEEP, LINE).loose_ends
    assert sorted(ends["p"]) == pytest.approx([-0.5, 0.5], abs=1e-6)


def test_lorenz_forks_and_then_oscillates():
    points = bifurcations(dl.models.lorenz(), {"rho": (0, 30)}, LORENZ).points
    assert points["kind"].tolist() == ["branch", "hopf", "hopf"]
    assert points["rho"].tolist() == pytest.approx([1, 470 / 19, 470 / 19], rel=1e-8)


def test_hodgkin_huxley_loses_its_rest_at_a_hopf_point():
    diagram = bifurcations(dl.models.hodgkin_huxley(), {"I": (0, 200 * uA / cm2)}, AXON)
    first, second = diagram.points["I"]
    assert diagram.points["kind"].tolist() == ["hopf", "hopf"]
    assert first == pytest.approx(9.8093, abs=1e-4)
    branch = diagram.branches
    assert branch["stable"].tolist() == ((branch["I"] < first) | (branch["I"] > second)).tolist()


def test_each_result_is_drawn_by_one_call():
    model, ax = flow("p + x - x**3", "-y"), new_axes()
    dl.plot.basins(basins(model, SQUARE, resolution=10), ax)
    dl.plot.vector_field(vector_field(model, SQUARE, resolution=5), ax)
    dl.plot.nullclines(nullclines(model, SQUARE), ax)
    dl.plot.fixed_points(fixed_points(model, SQUARE), ax)
    lines = {line.get_label(): line.get_xydata() for line in ax.lines}
    assert lines["stable"] == pytest.approx(np.array([[-1, 0], [1, 0]]))
    assert lines["dy/dt = 0"][:, 1] == pytest.approx(0)
    assert [mesh.get_array().shape for mesh in ax.collections[:1]] == [(10, 10, 4)]
    ax.figure.draw_without_rendering()

    ax = dl.plot.bifurcations(bifurcations(model, SWEEP, SQUARE), new_axes())
    (dashed,) = (line for line in ax.lines if line.get_linestyle() == "--")
    assert sorted(dashed.get_ydata()[[0, -1]]) == pytest.approx([-(3**-0.5), 3**-0.5])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("p", "x")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fixed_points(flow("-x"), {"X": (0, 1)}), "Did you mean 'x'"),
        (lambda: fixed_points(flow("-x"), {"x": (1, 0)}), r"finite \(low, high\)"),
        (lambda: fixed_points(flow("-x"), {}), "within needs 1 to"),
        (lambda: fixed_points(flow("-x"), LINE, at={"q": 1}), "Unknown variable or parameter"),
        (lambda: fixed_points(flow("-x"), LINE, at={"x": 1}), "only one of"),
        (lambda: fixed_points(flow("t/second - x"), LINE), "at={'t'"),
        (lambda: fixed_points(flow("other.y - x"), LINE), "at={'other.y'"),
        (lambda: fixed_points(flow("p - x"), LINE, at={"p": [1, 2]}), "one finite value of p"),
        (lambda: fixed_points(flow("y - x", "x - y"), SQUARE), "not isolated"),
        (lambda: fixed_points(flow("log(x - 5)"), LINE), "not finite anywhere"),
        (lambda: fixed_points(flow("-x", update="x = x/2"), LINE), "update= changes x"),
        (lambda: fixed_points(dl.models.izhikevich(), {"v": (0, 1 * mV)}), "has none"),
        (lambda: fixed_points(dl.models.hodgkin_huxley(), {"v": (-80, 0)}), "no unit"),
        (lambda: nullclines(flow("-x"), LINE), "two variables"),
        (lambda: basins(flow("-x", "-y"), SQUARE, resolution=10**5), "from 2 to 1,000"),
        (lambda: basins(flow("-x"), LINE, duration=-1 * second), "positive time"),
        (lambda: bifurcations(flow("-x"), SWEEP, LINE), "do not depend on 'p'"),
        (lambda: bifurcations(flow("p - x"), {}, LINE), "one range"),
        (lambda: dl.plot.nullclines(fixed_points(flow("-x"), LINE)), "needs the result of"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(dl.DistalError, match=message):
        call()


def test_importing_the_package_leaves_the_heavy_libraries_alone():
    code = "import sys, distal.analysis; print({'sympy', 'numba', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_poisson_count_is_analysed_as_its_mean():
    model = dl.Model("dx/dt = (poisson(0.3 + 0.5*x) - x)/second : 1")
    points = dl.analysis.fixed_points(model, within={"x": (0, 2)})
    assert points["x"].tolist() == pytest.approx([0.6]) and points["stable"].all()


@pytest.mark.parametrize("name", ["share", "attractor", "stable"])
def test_no_variable_captures_a_column_of_the_basins(name):
    with pytest.raises(dl.ModelError, match=f"own column '{name}'"):
        basins(dl.Model(f"d{name}/dt = -{name}/ms : 1"), {name: (-1, 1)})
