"""Rules that say which sources connect to which targets."""

import numbers
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from distal.errors import ArgumentError, require_count
from distal.network.pairwise import Integers, PairTable, PairText

Chunks = Iterator[tuple[Integers, Integers]]
"""Sources and targets, counted within the cells given to `Network.connect`."""

MAX_PAIRS_TESTED = 10**10
# Wiring is drawn in pieces, so that the temporary arrays stay small beside the result.
_CHUNK = 2**20
_FEW = 128
"""Up to this degree, a call for each cell would cost more than its draws."""


class Ends(NamedTuple):
    sources: Integers
    targets: Integers
    """Both are indices within their populations."""
    own: Integers
    """For each source, the place of the one target that it must avoid, or else their count."""

    def blocks(self, width: int) -> Iterator[Integers]:
        """Runs of sources that together have about a chunk of pairs."""
        step = max(1, _CHUNK // max(width, 1))
        for start in range(0, len(self.sources), step):
            yield np.arange(start, min(start + step, len(self.sources)))

    @property
    def own_cells(self) -> Integers:
        """The cells that are both source and target, and must avoid themselves."""
        return self.sources[self.own < len(self.targets)]

    def reversed(self) -> "Ends":
        own = np.full(len(self.targets) + 1, len(self.sources))
        own[self.own] = np.arange(len(self.sources))
        return Ends(self.targets, self.sources, own[:-1])

    def among(self, block: Integers, marked: Any) -> tuple[Integers, Integers]:
        """The allowed pairs that a (source in the block, target) mask marks."""
        rows, post = np.divmod(np.flatnonzero(marked), len(self.targets))
        allowed = post != self.own[pre := block[rows]]
        return pre[allowed], post[allowed]


class Connectivity(ABC):
    self_connections: bool = True

    @property
    def random(self) -> bool:
        return False

    @property
    def arguments(self) -> dict[str, Any]:
        return dict(vars(self))

    @property
    def may_repeat_pairs(self) -> bool:
        """Whether two cells can have several synapses. Nothing is known about a user's own rule."""
        return type(self).pairs.__module__ != __name__

    @abstractmethod
    def expected_count(self, ends: Ends) -> float:
        """The number of synapses to expect. Refuses cells that do not fit the rule."""

    @abstractmethod
    def pairs(self, ends: Ends, generator: Generator) -> Chunks: ...


@dataclass(frozen=True)
class FixedOutdegree(Connectivity):
    """Each source reaches `n` different targets, drawn at random."""

    n: int
    _: KW_ONLY
    self_connections: bool = False
    random = True

    def __post_init__(self) -> None:
        require_count(self.n, "The degree", least=0)

    def expected_count(self, ends: Ends) -> float:
        available = len(ends.targets) - int((ends.own < len(ends.targets)).any())
        if self.n > available:
            raise ArgumentError(
                f"{type(self).__name__}({self.n}) needs {self.n} different partners for each cell, "
                f"but there are {available}. Lower it, or add cells."
            )
        return self.n * len(ends.sources)

    def pairs(self, ends: Ends, generator: Generator) -> Chunks:
        available = len(ends.targets) - (ends.own < len(ends.targets))
        for block in ends.blocks(self.n):
            chosen = _distinct(available[block], self.n, generator)
            yield block.repeat(self.n), (chosen + (chosen >= ends.own[block, None])).ravel()


def _distinct(counts: Integers, n: int, generator: Generator) -> Integers:
    """For each count, a sorted row of `n` different numbers below it."""
    if n > _FEW or 2 * n > counts.min():
        rows = [generator.choice(count, n, replace=False, shuffle=False) for count in counts]
        return np.sort(rows)
    # Floyd's method, with the draws that `choice` would make: a number that is already taken gives
    # way to the largest that its draw allowed, which a later draw may in turn find taken.
    largest = counts[:, None] - n + np.arange(n)
    drawn = generator.integers(largest + 1)
    values, columns = np.divmod(np.sort(drawn * _FEW + np.arange(n)), _FEW)
    taken = np.zeros(drawn.shape, dtype=bool)
    np.put_along_axis(taken, columns[:, 1:], values[:, 1:] == values[:, :-1], axis=1)
    row, column = np.nonzero(drawn >= counts[:, None] - n)
    earlier = drawn[row, column] - (counts[row] - n)
    while (more := taken[row, earlier] & ~taken[row, column]).any():
        taken[row[more], column[more]] = True
    return np.sort(np.where(taken, largest, drawn))


@dataclass(frozen=True)
class FixedIndegree(FixedOutdegree):
    """Each target is reached by `n` different sources, drawn at random."""

    def expected_count(self, ends: Ends) -> float:
        return super().expected_count(ends.reversed())

    def pairs(self, ends: Ends, generator: Generator) -> Chunks:
        return ((pre, post) for post, pre in super().pairs(ends.reversed(), generator))


@dataclass(frozen=True)
class FixedProbability(Connectivity):
    """Each pair is connected with probability `p`."""

    p: float
    _: KW_ONLY
    self_connections: bool = False
    random = True

    def __post_init__(self) -> None:
        if not isinstance(self.p, numbers.Real) or not 0 <= float(self.p) <= 1:
            raise ArgumentError(f"FixedProbability needs a number from 0 to 1, but got {self.p!r}.")

    def expected_count(self, ends: Ends) -> float:
        return self.p * len(ends.sources) * len(ends.targets)

    def pairs(self, ends: Ends, generator: Generator) -> Chunks:
        # Drawing the gaps between connected pairs takes time in proportion to the synapses.
        total, last = len(ends.sources) * len(ends.targets), -1
        while self.p > 0 and last < total:
            gaps = generator.geometric(self.p, min(_CHUNK, int(1.1 * self.p * total) + 16))
            flat = last + np.minimum(gaps, total + 1).cumsum()
            last = int(flat[-1])
            pre, post = np.divmod(flat[flat < total], len(ends.targets))
            allowed = post != ends.own[pre]
            yield pre[allowed], post[allowed]


@dataclass(frozen=True, kw_only=True)
class AllToAll(Connectivity):
    """Every source reaches every target, itself included unless told otherwise."""

    self_connections: bool = True

    def expected_count(self, ends: Ends) -> float:
        return len(ends.sources) * len(ends.targets) - int((ends.own < len(ends.targets)).sum())

    def pairs(self, ends: Ends, generator: Generator) -> Chunks:
        for block in ends.blocks(len(ends.targets)):
            yield ends.among(block, np.ones((len(block), len(ends.targets)), dtype=bool))


@dataclass(frozen=True)
class OneToOne(Connectivity):
    """The k-th source reaches the k-th target."""

    def expected_count(self, ends: Ends) -> float:
        if len(ends.sources) != len(ends.targets):
            raise ArgumentError(
                f"OneToOne needs as many sources as targets, but got {len(ends.sources)} and "
                f"{len(ends.targets)}. Slice the larger side, or use AllToAll."
            )
        return len(ends.targets)

    def pairs(self, ends: Ends, generator: Generator) -> Chunks:
        yield np.arange(len(ends.targets)), np.arange(len(ends.targets))


class Pairs(Connectivity):
    """Synapse k runs from source `pre[k]` to target `post[k]`. Repeats are kept."""

    def __init__(self, pre: Any, post: Any) -> None:
        ends = [np.atleast_1d(end) for end in (pre, post)]
        if ends[0].shape != ends[1].shape or ends[0].ndim != 1:
            raise ArgumentError(
                f"Pairs needs two lists of equal length, but got shapes {ends[0].shape} and "
                f"{ends[1].shape}."
            )
        if any(end.size and end.dtype.kind not in "iu" for end in ends):
            raise ArgumentError("Pairs needs whole-number indices. Convert with .astype(int).")
        self.pre, self.post = (end.astype(np.int64) for end in ends)

    def expected_count(self, ends: Ends) -> float:
        for name, end, cells in (
            ("pre", self.pre, ends.sources),
            ("post", self.post, ends.targets),
        ):
            if (outside := end[(end < 0) | (end >= len(cells))]).size:
                raise ArgumentError(
                    f"Pairs has {name} index {outside[0]}, but that side has {len(cells)} cells. "
                    "Indices count from 0 within the cells given to connect()."
                )
        return len(self.pre)

    def pairs(self, ends: Ends, generator: Generator) -> Chunks:
        yield self.pre, self.post


class Matrix(Connectivity):
    """A synapse for each nonzero entry of a dense or sparse (sources, targets) matrix."""

    def __init__(self, matrix: Any) -> None:
        self._table = PairTable.of(matrix, "The matrix")

    @property
    def arguments(self) -> dict[str, Any]:
        return {"matrix": self._table.given()}

    def expected_count(self, ends: Ends) -> float:
        self._table.require_shape((len(ends.sources), len(ends.targets)), "The matrix")
        return int((self._table.matrix != 0).sum())

    def pairs(self, ends: Ends, generator: Generator) -> Chunks:
        yield self._table.matrix.nonzero()


class Where(Connectivity):
    """The pairs for which a condition on `i` and `j` holds, such as ``"abs(i - j) < 5"``.

    It may use ``rand()``, for a probability that depends on the pair.
    """

    def __init__(self, condition: str, *, self_connections: bool = False) -> None:
        self._condition, self.self_connections = PairText(condition, "Where"), self_connections

    @property
    def random(self) -> bool:
        return self._condition.draws > 0

    @property
    def arguments(self) -> dict[str, Any]:
        return {"condition": self._condition.text, "self_connections": self.self_connections}

    def expected_count(self, ends: Ends) -> float:
        if (tested := len(ends.sources) * len(ends.targets)) > MAX_PAIRS_TESTED:
            raise ArgumentError(
                f"Where would test {tested:,} pairs; the limit is {MAX_PAIRS_TESTED:,}. Use Pairs."
            )
        return float(self._sample(ends)[1].mean()) * tested if tested else 0

    def picks_only_excluded_pairs(self, ends: Ends) -> bool:
        """As "i == j" does."""
        if self.random or not len(ends.own_cells):
            return False
        block, holds = self._sample(ends)
        if not holds.any() or len(ends.among(block, holds)[0]):
            return False
        return not any(len(pre) for pre, _ in self.pairs(ends, np.random.default_rng(0)))

    def _sample(self, ends: Ends) -> tuple[Integers, Any]:
        block = np.arange(0, len(ends.sources), 1 + len(ends.sources) * len(ends.targets) // _CHUNK)
        generator = np.random.default_rng(0)
        return block, self._condition.at(ends.sources[block, None], ends.targets, generator) != 0

    def pairs(self, ends: Ends, generator: Generator) -> Chunks:
        # Small blocks stay in the cache. But several draws take turns by block, so their size would
        # change what a seed gives.
        for block in ends.blocks(len(ends.targets) * (8 if self._condition.draws < 2 else 1)):
            holds = self._condition.at(ends.sources[block, None], ends.targets, generator)
            yield ends.among(block, holds != 0)
