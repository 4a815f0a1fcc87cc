"""The generator and the vector maths, against published vectors, theory and NumPy."""

import re

import numpy as np
import pytest
from scipy import stats

import distal as dl
from distal import ir
from distal.codegen.backends import cpu
from distal.runtime.philox import philox
from distal.units import ms
from helpers import simulate
from kernels import run

# The known-answer vectors of Random123 (Salmon et al. 2011): counter, key, result.
VECTORS = [
    ((0, 0, 0, 0), (0, 0), (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)),
    ((0xFFFFFFFF,) * 4, (0xFFFFFFFF,) * 2, (0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD)),
    (
        (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344),
        (0xA4093822, 0x299F31D0),
        (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1),
    ),
]
PRECISIONS = ["float64", "float32"]


@pytest.mark.parametrize(("counter", "key", "expected"), VECTORS)
def test_philox_gives_the_published_vectors(counter, key, expected):
    words = [key[0] | key[1] << 32, counter[0], counter[1], counter[2] | counter[3] << 32]
    with ir.define("philox") as function:
        given = ir.buffer("words", ir.INT)
        for place, word in enumerate(philox(*(given[k] for k in range(4)))):
            given[place] = word
    assert tuple(run([function], words=np.array(words, np.uint64))["words"]) == expected
    assert tuple(w[0] for w in philox(*(np.array([w], np.uint64) for w in words))) == expected


@pytest.mark.parametrize("precision", PRECISIONS)
def test_distributions_and_independence(precision):
    model = dl.Model("z : 1\nu : 1", update="z = randn(); u = rand()")
    sim = simulate(model, 1000, precision=precision, replicas=2, record=["cell.z", "cell.u"])
    sim.run(100 * ms)
    z, u = (sim.results()["cell"][name].values.astype(float) for name in "zu")
    assert stats.kstest(z.ravel(), "norm").pvalue > 1e-3
    assert stats.kstest(u.ravel(), "uniform").pvalue > 1e-3
    assert stats.kstest(1.01 * z.ravel(), "norm").pvalue < 1e-3, "the test would miss 1%"
    assert u.min() > 0 and u.max() < 1
    pairs = [(z[0], z[1]), (z, u), (z[..., 1:], z[..., :-1])]
    for series in (z, z**2, u):
        pairs += [(series[:, lag:], series[:, :-lag]) for lag in (1, 2, 3, 4)]
    for a, b in pairs:
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 4 / np.sqrt(a.size)
    assert abs(np.corrcoef(z[0, :100].ravel(), z[1, :100].ravel())[0, 1]) < 0.013


@pytest.mark.parametrize("precision", PRECISIONS)
def test_normal_tails(precision):
    model = dl.Model("b4 : 1\nb5 : 1", update="z = abs(randn()); b4 += z > 4; b5 += z > 5")
    sim = simulate(model, 1000, precision=precision)
    sim.run(50_000 * ms)
    for limit in (4, 5):
        expected = 5e8 * 2 * stats.norm.sf(limit)
        assert abs(sim[f"cell.b{limit}"].sum() - expected) < 4 * np.sqrt(expected)


def test_a_draw_is_the_same_number_wherever_it_is_used():
    model = dl.Model(
        "z = randn() : 1\nin_step : 1\nin_reset : 1",
        update="in_step = z",
        threshold="True",
        reset="in_reset = z",
    )
    sim = simulate(model, 40, record=["cell.z", "cell.in_step", "cell.in_reset"])
    sim.run(1 * ms)
    cell = sim.results()["cell"]
    assert cell["z"].std() > 0.5
    np.testing.assert_array_equal(cell["z"], cell["in_step"])
    np.testing.assert_array_equal(cell["z"], cell["in_reset"])


# Text, the reference, the range of x, and the error allowed in units in the last place.
FUNCTIONS = {
    "exp(x)": (np.exp, (-80, 80), 2),
    "expm1(x)": (np.expm1, (-20, 20), 3),
    "exprel(x)": (lambda x: np.expm1(x) / x, (-20, 20), 4),
    "x/(1 - exp(-x))": (lambda x: -x / np.expm1(-x), (-30, 30), 8),
    "log(x)": (np.log, (0, 1e6), 2),
    "log10(x)": (np.log10, (0, 1e6), 3),
    "log1p(x)": (np.log1p, (-1, 100), 3),
    "sin(x)": (np.sin, (-1e5, 1e5), 2),
    "cos(x)": (np.cos, (-1e5, 1e5), 2),
    "tan(x)": (np.tan, (-100, 100), 4),
    "sinh(x)": (np.sinh, (-80, 80), 4),
    "cosh(x)": (np.cosh, (-80, 80), 3),
    "tanh(x)": (np.tanh, (-30, 30), 4),
    "arctan(x)": (np.arctan, (-30, 30), 2),
    "arcsin(x)": (np.arcsin, (-1, 1), 3),
    "arccos(x)": (np.arccos, (-1, 1), 2),
    "sqrt(x)": (np.sqrt, (0, 100), 1),
    "x**0.25": (lambda x: x**0.25, (0, 100), 16),
    "x**-3": (lambda x: x**-3, (0.01, 100), 3),
    "(-2)**floor(x)": (lambda x: (-2) ** np.floor(x), (-6, 6), 8),
    "abs(x)": (np.abs, (-5, 5), 0),
    "sign(x)": (np.sign, (-5, 5), 0),
    "ceil(x)": (np.ceil, (-5, 5), 0),
    "int(x)": (np.trunc, (-5, 5), 0),
    "floor(x) % 49": (lambda x: np.floor(x) % 49, (-500, 500), 0),
    "int(floor(x) / 49)": (lambda x: np.trunc(np.floor(x) / 49), (-500, 500), 0),
    "clip(x, -1, 2)": (lambda x: np.clip(x, -1, 2), (-5, 5), 0),
    "min(1, x)": (lambda x: np.minimum(1, x), (-5, 5), 0),
    "max(x, 1)": (lambda x: np.maximum(1, x), (-5, 5), 0),
}
COUNT = 20_000


