"""Draws a projection's synapses for each replica, and indexes them for the kernel."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distal import ir
from distal.codegen import Kernel, Table, load_kernel
from distal.errors import ArgumentError
from distal.network import PairTable, PairText, Projection
from distal.runtime.philox import stream_key
from distal.simulation.arguments import Grid, Integers
from distal.simulation.buffers import frozen
from distal.units import Floats

Indices = NDArray[np.uint32]
MAX_SYNAPTIC_DELAY = 2**31


class Tables(NamedTuple):
    """A line for each replica, or one line when nothing is random."""

    starts: Indices
    targets: Indices
    delays: Indices | None
    """In steps, when each synapse has its own."""
    order: Integers | None
    """Users number synapses in the rule's order. If ours differs, this maps theirs to it."""


def _stacked(lines: list[Indices]) -> Indices:
    if len(lines) == 1:
        return frozen(lines[0][None])
    result = np.zeros((len(lines), max(map(len, lines))), dtype=np.uint32)
    for row, line in zip(result, lines, strict=True):
        row[: len(line)] = line
    return frozen(result)


def _stored_order(pre: Indices, delays: Indices | None) -> Integers:
    """By source, then by delay, then as given."""
    keys = pre.astype(np.uint64)
    if delays is not None:
        keys *= int(delays.max(initial=0)) + 1
        keys += delays
    bits = len(pre).bit_length()
    if int(keys.max(initial=0)) >> (64 - bits):
        return np.argsort(keys, kind="stable")
    # Only NumPy's plain sort is vectorised, so each key carries its position in its low bits.
    keys <<= bits
    keys |= np.arange(len(pre), dtype=np.uint32)
    keys.sort()
    keys &= (1 << bits) - 1
    return keys.view(np.int64)


def _starts(cells: Indices, size: int) -> Indices:
    counts = np.zeros(size + 1, np.int64)
    # In pieces, as bincount makes a 64-bit copy.
    for start in range(0, len(cells), step := max(size, 2**22)):
        counts[1:] += np.bincount(cells[start : start + step], minlength=size)
    return counts.cumsum().astype(np.uint32)


