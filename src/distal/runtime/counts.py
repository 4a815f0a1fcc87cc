"""Poisson counts, by inverting the distribution at one uniform number."""

import math

from distal import ir
from distal.ir import Node, instruction, select
from distal.runtime.exponentials import exp, log, log1p

_QUICK_TERMS = 10
# Above this mean, the first term underflows in float32.
_LARGEST_QUICK_MEAN = 30
_LARGEST_MEAN = 1e12
# From this count on, Stirling's series gives the factorial to 1e-13.
_STIRLING_FROM = 30


def poisson(mean: Node, uniform: Node) -> Node:
    """A few terms with no branch settle nearly every count of a background input."""
    total = term = exp(-mean)
    few = ir.constant(0, mean.type)
    for k in range(1, _QUICK_TERMS + 1):
        few = select(uniform > total, k, few)
        term *= mean * (1 / k)
        total += term
    count = ir.Variable(few)
    is_quick = (mean >= 0) & (mean < _LARGEST_QUICK_MEAN)
    with ir.when(~(is_quick & (few < _QUICK_TERMS)), rarely=True):
        found = _search(ir.convert(mean, ir.FLOAT64), ir.convert(uniform, ir.FLOAT64))
        count.value = ir.convert(found, mean.type)
    return count.value


def _search(mean: Node, uniform: Node) -> Node:
    is_valid = (mean >= 0) & (mean < _LARGEST_MEAN)
    mean = select(is_valid, mean, 0)
    # Less than 1e-15 of the probability lies further below the mean than this.
    first = instruction("floor", mean - 8 * instruction("sqrt", mean))
    skips = first >= _STIRLING_FROM
    count = ir.Variable(select(skips, first, 0))
    term = ir.Variable(exp(select(skips, _log_probability(first, mean), -mean)))
    total = ir.Variable(term.value)
    with ir.repeat():
        ir.go_on_if((uniform > total.value) & ((count.value < mean) | (term.value > 1e-17)))
        count.value += 1
        term.value *= mean / count.value
        total.value += term.value
    return select(is_valid, count.value, math.nan)


def _log_probability(count: Node, mean: Node) -> Node:
    gap, inverse = mean - count, 1 / count
    square = inverse * inverse
    stirling = inverse * (1 / 12 - square * (1 / 360 - square / 1260))
    return count * log1p(gap * inverse) - gap - 0.5 * log(2 * math.pi * count) - stirling
