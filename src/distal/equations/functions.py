"""The functions that expressions are made of.

They are opaque to SymPy, so that it never rewrites one into a form that a kernel lacks. Each
has a NumPy meaning here, for the analyses, and one of the same name in the runtime.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy

Function = Any
Call = sympy.Function


def define(name: str, numeric: Any, **attributes: Any) -> Function:
    """An opaque function, with its meaning in NumPy, or None if only kernels can compute it."""
    return type(name, (sympy.Function,), {"numeric": staticmethod(numeric), **attributes})


def _exprel(x: Any) -> Any:
    return np.where(x == 0, 1.0, np.expm1(x) / x)


def _truth(comparison: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *values: comparison(*values).astype(np.float64)


exp = define("exp", np.exp)
exprel = define("exprel", _exprel)
bernoulli = define("bernoulli", lambda x: 1 / _exprel(x))
"""x / (exp(x) - 1), which is 1 at 0."""
expm1 = define("expm1", np.expm1)
sqrt = define("sqrt", np.sqrt)
power = define("power", np.power)
quotient = define("quotient", np.divide)
"""A true division, for results that are rounded: 49 * (1 / 49) is below 1."""
floor = define("floor", np.floor)
ceil = define("ceil", np.ceil)
trunc = define("trunc", np.trunc)
remainder = define("remainder", lambda x, y: x - y * np.floor(x / y))
absolute = define("absolute", np.abs)
sign = define("sign", np.sign)
minimum = define("minimum", np.minimum)
maximum = define("maximum", np.maximum)


poisson = define("poisson", None)
"""The count, given its mean and a uniform number."""

select = define("select", lambda condition, a, b: np.where(condition != 0, a, b))
less = define("less", _truth(np.less), boolean=True)
at_most = define("at_most", _truth(np.less_equal), boolean=True)
equal = define("equal", _truth(np.equal), boolean=True)
both = define("both", _truth(np.logical_and), boolean=True)
either = define("either", _truth(np.logical_or), boolean=True)
negation = define("negation", _truth(np.logical_not), boolean=True)
negligible = define("negligible", _truth(lambda x, y: abs(x) <= 2**-26 * abs(y)), boolean=True)

_PLAIN = "log log10 log1p sin cos tan sinh cosh tanh arcsin arccos arctan"
OF_PURE_NUMBERS: dict[str, Function] = {
    name: define(name, getattr(np, name)) for name in _PLAIN.split()
}
OF_PURE_NUMBERS |= {"exp": exp, "expm1": expm1, "exprel": exprel}
OF_PURE_NUMBERS |= {"floor": floor, "ceil": ceil, "int": trunc}

ARITY = dict.fromkeys(OF_PURE_NUMBERS, 1) | {"sqrt": 1, "abs": 1, "sign": 1}
ARITY |= {"min": 2, "max": 2, "clip": 3, "rand": 0, "randn": 0, "poisson": 1}


def is_condition(expression: sympy.Expr) -> bool:
    """Whether it is true or false. In arithmetic these count as 1 and 0."""
    return getattr(expression, "boolean", False)


def truth(value: sympy.Expr) -> sympy.Expr:
    """The condition that a number is not 0."""
    return value if is_condition(value) else negation(equal(value, 0))