class Wiring:
    """Synapses are stored by source, and then by delay. The tables are drawn when first needed."""

    def __init__(self, projection: Projection, grid: Grid, seed: int, identities: Integers) -> None:
        self._projection, self._grid, self._seed = projection, grid, seed
        self._identities = identities.tolist() if projection.random else [0]

    def __deepcopy__(self, memo: object) -> "Wiring":
        return self

    @cached_property
    def tables(self) -> Tables:
        key = stream_key(self._seed, f"{self._projection.name}.#wiring")
        drawn = [self._draw(np.random.Philox(key=key + (k << 64))) for k in self._identities]
        starts, targets, delays, orders = zip(*drawn, strict=True)
        own_delays = None if delays[0] is None else _stacked(list(delays))
        same = orders[0] is None or len(orders[0]) < 2
        return Tables(
            _stacked(list(starts)),
            _stacked(list(targets)),
            own_delays,
            None if same else np.stack(orders),
        )

    def draw(self) -> Tables:
        return self.tables

    @property
    def is_drawn(self) -> bool:
        return "tables" in vars(self)

    @cached_property
    def counts(self) -> Integers:
        """Shaped (line, 1). All-to-all wiring can be counted without being drawn."""
        if self._projection.is_all_to_all:
            return np.array([[self._projection.expected_count()]])
        return self.tables.starts[:, -1:].astype(np.int64)

    @cached_property
    def capacity(self) -> int:
        return int(self.counts.max())

    @cached_property
    def sources(self) -> Indices:
        return _stacked([self._sources(line) for line in range(len(self.tables.starts))])

    @cached_property
    def incoming_starts(self) -> Indices:
        size = self._projection.target.population.size
        return _stacked([_starts(line, size) for line in self._target_lines()])

    @cached_property
    def incoming(self) -> Indices:
        """For each target in turn, its synapses in order, each followed by its source."""
        starts, targets = self.tables[:2]
        pairs = np.zeros((len(starts), 2 * self.capacity), np.uint32)
        given = {"starts": starts, "targets": targets, "next": self.incoming_starts.copy()}
        table = Table((kernel := _transposer()).slots)
        table.fill(given | {"pairs": pairs})
        kernel.run(table.address)
        return frozen(pairs)

    @cached_property
    def cells(self) -> tuple[Integers, ...]:
        """The sources, the targets, and the cells among both that skip themselves."""
        ends = self._projection.ends
        listed = ends.sources, ends.targets, ends.own_cells
        return tuple(frozen(cells.astype(np.int64)) for cells in listed)

    def _draw(
        self, bits: np.random.Philox
    ) -> tuple[Indices, Indices, Indices | None, Integers | None]:
        generator, ends = np.random.Generator(bits), self._projection.ends
        sources, targets = ends.sources.astype(np.uint32), ends.targets.astype(np.uint32)
        chunks = [(sources[a], targets[b]) for a, b in self._projection.rule.pairs(ends, generator)]
        pre, post = map(np.concatenate, zip((sources[:0], targets[:0]), *chunks, strict=True))
        del chunks
        delays, order = self._delays(pre, post, generator), None
        if delays is not None or (pre[1:] < pre[:-1]).any():
            stored = _stored_order(pre, delays)
            post, delays = post[stored], None if delays is None else delays[stored]
            if not self._projection.rule.random:
                order = np.empty_like(stored)
                order[stored] = np.arange(len(stored))
        return _starts(pre, self._projection.source.population.size), post, delays, order

    def _delays(
        self, pre: Indices, post: Indices, generator: np.random.Generator
    ) -> Indices | None:
        delay = self._projection.delay
        if isinstance(delay, float):
            return None
        if isinstance(delay, PairText):
            # In pieces, to save memory, unless that would change the order of several draws.
            pieces, found = 1 + len(pre) // 2**18 * (delay.draws < 2), []
            for ends in zip(np.array_split(pre, pieces), np.array_split(post, pieces), strict=True):
                whole = np.rint(delay.at(*ends, generator) / self._grid.dt)
                found.append(self._steps(self._grid.seconds(whole)))
            return np.concatenate(found)
        if isinstance(delay, PairTable):
            seconds = self._projection.look_up(delay, pre, post)
        elif len(seconds := delay) != len(pre):
            raise ArgumentError(
                f"{self._projection.name!r} has {len(pre)} synapses, but {len(delay)} delays."
            )
        return self._steps(seconds)

    def _steps(self, seconds: Floats) -> Indices:
        what = f"A delay of {self._projection.name!r}"
        steps = self._grid.steps_in(seconds, what)
        if steps.max(initial=0) > MAX_SYNAPTIC_DELAY:
            raise ArgumentError(f"{what} is over the limit of {MAX_SYNAPTIC_DELAY:,} steps.")
        return steps.astype(np.uint32)

    def _sources(self, line: int) -> Indices:
        degrees = np.diff(self.tables.starts[line])
        return np.repeat(np.arange(len(degrees), dtype=np.uint32), degrees)

    def _target_lines(self) -> list[Indices]:
        starts, targets = self.tables[:2]
        return [line[:count] for line, count in zip(targets, starts[:, -1], strict=True)]


ROLES: dict[str, Callable[[Wiring], Any]] = {
    "starts": lambda wiring: wiring.tables.starts,
    "targets": lambda wiring: wiring.tables.targets,
    "delays": lambda wiring: wiring.tables.delays,
    "sources": lambda wiring: wiring.sources,
    "incoming": lambda wiring: wiring.incoming,
    "incoming starts": lambda wiring: wiring.incoming_starts,
    "source cells": lambda wiring: wiring.cells[0],
    "target cells": lambda wiring: wiring.cells[1],
    "own cells": lambda wiring: wiring.cells[2],
}
"""The buffers that kernels can ask for."""


@cache
def _transposer() -> Kernel:
    """A counting sort, whose time grows only in proportion to the synapses."""
    with ir.define("transpose") as function, ir.loop(0, ir.length("starts")) as line:
        starts, targets, following, pairs = (
            ir.entry(name, ir.INT32, line) for name in ("starts", "targets", "next", "pairs")
        )
        with ir.loop(0, ir.length("starts", 1) - 1) as pre:
            first, last = (ir.convert(starts[pre + k], ir.INT) for k in (0, 1))
            with ir.loop(first, last) as synapse:
                post = ir.convert(targets[synapse], ir.INT)
                place = ir.convert(following[post], ir.INT)
                following[post] += 1
                pairs[2 * place] = ir.convert(synapse, ir.INT32)
                pairs[2 * place + 1] = ir.convert(pre, ir.INT32)
    return load_kernel([function])
