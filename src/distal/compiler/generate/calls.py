"""The IR for each function of the language, given that for its arguments."""

import math
import operator
from collections.abc import Callable

from distal import ir
from distal.compiler.model.symbols import finite, narrowed, tainted
from distal.equations import functions as fn
from distal.ir import FLOAT64, INT, Node, Type
from distal.runtime.basics import NOT_A_COUNT

LOGIC: dict[fn.Function, Callable[..., Node]] = {
    fn.both: operator.and_,
    fn.either: operator.or_,
    fn.negation: operator.invert,
}
"""These take truths."""

_INSTRUCTIONS: dict[fn.Function, Callable[..., Node]] = {
    fn.less: operator.lt,
    fn.at_most: operator.le,
    fn.equal: ir.equal,
    fn.quotient: operator.truediv,
    fn.negligible: lambda x, beside: ir.apply("negligible", x, beside, type=ir.BOOL),
    finite: lambda x: abs(x) < math.inf,
    tainted: lambda x, other: ir.fma(other, 0, x),
    narrowed: lambda x: x,
}


def called(function: fn.Function, *numbers: Node) -> Node:
    """Any function that is not listed above is the runtime's of the same name."""
    if function in _INSTRUCTIONS:
        return _INSTRUCTIONS[function](*numbers)
    return ir.apply(function.__name__, *numbers)


def cast(value: Node, type: Type) -> Node:
    """As `ir.convert`, but what is not finite stays so, to and from a whole number."""
    if value.type == type:
        return value
    if type == INT:
        return ir.apply("to_whole", ir.convert(value, FLOAT64), type=INT)
    if value.type == INT:
        return ir.select(ir.equal(value, NOT_A_COUNT), math.nan, ir.convert(value, type))
    return ir.convert(value, type)
