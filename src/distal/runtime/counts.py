"""Poisson counts, by inverting the distribution at one uniform number.

`few_events` vectorises, and settles nearly every count of a background input. `all_events` finishes
those that it leaves open.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from distal.runtime import maths
from distal.runtime.target import Target

_TERMS = 10
# Above this mean, counting up from zero is slow and its first term underflows in float32.
_LARGEST_SMALL_MEAN = 30


def _search(mean: float, uniform: float) -> float:
    if not 0 <= mean < 1e12:
        return math.nan
    # Less than 1e-15 of the probability lies further below the mean than this.
    count = float(max(0, int(mean - 8 * math.sqrt(mean))))
    term = (
        math.exp(count * math.log(mean) - mean - math.lgamma(count + 1))
        if count
        else math.exp(-mean)
    )
    total = term
    while uniform > total and (count < mean or term > 1e-17):
        count += 1
        term *= mean / count
        total += term
    return count


@cache
def event_counters(precision: str, target: Target) -> dict[str, Any]:
    real: Any = np.dtype(precision).type
    inline, select, search = target.inline, target.select, target.helper(_search)
    exp = maths.functions(precision, target)["exp"]

    @inline
    def few_events(mean: float, uniform: float) -> Any:
        """The count if it is small, and otherwise the number of terms tried."""
        total = term = exp(-mean)
        count = real(0)
        for k in range(1, _TERMS + 1):
            count += select(uniform > total, real(1), real(0))
            term *= mean * real(1 / k)
            total += term
        return select((mean >= 0) & (mean < _LARGEST_SMALL_MEAN), count, real(_TERMS))

    @inline
    def all_events(few: float, mean: float, uniform: float) -> Any:
        return few if few < _TERMS else real(search(np.float64(mean), np.float64(uniform)))

    return {"few_events": few_events, "all_events": all_events}
