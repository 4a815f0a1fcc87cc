"""Draws a projection's synapses for each replica, and indexes them for the kernel."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from distal.network import Projection
from distal.runtime.philox import stream_key
from distal.simulation.arguments import Integers

Indices = NDArray[np.uint32]


def _stacked(lines: list[Indices]) -> Indices:
    result = np.zeros((len(lines), max(map(len, lines))), dtype=np.uint32)
    for row, line in zip(result, lines, strict=True):
        row[: len(line)] = line
    return result


def _starts(cells: NDArray[np.integer], size: int) -> Indices:
    return np.concatenate([[0], np.bincount(cells, minlength=size).cumsum()]).astype(np.uint32)


class Wiring:
    """Tables with a line for each replica, or one line when the rule is not random.

    Synapses are stored sorted by source. Users number them in the rule's order, and `order` maps
    their numbers to ours when the two differ.
    """

    def __init__(
        self, starts: Indices, targets: Indices, order: Integers | None, target_size: int
    ) -> None:
        self.starts, self.targets, self.order, self.target_size = (
            starts,
            targets,
            order,
            target_size,
        )
        self.counts = starts[:, -1:].astype(np.int64)
        self.capacity = targets.shape[1]

    @staticmethod
    def draw(projection: Projection, seed: int, identities: Integers) -> "Wiring":
        rule, source, target = projection.rule, projection.source, projection.target
        key = stream_key(seed, f"{projection.name}.#wiring")
        forbidden, order = projection.forbidden_targets(), None
        starts, targets = [], []
        for identity in identities.tolist() if rule.random else [0]:
            generator = np.random.Generator(np.random.Philox(key=key + (identity << 64)))
            chosen = rule.pairs(forbidden, len(target), generator)
            pre = source.indices.astype(np.uint32)[chosen[0]]
            post = target.indices.astype(np.uint32)[chosen[1]]
            del chosen
            if (pre[1:] < pre[:-1]).any():
                by_source = np.argsort(pre, kind="stable")
                post = post[by_source]
                order = None if rule.random else np.argsort(by_source)
            starts.append(_starts(pre, source.population.size))
            targets.append(post)
        return Wiring(_stacked(starts), _stacked(targets), order, target.population.size)

    def __deepcopy__(self, memo: object) -> "Wiring":
        return self

    @cached_property
    def sources(self) -> Indices:
        return _stacked([self._sources(line) for line in range(len(self.starts))])

    @cached_property
    def incoming_starts(self) -> Indices:
        return _stacked([_starts(line, self.target_size) for line in self._target_lines()])

    @cached_property
    def incoming(self) -> Indices:
        lines = []
        for line, targets in enumerate(self._target_lines()):
            # NumPy sorts 16-bit integers by radix, several times as fast.
            small = targets.astype(np.min_scalar_type(self.target_size))
            synapses = np.argsort(small, kind="stable").astype(np.uint32)
            lines.append(np.stack([synapses, self._sources(line)[synapses]], axis=1).ravel())
        return _stacked(lines)

    def _sources(self, line: int) -> Indices:
        degrees = np.diff(self.starts[line])
        return np.repeat(np.arange(len(degrees), dtype=np.uint32), degrees)

    def _target_lines(self) -> list[Indices]:
        return [line[:count] for line, count in zip(self.targets, self.counts[:, 0], strict=True)]
