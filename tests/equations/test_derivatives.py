import mpmath
import numpy as np
import pytest
import sympy

import distal as dl
from distal.equations import differentiate, evaluate, functions

X = sympy.Symbol("x")
ARGUMENTS = {0: "", 1: "0.3*x + 0.2*x*x", 2: "x*x, 1 - x", 3: "3*x, x*x + 1, 2 - x*x"}
TEXTS = [
    f"{name}({ARGUMENTS[n]})" for name, n in functions.ARITY.items() if n and name != "poisson"
]
TEXTS += [
    "x**x",
    "x**0.3",
    "2**x",
    "(3*x) % (x*x + 0.1)",
    "x // 0.3",
    "floor(1/x)*x",
    "abs(x - 0.5)",
]
TEXTS += ["sin(x) if x > 0.5 and not x > 0.8 else x**3", "x/(exp(x) - 1)", "x*(x > 0.5)"]
TEXTS += ["sqrt(max(x - 0.5, 0))", "log(x - 0.5) if x > 0.5 else x"]


def at(expression, x):
    return evaluate(expression, lambda _: np.asarray(x, dtype=float))


@pytest.mark.parametrize("text", TEXTS)
def test_every_function_matches_a_central_difference(text):
    scope = dl.Model(f"dx/dt = ({text})/second : 1").scope("cell", lambda *_: None)
    ((symbol, rate),) = scope.derivatives().items()
    x, step = np.array([0.23, 0.41, 0.67, 0.93]), 1e-6
    expected = (at(rate, x + step) - at(rate, x - step)) / (2 * step)
    assert at(differentiate(rate, symbol), x) == pytest.approx(expected, rel=1e-7, abs=1e-8)


@pytest.mark.parametrize(
    ("function", "exact", "at_zero"),
    [
        (functions.bernoulli, lambda x: x / mpmath.expm1(x), -0.5),
        (functions.exprel, lambda x: mpmath.expm1(x) / x, 0.5),
    ],
)
def test_slopes_through_zero_over_zero_keep_their_digits(function, exact, at_zero):
    slope = differentiate(function(X), X)
    sizes = [*np.geomspace(1e-14, 600, 60), 0.1999, 0.2001]
    points = [sign * size for size in sizes for sign in (1, -1)]
    with mpmath.workdps(60):
        expected = [float(mpmath.diff(exact, mpmath.mpf(x))) for x in points]
    assert at(slope, 0) == at_zero
    assert at(slope, points) == pytest.approx(expected, rel=1e-13, abs=0)


def test_the_slope_of_bernoulli_does_not_overflow():
    assert at(differentiate(functions.bernoulli(X), X), [-1e4, 1e4]).tolist() == [-1, 0]
