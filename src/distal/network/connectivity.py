"""Rules that say which sources connect to which targets.

Sources and targets are counted within the cells given to `Network.connect`.
"""

import numbers
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from distal.errors import ArgumentError, require_count

Integers = NDArray[np.int64]


class Connectivity(ABC):
    random: ClassVar[bool] = False
    self_connections: bool = True

    @abstractmethod
    def expected_count(self, own: Integers, targets: int) -> float:
        """The number of synapses to expect. Refuses cells that do not fit the rule."""

    @abstractmethod
    def pairs(
        self, own: Integers, targets: int, generator: np.random.Generator
    ) -> tuple[Integers, Integers]:
        """`own` holds, for each source, the one target that it must avoid, or `targets`."""


def _skip_own(pre: Integers, choice: Integers, own: Integers) -> tuple[Integers, Integers]:
    return pre, choice + (choice >= own[pre])


@dataclass(frozen=True)
class FixedOutdegree(Connectivity):
    """Each source reaches `n` different targets, drawn at random."""

    n: int
    _: KW_ONLY
    self_connections: bool = False
    random: ClassVar[bool] = True

    def __post_init__(self) -> None:
        require_count(self.n, "The out-degree", least=0)

    def expected_count(self, own: Integers, targets: int) -> float:
        available = targets - int((own < targets).any())
        if self.n > available:
            raise ArgumentError(
                f"FixedOutdegree({self.n}) needs {self.n} different targets for each source, but "
                f"there are {available}. Lower it, or add targets."
            )
        return self.n * len(own)

    def pairs(
        self, own: Integers, targets: int, generator: np.random.Generator
    ) -> tuple[Integers, Integers]:
        available = targets - (own < targets)
        chosen = np.empty((len(own), self.n), dtype=np.int64)
        for row, count in zip(chosen, available.tolist(), strict=True):
            row[:] = generator.choice(count, self.n, replace=False, shuffle=False)
        chosen.sort(axis=1)
        return _skip_own(np.repeat(np.arange(len(own)), self.n), chosen.ravel(), own)


@dataclass(frozen=True)
class FixedProbability(Connectivity):
    """Each pair is connected with probability `p`."""

    p: float
    _: KW_ONLY
    self_connections: bool = False
    random: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if not isinstance(self.p, numbers.Real) or not 0 <= float(self.p) <= 1:
            raise ArgumentError(f"FixedProbability needs a number from 0 to 1, but got {self.p!r}.")

    def expected_count(self, own: Integers, targets: int) -> float:
        return self.p * len(own) * targets

    def pairs(
        self, own: Integers, targets: int, generator: np.random.Generator
    ) -> tuple[Integers, Integers]:
        # Drawing the gaps between connected pairs takes time in proportion to the synapses.
        total, last, found = len(own) * targets, -1, [np.empty(0, dtype=np.int64)]
        while self.p > 0 and last < total:
            gaps = generator.geometric(self.p, min(2**20, int(1.1 * self.p * total) + 16))
            found.append(last + np.minimum(gaps, total + 1).cumsum())
            last = int(found[-1][-1])
        flat = np.concatenate(found)
        pre, post = np.divmod(flat[flat < total], targets)
        allowed = post != own[pre]
        return pre[allowed], post[allowed]


@dataclass(frozen=True, kw_only=True)
class AllToAll(Connectivity):
    """Every source reaches every target, itself included unless told otherwise."""

    self_connections: bool = True

    def expected_count(self, own: Integers, targets: int) -> float:
        return len(own) * targets

    def pairs(
        self, own: Integers, targets: int, generator: np.random.Generator
    ) -> tuple[Integers, Integers]:
        pre, post = np.nonzero(np.arange(targets) != own[:, None])
        return pre, post


@dataclass(frozen=True)
class OneToOne(Connectivity):
    """The k-th source reaches the k-th target."""

    def expected_count(self, own: Integers, targets: int) -> float:
        if len(own) != targets:
            raise ArgumentError(
                f"OneToOne needs as many sources as targets, but got {len(own)} and {targets}. "
                "Slice the larger side, or use AllToAll."
            )
        return targets

    def pairs(
        self, own: Integers, targets: int, generator: np.random.Generator
    ) -> tuple[Integers, Integers]:
        return np.arange(targets), np.arange(targets)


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

    def expected_count(self, own: Integers, targets: int) -> float:
        for name, end, count in (("pre", self.pre, len(own)), ("post", self.post, targets)):
            if (outside := end[(end < 0) | (end >= count)]).size:
                raise ArgumentError(
                    f"Pairs has {name} index {outside[0]}, but that side has {count} cells. "
                    "Indices count from 0 within the cells given to connect()."
                )
        return len(self.pre)

    def pairs(
        self, own: Integers, targets: int, generator: np.random.Generator
    ) -> tuple[Integers, Integers]:
        return self.pre, self.post
