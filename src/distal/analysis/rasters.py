"""Spikes as 0 and 1 in bins of time."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from distal.analysis.offers import Found, Reading, named_as, note
from distal.analysis.trains import Train
from distal.errors import ArgumentError


def is_raster(values: Any) -> bool:
    """Whether these count spikes in bins: several are 0, and most of the others are 1."""
    if np.count_nonzero(values) > values.size - 2 or max(values.shape, default=0) < 3:
        return False
    counts = values[values != 0]
    counts = counts[~np.isnan(counts)]
    return is_whole(counts) and (counts > 0).all() and 2 * (counts == 1).sum() >= len(counts)


def is_whole(values: Any) -> bool:
    return values.dtype.kind in "biu" or bool((values == np.floor(values)).all())


def is_clock(values: Any) -> bool:
    """Whether a vector rises in steps that are equal, as far as its digits go."""
    if values.ndim != 1 or len(values) < 3 or not np.isfinite(values).all():
        return False
    steps = np.diff(values.astype(float))
    return bool(steps.min() > 0.9 * steps.max() > 0)


def binned(name: str, trials: Sequence[Any], clock: Any = None, seconds: bool = False) -> Train:
    """A train from the counts of each trial. Without a `clock`, its times are the bins' numbers."""
    start, width = 0.0, 1.0
    if clock is not None:
        # The ends give the width more exactly than times that were each rounded.
        start, width = float(clock[0]), (float(clock[-1]) - float(clock[0])) / (len(clock) - 1)
    times, spans = [], []
    for number, counts in enumerate(trials, start=1):
        counts = without_padding(counts)
        bins = np.flatnonzero(counts)
        if len(odd := bins[counts[bins] != 1]):
            raise ArgumentError(
                f"Train {name!r}{f', trial {number}' * (len(trials) > 1)}: bin {odd[0] + 1} holds "
                f"{counts[odd[0]]:g}, but a raster must hold 0 or 1. Give finer bins or spike "
                "times, or analyse the counts themselves with --series (series=True)."
            )
        times.append(start + width * bins)
        spans.append((start, start + width * len(counts)))
    return Train(name, times, spans, seconds=seconds and clock is not None)


def without_padding(line: Any) -> Any:
    """A line that is shorter than those beside it ends in NaN."""
    if line.dtype.kind != "f":
        return line
    return line[: np.flatnonzero(~np.isnan(line)).max(initial=-1) + 1]


def in_raster(name: str, counts: Any, reading: Reading, clock: Any = None) -> Found:
    """Time runs along the side that fits the clock, or else along the longest."""
    fitting = [] if clock is None else [n for n in counts.shape if 0 <= len(clock) - n <= 1]
    bins = max(fitting or counts.shape)
    time = max(axis for axis, side in enumerate(counts.shape) if side == bins)
    if counts.ndim == 2 and reading.layout:
        time = int(reading.layout == "rows")
    if clock is not None and not 0 <= len(clock) - counts.shape[time] <= 1:
        clock = None
    counts = np.moveaxis(counts, time, -1)
    build = partial(binned, clock=clock, seconds=reading.seconds)
    if counts.ndim == 1:
        yield name, partial(build, name, [counts])
        return
    if counts.ndim == 2:
        each = reading.each or named_as(name) or "trial"
        if not (reading.each and reading.layout):
            _say_how_read(name, counts.shape, reading, each, by_rows=time == 1)
        if each == "trial":
            yield name, partial(build, name, counts)
            return
        counts = counts[:, None]
    elif counts.ndim > 3 or not reading.layout:
        yield name, partial(_refuse_block, name, counts.shape)
        return
    elif reading.layout == "columns":
        counts = counts.swapaxes(0, 1)
    for number, trials in enumerate(counts):
        yield f"{name}[{number}]", partial(build, f"{name}[{number}]", trials)


def _say_how_read(
    name: str, shape: tuple[int, ...], reading: Reading, each: str, by_rows: bool
) -> None:
    line, across = ("row", "columns") if by_rows else ("column", "rows")
    what, other = ("trials of one neuron", "neuron") if each == "trial" else ("neurons", "trial")
    advice = f"If each is a {other}, add --each {other}; for trains in {across}, --layout {across}."
    note(
        f"{name!r} is read as a raster of {shape[1]} bins, whose {line}s are {shape[0]} {what}. "
        + reading.advice(advice)
    )


def _refuse_block(name: str, shape: tuple[int, ...]) -> Train:
    raise ArgumentError(
        f"{name!r} is a raster of {' by '.join(map(str, shape[:-1]))} lines of {shape[-1]} bins. "
        "It may have neurons and trials: add --layout rows if the neurons come first, or --layout "
        "columns if the trials do."
    )
