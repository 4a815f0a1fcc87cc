"""What an array of numbers holds: trains side by side, a raster, or neurons beside times."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from distal.analysis.offers import Found, Reading, groups, named_as, note
from distal.analysis.rasters import in_raster, is_clock, is_raster, is_whole, without_padding
from distal.analysis.trains import Train
from distal.errors import ArgumentError

_NEARLY_ALL = 0.95


def in_matrix(
    name: str, values: Any, reading: Reading, clock: Any = None, row_names: Sequence[str] = ()
) -> Found:
    """The trains of a NumPy array. A `clock` holds the times of a raster's bins."""
    values = np.atleast_1d(values.squeeze() if values.size else values.reshape(-1))
    if not reading.series and (raster := _as_raster(values, reading, clock)):
        yield from in_raster(name, *raster)
    elif values.ndim != 2:
        yield from reading.offer(name, [values])
    elif not (reading.series or reading.layout) and (labels := _label_lines(values)):
        yield from _in_events(name, values, labels, reading)
    else:
        by_rows = trains_are_rows(name, values, reading)
        lines = values if by_rows else values.T
        trains = [without_padding(line) if reading.series else _times(line) for line in lines]
        if reading.each == "trial" or (not reading.each and named_as(name) == "trial"):
            yield from reading.offer(name, trains)
            return
        names = row_names if by_rows and row_names else [f"{name}[{n}]" for n in range(len(lines))]
        for own, times in zip(names, trains, strict=True):
            yield from reading.offer(own, [times])


def _as_raster(values: Any, reading: Reading, clock: Any) -> tuple[Any, Reading, Any] | None:
    """The counts, how they lie, and their clock, which may be the first row or column."""
    for layout, lines in (("rows", values), ("columns", values.T)) if values.ndim == 2 else ():
        if is_clock(lines[0]) and is_raster(lines[1:]):
            counts = lines[1:] if layout == "rows" else lines[1:].T
            return counts.squeeze(), replace(reading, layout=layout), lines[0]
    return (values, reading, clock) if is_raster(values) else None


def _times(line: Any) -> Any:
    """Trains of unequal length are padded with NaN, or with the zeros that MATLAB starts from."""
    line = without_padding(line)
    end = np.flatnonzero(line).max(initial=-1) + 1
    # Times that are aligned to an event may well end at 0.
    ends_at_zero = 0 < end == len(line) - 1 and line[end - 1] < 0
    return line if ends_at_zero else line[:end]


def rising(lines: Any) -> float:
    """The share of steps along the rows that go up, leaving aside padding."""
    earlier, later = lines[..., :-1], lines[..., 1:]
    counted = (earlier != 0) & (later != 0) & ~np.isnan(earlier) & ~np.isnan(later)
    return float((later > earlier)[counted].mean()) if counted.any() else 1.0


def _gaps(lines: Any) -> int:
    """How many rows have a value after an empty place, which padding never has."""
    empty = np.isnan(lines)
    return int((empty[:, :-1] & ~empty[:, 1:]).any(axis=1).sum())


def trains_are_rows(name: str, values: Any, reading: Reading, usual: bool | None = None) -> bool:
    """Times rise along a train. If they rise both ways, trains lie along the longer side."""
    if reading.layout:
        return reading.layout == "rows"
    by_rows = values.shape[1] >= values.shape[0] if usual is None else usual
    if reading.series:
        return by_rows
    lines = values if by_rows else values.T
    along, across = rising(lines), rising(lines.T)
    if across < _NEARLY_ALL or len(lines) < 3 or _gaps(lines.T) > _gaps(lines):
        return by_rows
    if along < _NEARLY_ALL or (_gaps(lines) > 1 and not _gaps(lines.T)):
        return not by_rows
    if len(lines) > 4 and usual is None:
        own, other = ("row", "columns") if by_rows else ("column", "rows")
        note(
            f"The times in {name!r} rise both ways, and each {own} is read as a train. "
            + reading.advice(f"If the trains are its {other}, add --layout {other}.")
        )
    return by_rows


def is_labels(line: Any) -> bool:
    """Whether a line holds whole numbers that often fail to rise, as those of neurons do."""
    line = _times(line)
    return len(line) > 2 and is_whole(line) and (line[1:] <= line[:-1]).mean() > 1 / 3


def _label_lines(values: Any) -> list[int]:
    """Which of a few long lines label the others. Short trains side by side have none."""
    lines = values if values.shape[1] > values.shape[0] else values.T
    padded = np.isnan(lines).any() or not lines[-1].any()
    if padded or len(lines) > 8 or (len(lines) > 4 and rising(lines.T) > _NEARLY_ALL):
        return []
    return [number for number, line in enumerate(lines) if is_labels(line)]


def _in_events(name: str, values: Any, labels: list[int], reading: Reading) -> Found:
    """A neuron's number beside each time, as simulators write them."""
    line, lines = ("row", values) if values.shape[1] > values.shape[0] else ("column", values.T)
    fits = [n for n in labels if len(lines) == 2 and _tells_apart(lines[n], lines[1 - n])]
    if len(fits) != 1:
        yield name, partial(_refuse_labels, name, line, labels[0])
        return
    (owner,) = fits
    trains = {label: lines[1 - owner][at] for label, at in groups(lines[owner]).items()}
    each = reading.each or "neuron"
    text = f"Its {line} {owner + 1} is read as the {each}, and the other as the time."
    if not reading.each:
        text += " " + reading.advice("If it counts trials, add --each trial.")
    note(f"{name!r} has no header. {text}")
    if each == "trial":
        yield from reading.offer(name, list(trains.values()))
        return
    for label, times in trains.items():
        yield from reading.offer(label, [times])


def _tells_apart(labels: Any, times: Any) -> bool:
    """Whether the times of each label rise."""
    order = np.argsort(labels, kind="stable")
    labels, times = labels[order], times[order]
    rises = (times[1:] > times[:-1])[labels[1:] == labels[:-1]]
    return bool(2 * len(rises) >= len(labels) and rises.mean() > 0.9)


def _refuse_labels(name: str, line: str, number: int) -> Train:
    raise ArgumentError(
        f"{name!r} has no header, and its {line} {number + 1} holds labels and not spike times. "
        "Add a first row with names such as 'neuron', 'trial' and 'time'. If there are no labels, "
        "add --layout rows or --layout columns, or --series for intervals or samples."
    )