@pytest.fixture(scope="module", params=PRECISIONS)
def evaluated(request):
    """For each function its x, and its y from a kernel."""
    lines = [
        re.sub(r"\b[xy]\b", rf"\g<0>{k}", f"x : 1\ny = {t} : 1") for k, t in enumerate(FUNCTIONS)
    ]
    record = [f"cell.y{k}" for k in range(len(FUNCTIONS))]
    sim = simulate(dl.Model("\n".join(lines)), COUNT, precision=request.param, record=record)
    generator = np.random.default_rng(0)
    for k, (_, (low, high), _) in enumerate(FUNCTIONS.values()):
        x = generator.uniform(low, high, COUNT)
        # Half are drawn towards zero, where relative accuracy is hardest to keep.
        x[::2] *= 10 ** generator.uniform(-9, 0, COUNT // 2) if low <= 0 else 1
        sim[f"cell.x{k}"] = x
    sim.run(0.1 * ms)
    cell = sim.results()["cell"]
    return {t: (sim[f"cell.x{k}"][0], cell[f"y{k}"].values[0, 0]) for k, t in enumerate(FUNCTIONS)}


@pytest.mark.parametrize("text", FUNCTIONS)
def test_functions_agree_with_numpy(evaluated, text):
    (x, y), (reference, _, allowed) = evaluated[text], FUNCTIONS[text]
    expected = reference(x.astype(np.longdouble))
    assert (abs(y - expected) / abs(np.spacing(expected.astype(x.dtype)))).max() <= allowed


@pytest.mark.parametrize("precision", PRECISIONS)
def test_special_values(precision):
    names = ["exp", "expm1", "log", "log1p", "sin", "tanh", "power", "maximum"]
    with ir.define("special") as function, ir.loop(0, 80, "lanes") as k:
        type = ir.FLOAT64 if precision == "float64" else ir.FLOAT32
        x = ir.buffer("x", type)
        for row, name in enumerate(names):
            arguments = {"power": [x[k], x[0]], "maximum": [x[0], x[k]]}.get(name, [x[k]])
            ir.entry("out", type, row)[k] = ir.apply(name, *arguments)

    tiny = np.finfo(precision).smallest_subnormal
    x = np.array([3, 0, -1, -2, np.nan, np.inf, -np.inf, 1e4, -1e4, tiny] * 8, precision)
    out = run([function], cpu.host(), x=x, out=np.empty((8, len(x)), precision))["out"]
    with np.errstate(all="ignore"):
        references = [f(x) for f in (np.exp, np.expm1, np.log, np.log1p, np.sin, np.tanh)]
        references += [x**3, np.maximum(3, x)]
    np.testing.assert_allclose(out, references, rtol=50 * np.finfo(precision).eps, atol=tiny)


@pytest.mark.parametrize("size", [1, 300])
def test_values_pass_unharmed_between_the_stages_of_a_loop(size):
    """`old` is stored after `x` is, and the condition is needed before and after an exponential."""
    update = "was = x; x = exp(-x*(x < 0.5)); old = was; y = log(x + 1)*(was < 0.5 and x > 0.7)"
    model = dl.Model("x : 1\nold : 1\ny : 1", initial={"x": "rand()"}, update=update)
    sim = simulate(model, size, replicas=9)
    old = sim["cell.x"]
    sim.run(0.1 * ms)
    low, x = old < 0.5, np.exp(-old * (old < 0.5))
    for name, expected in {"old": old, "x": x, "y": np.log(x + 1) * (low & (x > 0.7))}.items():
        np.testing.assert_allclose(sim[f"cell.{name}"], expected, rtol=1e-14)


def test_a_sigmoid_of_no_width_is_a_step():
    update = "a = 1/(1 + exp(-(gain*x - half)/width))"
    parameters = {"gain": 2, "half": 1, "width": 0}
    model = dl.Model("x : 1\na : 1", parameters=parameters, initial={"x": "i"}, update=update)
    sim = simulate(model, 2)
    sim.run(0.1 * ms)
    np.testing.assert_array_equal(sim["cell.a"], [[0, 1]])
