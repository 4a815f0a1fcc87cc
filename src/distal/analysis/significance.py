"""Whether trains beat their surrogates, allowing for how many are tested, and which need more.

A count of surrogates cannot give a p below 1 / (1 + their number), so one finding among 400 trains
would take 8000 of them. For a train that has beaten all of its own, p is therefore estimated from
how far its error lies below theirs.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from distal.analysis.trains import Floats

LEVEL = 0.05
ENOUGH_FOR_ONE = 19
"""The fewest surrogates with which a count reaches the level."""
LOOKS = (2, 3, 5, 9, ENOUGH_FOR_ONE, 39, 99)
"""The numbers of surrogates at which an open case is judged again."""
_FEWEST_FOR_A_SPREAD = 3
_TRIES = sum(look >= _FEWEST_FOR_A_SPREAD for look in LOOKS)
_SMALLEST_P = 1e-12


@dataclass
class Contest:
    """A train's prediction error, and those of its surrogates of one kind."""

    error: float
    at_chance: bool
    """The error is so near that of independent values that it could not stand out among many."""
    jump: float
    """The scale of the steps by which coincidences lower an error. See `chance_jump`."""
    others: list[float] = field(default_factory=list)

    @property
    def losses(self) -> int:
        # A surrogate that ties with the train but for rounding, or has no error, counts against it.
        return sum(not other > self.error + 1e-12 for other in self.others)

    def p(self, trains: int) -> float:
        """By count, unless the surrogates are too few for a count to pass among these trains."""
        count = len(self.others)
        if not count:
            return math.nan
        counted = (1 + self.losses) / (1 + count)
        if self.losses or trains == 1 or count < _FEWEST_FOR_A_SPREAD or counted <= LEVEL / trains:
            return counted
        lead, spread = self._lead_and_spread()
        return min(counted, _estimate(lead, spread, count, self.jump))

    def best_case(self) -> float:
        """The least p that more surrogates could plausibly bring."""
        from scipy.special import ndtr

        count = len(self.others)
        if self.losses or count >= LOOKS[-1] or (self.at_chance and count < ENOUGH_FOR_ONE):
            return 1.0
        if count < _FEWEST_FOR_A_SPREAD:
            return 0.0
        lead, spread = self._lead_and_spread()
        # The spread of few surrogates may be too large by two of its standard errors.
        spread /= 1 + math.sqrt(2 / (count - 1))
        counted = 1 / (1 + LOOKS[-1])
        if count < ENOUGH_FOR_ONE:
            counted = max(counted, float(ndtr(-lead / spread)))
        return min(counted, _estimate(lead, spread, LOOKS[-1], self.jump))

    def _lead_and_spread(self) -> tuple[float, float]:
        spread = max(float(np.std(self.others, ddof=1)), 1e-15)
        return float(np.mean(self.others)) - self.error, spread


@lru_cache(maxsize=2**16)
def _estimate(lead: float, spread: float, count: int, jump: float) -> float:
    """The p at which the lead equals Student's prediction limit plus ln(1 / p) jumps."""
    from scipy.optimize import brentq
    from scipy.special import stdtrit

    def spare(surprise: float) -> float:
        limit = -spread * math.sqrt(1 + 1 / count) * float(stdtrit(count - 1, math.exp(-surprise)))
        return lead - limit - surprise * jump

    # A train is judged several times as its surrogates grow, and each try could be lucky.
    least, most = math.log(_TRIES), math.log(_TRIES / _SMALLEST_P)
    if spare(least) <= 0:
        return 1.0
    return _SMALLEST_P if spare(most) >= 0 else _TRIES * math.exp(-brentq(spare, least, most))


def chance_jump(values: Floats, moments: int, neighbours: int) -> float:
    """By how much an error must fall, beyond a normal tail, to become e times rarer.

    The errors of surrogates have a longer tail than a normal distribution, for three reasons. They
    sum squares over few neighbourhoods, as a chi-square does. The two longest pauses may happen to
    forecast each other. And a long pause may happen to be nobody's neighbour. The weights come
    from the tails of thousands of surrogates of light-tailed, heavy-tailed and recorded trains,
    so that p is too large for all of them; `benchmarks/units.py tails` checks it on others.
    """
    scaled = values / np.abs(values).max()
    squares = (scaled - scaled.mean()) ** 2
    shares = np.partition(squares, -2)[-2:] / squares.sum()
    pair, lone = math.sqrt(shares.prod()) / (8 * neighbours), shares.sum() / (4 * neighbours**2)
    return float(1 / (2 * moments) + pair + lone)


def corrected(p: Sequence[float]) -> Floats:
    """Benjamini and Hochberg's q: the least rate of false discoveries at which each p passes."""
    order = np.argsort(p)
    scaled = np.asarray(p, float)[order] * len(p) / np.arange(1, len(p) + 1)
    q = np.empty(len(p))
    q[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return q


def passes(q: Floats | float) -> NDArray[np.bool_]:
    # 3 * (1 / 60) must count as 0.05, however it rounds.
    return np.asarray(q) <= LEVEL * (1 + 1e-12)


def p_and_q(contests: Sequence[Contest]) -> tuple[list[float], Floats]:
    p = [contest.p(len(contests)) for contest in contests]
    return p, corrected(p)


def still_open(contests: Sequence[Contest]) -> list[int]:
    """The positions of those that do not pass, but might with more surrogates."""
    p, q = p_and_q(contests)
    hopes = [contest.best_case() for contest in contests]
    hopeful = passes(corrected(np.minimum(p, hopes).tolist())) & (np.array(hopes) < p)
    return np.flatnonzero(hopeful & ~passes(q)).tolist()
