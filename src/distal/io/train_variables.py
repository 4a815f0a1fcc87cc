"""Which of a file's named arrays hold spikes, and which cells are trials of one neuron.

A variable is an array of numbers, a dict (a structure), or an array of objects (cells, or several
structures). Text and the like are passed over.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from distal.analysis.matrices import in_matrix, is_labels, rising
from distal.analysis.offers import (
    Builder,
    Found,
    Reading,
    as_trials,
    groups,
    in_spans,
    listed,
    named_as,
    note,
)
from distal.analysis.rasters import is_clock, is_raster, is_whole
from distal.analysis.sources import in_time_series
from distal.analysis.trains import first_of_repeats
from distal.io import train_names
from distal.io.headers import key, keys_of

# Brian2 has t and i, pynapple t and index, and Kilosort's MATLAB tools st and clu.
_TIME = (*train_names.TIME, "st", "ts", "spike t")
_NEURON = (*train_names.NEURON, "i", "index", "indices", "id", "ids", "clu", "spike i")
_CLOCK = re.compile(r"^t$|^t_?(?:vec|axis|ms|s)|time|bin|edge", re.I)
_ABOUT_TRIALS = re.compile(r"trial|stim|cond|direction|choice", re.I)
_DENSE = 0.2
"""A 0/1 vector with a larger share of ones is more likely to label trials than to mark spikes."""


def in_variables(variables: dict[str, Any], reading: Reading) -> Found:
    if str(variables.get("type")) in ("['Ts']", "['TsGroup']") and not reading.series:
        return _in_pynapple_file(variables, reading)
    if str(variables.get("type")) in ("['Tsd']", "['TsdFrame']"):
        return _in_saved_tsd(variables, reading)
    walk = _Walk(reading)
    found = list(walk.structure("", variables, None))
    if walk.passed_over:
        note(f"Left out, as they hold no spikes: {listed(dict.fromkeys(walk.passed_over))}.")
    for text in list(dict.fromkeys(walk.doubts))[:3]:
        note(text)
    return iter(found)


def _in_pynapple_file(arrays: dict[str, Any], reading: Reading) -> Found:
    times, spans = arrays["t"], np.column_stack([arrays["start"], arrays["end"]])
    places = groups(arrays["index"]) if "index" in arrays else {"train": np.arange(len(times))}
    for name in map(str, arrays.get("keys", places)):
        yield name, partial(in_spans, name, reading.kept(times[places.get(name, [])]), spans)


def _in_saved_tsd(arrays: dict[str, Any], reading: Reading) -> Found:
    times, values = arrays["t"], arrays["d"]
    spans, names = np.column_stack([arrays["start"], arrays["end"]]), ["train"]
    if reading.series and values.ndim == 2:
        # Names other than numbers are pickled, and so are not loaded.
        names = [str(own) for own in arrays.get("columns", range(values.shape[1]))]
    if reading.drop_repeats:
        first = first_of_repeats(times)
        times, values = times[first], values[first]
    return in_time_series(str(arrays["type"][0]), names, times, values, spans, reading.series)


def _is_numbers(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biuf"


def _is_cells(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == object


def _is_scalar(value: Any) -> bool:
    return _is_numbers(value) and value.size == 1


def _named(vectors: dict[str, Any], names: Iterable[str]) -> list[str]:
    return [own for name in names for own in vectors if key(name) in keys_of(own)]


@dataclass
class _Walk:
    reading: Reading
    passed_over: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    def structure(self, path: str, fields: dict[str, Any], within: str | None) -> Found:
        """`within` is what the cells around it are: "neuron", "trial", "unknown" or None."""
        prefix = f"{path}." * bool(path)
        arrays = {name: own.squeeze() for name, own in fields.items() if _is_numbers(own)}
        clock, others = None, []
        if not self.reading.series:
            if events := _events(arrays):
                yield from self._in_events(path, *(arrays.get(name) for name in events))
                size = arrays[events[0]].size
                others = [n for n, own in arrays.items() if n in events or size in own.shape]
                self.passed_over += [prefix + name for name in others if name not in events]
            clock, idle = _without_spikes(fields, arrays, lone_spikes=within is not None)
            self.passed_over += [prefix + name for name in idle if name not in others]
            others += idle
        described = [own.size for name, own in fields.items() if _describes_trials(name, own)]
        for name, value in fields.items():
            if name not in others:
                yield from self._variable(prefix + name, value, within, clock, described)

    def _in_events(self, path: str, times: Any, neurons: Any, trials: Any) -> Found:
        """Every neuron gets every trial, so that one without spikes still counts."""
        trials = np.zeros(len(times)) if trials is None else trials
        every = list(groups(trials))
        owners = {"": np.arange(len(times))} if neurons is None else groups(neurons)
        for label, places in owners.items():
            own = groups(trials[places])
            name = ".".join(filter(None, (path, label))) or "train"
            yield from self.reading.offer(name, [times[places[own.get(n, [])]] for n in every])

    def _variable(
        self, name: str, value: Any, within: str | None, clock: Any, described: list[int]
    ) -> Found:
        if isinstance(value, dict):
            yield from self.structure(name, value, within)
        elif _is_cells(value):
            yield from self._in_cells(name, np.atleast_1d(value.squeeze()), within, described)
        elif _is_numbers(value):
            reading = self.reading
            if within in ("neuron", "trial"):
                reading = replace(reading, each="trial" if within == "neuron" else "neuron")
            yield from in_matrix(name, value, reading, clock)

    def _in_cells(self, name: str, cells: Any, within: str | None, described: list[int]) -> Found:
        cells = self._without_scalar_fields(name, cells)
        if cells.ndim == 2 and (layout := self._layout(name, cells.shape, described)):
            for number, trials in enumerate(cells if layout == "rows" else cells.T, start=1):
                index = f"{number},:" if layout == "rows" else f":,{number}"
                yield from self._in_trials(f"{name}{{{index}}}", trials)
            return
        each = self._each(name, cells, within, described) if cells.ndim == 1 else None
        if each == "trial":
            yield from self._in_trials(name, cells)
            return
        count = 0
        for number, cell in enumerate(cells.reshape(-1, order="F"), start=1):
            for found in self._variable(f"{name}{{{number}}}", cell, each or "unknown", None, []):
                count += 1
                yield found
        if each is None and count > 1 and not any(map(_is_cells, cells.flat)):
            advice = "If they are trials of one neuron, add --each trial."
            if cells.ndim == 2:
                advice = (
                    "If each row or column is one neuron's trials, add --layout rows or columns."
                )
            self.doubts.append(f"Each cell of {name!r} is read as a neuron. {advice}")

    def _in_trials(self, name: str, cells: Any) -> Found:
        """What has the same name in each cell is one train."""
        parts: dict[str, list[Builder]] = defaultdict(list)
        for cell in cells:
            for own, build in self._variable(name, cell, "trial", None, []):
                parts[own].append(build)
        for own, builders in parts.items():
            yield from as_trials(own, builders)

    def _each(self, name: str, cells: Any, within: str | None, described: list[int]) -> str | None:
        """Whether a row of cells holds neurons or trials, if anything tells."""
        if self.reading.each and not any(map(_holds_cells, cells)):
            return "neuron" if within == "trial" else self.reading.each
        if within in ("neuron", "trial"):
            return "trial" if within == "neuron" else "neuron"
        if said := named_as(name):
            return said
        if self.reading.series:
            return "neuron"
        # Only times that are aligned to an event are negative.
        aligned = sum(_is_numbers(cell) and bool((cell < 0).any()) for cell in cells)
        return "trial" if len(cells) in described or 2 * aligned > len(cells) else None

    def _layout(self, name: str, shape: tuple[int, int], described: list[int]) -> str | None:
        """Whether each of the rows or of the columns of a matrix of cells is one neuron."""
        if self.reading.layout or (shape[0] in described) == (shape[1] in described):
            return self.reading.layout
        return "rows" if shape[1] in described else "columns"

    def _without_scalar_fields(self, name: str, cells: Any) -> Any:
        """A field with one number in every structure describes them, as a trial's stimulus does."""
        if (
            self.reading.series
            or cells.size < 2
            or not all(isinstance(c, dict) for c in cells.flat)
        ):
            return cells
        scalars = [f for f in cells.flat[0] if all(_is_scalar(c.get(f)) for c in cells.flat)]
        self.passed_over += [f"{name}.{own}" for own in scalars]
        kept = ({f: own for f, own in cell.items() if f not in scalars} for cell in cells.flat)
        return np.fromiter(kept, object, cells.size).reshape(cells.shape)


