"""The functions that kernels use, written once for all devices as Python that builds IR.

They use only instructions that IEEE 754 defines, and no device's own library. That is why one seed
gives the same bits everywhere, and why every one of them runs on vectors.
"""

from collections.abc import Callable
from functools import partial

from distal.ir import Node, instruction
from distal.runtime import basics, counts, exponentials, noise, trigonometry

_LONG: list[Callable[..., Node]] = [
    counts.poisson,
    exponentials.bernoulli,
    exponentials.bernoulli_slope,
    exponentials.cosh,
    exponentials.exp,
    exponentials.expm1,
    exponentials.exprel,
    exponentials.exprel2,
    exponentials.exprel_slope,
    exponentials.log,
    exponentials.log10,
    exponentials.log1p,
    exponentials.log_of_normal,
    exponentials.power,
    exponentials.real_power,
    exponentials.sinh,
    exponentials.tanh,
    noise.normal_quantile,
    noise.uniform,
    trigonometry.arccos,
    trigonometry.arcsin,
    trigonometry.arctan,
    trigonometry.cos,
    trigonometry.sin,
    trigonometry.tan,
]
_SHORT: list[Callable[..., Node]] = [
    basics.floored_quotient,
    basics.maximum,
    basics.minimum,
    basics.negligible,
    basics.remainder,
    basics.sign,
    basics.to_real,
    basics.to_whole,
    exponentials.bernoulli_given,
    noise.box_muller,
]

FUNCTIONS: dict[str, Callable[..., Node]] = {f.__name__: f for f in _LONG + _SHORT}
"""What `ir.apply` can name."""
FUNCTIONS |= {name: partial(instruction, name) for name in ("sqrt", "floor", "ceil", "trunc")}
FUNCTIONS["absolute"] = abs
LONG = frozenset(function.__name__ for function in _LONG)
"""Those that take dozens of instructions, one after another."""
