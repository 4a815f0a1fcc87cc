"""Random numbers for tasks and initial values, under the same seed rule as the noise."""

import math
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal import units
from distal.codegen import over_arrays
from distal.errors import ArgumentError, require_count
from distal.runtime.philox import philox, stream_key
from distal.simulation.arguments import Integers, broadcasts
from distal.units import Floats

Size = int | tuple[int, ...] | None
_PIECE = 12_000


def uniforms(key: int, elements: Integers, identities: Integers, draw: int) -> Floats:
    """Numbers in (0, 1) with 52 random bits, for elements and replica ids that broadcast."""
    pairs = [np.array(part, dtype=np.uint64, ndmin=2) for part in (elements, identities)]
    stream, block = np.array([[key], [draw]], dtype=np.uint64)
    # Philox makes a hundred temporary arrays, which stay in the cache only if they are short.
    with np.nditer(
        [*pairs, None],
        ["external_loop", "buffered", "zerosize_ok"],
        op_dtypes=[np.uint64, np.uint64, np.float64],
        order="C",
        buffersize=_PIECE,
    ) as pieces:
        for element, identity, fractions in pieces:
            high, low, _, _ = philox(stream, element, identity, block)
            fractions[:] = (((high << np.uint64(20)) | (low >> np.uint64(12))) + 0.5) * 2.0**-52
        return pieces.operands[2]


def to_normal(fractions: Floats) -> Floats:
    return over_arrays("normal_quantile", fractions)


class Draws:
    """A named stream of random numbers, from `Simulation.random`.

    Results have the replica axis first, followed by `size`, and so do arguments that are arrays.
    What a replica gets depends on the seed, the name, its id and the number of earlier calls on
    this name. Draw for all replicas each time, and ignore the values that some do not need.
    """

    def __init__(self, seed: int, name: str, identities: Integers, calls: Counter[str]) -> None:
        self._key = stream_key(seed, f"#task:{name}")
        self._name, self._identities, self._calls = name, identities, calls

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Size = None) -> Any:
        """Numbers or quantities from `low` up to `high`."""
        (start, end), unit = _in_one_unit(low=low, high=high)
        shape, (start, end) = self._align(size, low=start, high=end)
        return units.attach(start + (end - start) * self._next(shape), unit)

    def normal(self, mean: Any = 0.0, deviation: Any = 1.0, size: Size = None) -> Any:
        (centre, spread), unit = _in_one_unit(mean=mean, deviation=deviation)
        shape, (centre, spread) = self._align(size, mean=centre, deviation=spread)
        return units.attach(centre + spread * to_normal(self._next(shape)), unit)

    def integers(self, low: Any, high: Any = None, size: Size = None) -> Integers:
        """Whole numbers from `low` up to, but not including, `high`; or from 0 up to `low`."""
        low, high = (0, low) if high is None else (low, high)
        shape, (start, end) = self._align(size, low=_whole(low, "low"), high=_whole(high, "high"))
        if ((end <= start) | (end - start > 2**40)).any():
            raise ArgumentError(f"high must exceed low by 1 to 2**40, but got {low} and {high}.")
        return np.asarray(start + ((end - start) * self._next(shape)).astype(np.int64))

    def choice(self, options: Any, size: Size = None, replace: bool = True, p: Any = None) -> Any:
        """Items of `options`, or of range(options). `p` is one list, or one a replica."""
        if not np.iterable(options):
            options = np.arange(require_count(options, "The number of options"))
        options = _as_array(options)
        count, (shape, _) = len(options), self._align(size)
        weights = np.atleast_2d(np.ones(count) / max(count, 1) if p is None else p).astype(float)
        fits = weights.shape in ((1, count), (shape[0], count))
        if not fits or (weights < 0).any() or not np.allclose(weights.sum(axis=1), 1):
            raise ArgumentError(f"choice needs options, and {count} probabilities that sum to 1.")
        wanted = math.prod(shape[1:])
        if not replace:
            if wanted > (possible := (weights > 0).sum(axis=1).min()):
                raise ArgumentError(f"Cannot choose {wanted} of {possible} without replacement.")
            # The first to finish in a race of exponential clocks.
            finish = weights / over_arrays("log", self._next((shape[0], count)))
            return options[np.argsort(finish, axis=1, kind="stable")[:, :wanted].reshape(shape)]
        edges = weights.cumsum(axis=1) / weights.cumsum(axis=1)[:, -1:]
        fractions = self._next(shape)
        if len(edges) == 1:
            return options[edges[0].searchsorted(fractions)]
        return options[np.array([e.searchsorted(f) for e, f in zip(edges, fractions, strict=True)])]

    def binomial(self, n: Any, p: Any, size: Size = None) -> Integers:
        from scipy.stats import binom

        chance = units.magnitude(p, units.ONE, "p")
        shape, (trials, chance) = self._align(size, n=_whole(n, "n"), p=chance)
        if (trials < 0).any() or not ((chance >= 0) & (chance <= 1)).all():
            raise ArgumentError(f"binomial needs n >= 0 and 0 <= p <= 1, but got {n} and {p}.")
        return np.asarray(binom.ppf(self._next(shape), trials, chance), dtype=np.int64)

    def _align(
        self, size: Size, **arguments: NDArray[Any]
    ) -> tuple[tuple[int, ...], list[NDArray[Any]]]:
        """The result's shape, and the arguments with axes added after their own."""
        inner: Any = () if size is None else size if isinstance(size, tuple | list) else (size,)
        shape = (len(self._identities), *(require_count(n, "size", least=0) for n in inner))
        rank = max([len(shape), *(a.ndim for a in arguments.values() if size is None)])
        shape += (1,) * (rank - len(shape))
        padded = [a.reshape(a.shape + (1,) * (rank - a.ndim)) for a in arguments.values()]
        for name, array in zip(arguments, padded, strict=True):
            if size is None:
                shape = (shape[0], *map(max, shape[1:], array.shape[1:]))
            if not broadcasts(array.shape, shape):
                raise ArgumentError(
                    f"{name} has shape {arguments[name].shape}, which does not fit the result's "
                    f"{shape}. The replica axis comes first."
                )
        return shape, padded

    def _next(self, shape: tuple[int, ...]) -> Floats:
        elements, draw = np.arange(math.prod(shape[1:])), self._calls[self._name]
        self._calls[self._name] += 1
        return uniforms(self._key, elements, self._identities[:, None], draw).reshape(shape)


def _as_array(options: Any) -> Any:
    if isinstance(options, np.ndarray) or hasattr(options, "magnitude"):
        return options
    if isinstance(options, set | frozenset):
        raise ArgumentError("A set has no order, so choices from it would not repeat. Give a list.")
    if any(hasattr(item, "magnitude") for item in options):
        return units.attach(*units.split(list(options), "The options"))
    try:
        return np.asarray(list(options))
    except ValueError:
        raise ArgumentError(
            "The options have unequal lengths. Choose among their indices."
        ) from None


def _in_one_unit(**values: Any) -> tuple[list[Floats], units.Unit]:
    given = [units.split(value, name)[1] for name, value in values.items()]
    unit = next((unit for unit in given if unit != units.ONE), units.ONE)
    return [units.magnitude(value, unit, name) for name, value in values.items()], unit


def _whole(value: Any, what: str) -> Integers:
    numbers = units.magnitude(value, units.ONE, what)
    if not (np.isfinite(numbers) & (numbers == np.rint(numbers))).all():
        raise ArgumentError(f"{what} must be a whole number, but got {value}.")
    return numbers.astype(np.int64)