def _holds_cells(value: Any) -> bool:
    return _is_cells(value) or (isinstance(value, dict) and any(map(_holds_cells, value.values())))


def _describes_trials(name: str, value: Any) -> bool:
    return _is_numbers(value) and value.squeeze().ndim == 1 and bool(_ABOUT_TRIALS.search(name))


def _events(arrays: dict[str, Any]) -> tuple[str, str, str] | None:
    """The names of a vector of times, and of those with each time's neuron and trial, or ""."""
    vectors = {name: own for name, own in arrays.items() if own.ndim == 1}
    for time in _named(vectors, _TIME):
        beside = {
            name: own
            for name, own in vectors.items()
            if name != time and len(own) == len(vectors[time]) and is_whole(own)
        }
        if is_raster(vectors[time]) or is_clock(vectors[time]):
            continue
        neuron, trial = ([*_named(beside, names), ""][0] for names in (_NEURON, train_names.TRIAL))
        if neuron or trial:
            return time, neuron, trial
    return None


def _without_spikes(
    fields: dict[str, Any], arrays: dict[str, Any], lone_spikes: bool
) -> tuple[Any, list[str]]:
    """The time axis if there is one, and the names of it, of signals, and of what labels trials."""
    rasters = {name: own for name, own in arrays.items() if is_raster(own)}
    clock_name = next((name for name in arrays if _is_time_axis(name, arrays, rasters)), None)
    clock = arrays.get(clock_name or "")
    bins = {max(own.shape) for own in rasters.values() if own.ndim > 1}
    bins = bins if clock is None else {len(clock), len(clock) - 1}
    trials = {side for own in rasters.values() if own.ndim > 1 for side in own.shape} - bins
    cells = {side for own in fields.values() if _is_cells(own) for side in own.shape}

    def is_idle(name: str, values: Any) -> bool:
        if values.ndim == 0:
            return not lone_spikes
        if name == clock_name or (values.ndim == 1 and len(values) in trials):
            return True
        if name in rasters:
            labels = len(values) in cells or np.nanmean(values) > _DENSE
            return values.ndim == 1 and len(values) not in bins and labels
        if values.ndim > 1:
            ordered = max(rising(values), rising(values.T)) > 0.9
            return values.ndim > 2 or not (ordered or 2 in values.shape)
        if len(values) in cells and (_ABOUT_TRIALS.search(name) or is_whole(values)):
            return True
        few_labels = is_labels(values) and len(np.unique(values)) <= len(values) / 3
        return few_labels or (len(values) in bins | cells and (np.diff(values * 1.0) < 0).any())

    idle = [name for name, values in arrays.items() if is_idle(name, values)]
    nested = any(isinstance(own, dict) or _is_cells(own) for own in fields.values())
    if len(idle) == len(arrays) and not nested:
        # With nothing better, they are tried as spikes, so that a message can say what is wrong.
        idle = [name for name in idle if arrays[name].ndim == 0 and len(arrays) > 1]
    return clock, idle


def _is_time_axis(name: str, arrays: dict[str, Any], rasters: dict[str, Any]) -> bool:
    """Even steps, as many as another array has samples, or one more for the edges of bins."""
    if not is_clock(steps := arrays[name]):
        return False
    if not _CLOCK.search(name):
        return any(len(steps) == max(own.shape) for own in rasters.values())
    others = [own for other, own in arrays.items() if other != name]
    return any({len(steps), len(steps) - 1} & set(own.shape) for own in others)
