"""Finds the trains in what people hold in memory: arrays, tables, Neo objects and our results."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from distal.analysis.trains import Train, in_seconds
from distal.errors import ArgumentError

Found = Iterator[tuple[str, Callable[[], Train]]]
"""Names, each with the call that builds its train: a fault in one need not stop the others."""


def as_trains(data: Any, series: bool = False) -> list[Train]:
    trains = [build() for _, build in _find(data, "", series)]
    if not trains:
        raise ArgumentError(f"The {type(data).__name__} holds no trains. Record or pass some.")
    return trains


def offer(name: str, trials: Any, spans: Any = None, **options: bool) -> Found:
    yield name, partial(Train, name, trials, spans, **options)


def warn_of_unused(source: str, columns: list[str]) -> None:
    """Passing over a column of labels would merge neurons into one train."""
    if columns:
        warnings.warn(
            f"{source}: the column(s) {', '.join(map(repr, columns))} are not used. If one tells "
            "neurons or trials apart, call it 'neuron' or 'trial'.",
            stacklevel=2,
        )


def _find(data: Any, name: str, series: bool) -> Found:
    import pandas as pd

    if isinstance(data, str | os.PathLike):
        raise ArgumentError(f"Expected spike times, but got {data!r}. Use dl.io.read_trains(path).")
    if isinstance(data, Train):
        yield data.name, lambda: data
    elif hasattr(data, "data_vars"):
        import xarray as xr

        yield from in_results(data if isinstance(data, xr.DataTree) else xr.DataTree(data), series)
    elif isinstance(data, pd.DataFrame):
        yield from _in_frame(data, series)
    elif hasattr(data, "segments") or hasattr(data, "spiketrains"):
        yield from _in_segments(getattr(data, "segments", [data]))
    elif isinstance(data, Mapping):
        for key, own in data.items():
            yield from _trials(str(key), list(own) if _is_nested(own) else [own], series)
    elif getattr(data, "ndim", 0) == 2:
        yield from in_matrix(name or "train", data, series=series)
    elif _is_nested(data):
        for number, own in enumerate(data):
            yield from _find(own, f"{name}[{number}]" if name else str(number), series)
    else:
        yield from _trials(getattr(data, "name", None) or name or "train", [data], series)


def _is_nested(data: Any) -> bool:
    if not hasattr(data, "__len__") or getattr(data, "ndim", 1) == 0 or not len(data):
        return False
    first = next(iter(data))
    return isinstance(first, Train) or (np.iterable(first) and not isinstance(first, str))


def _trials(name: str, trials: list[Any], series: bool) -> Found:
    spans = None
    if all(hasattr(trial, "t_stop") for trial in trials):
        spans = [[in_seconds(end, name) for end in (t.t_start, t.t_stop)] for t in trials]
    return offer(name, trials, spans, series=series)


def in_matrix(name: str, values: Any, **options: bool) -> Found:
    """A vector is one train. The trains of a matrix lie along its longer side."""
    if sum(side > 1 for side in values.shape) <= 1:
        yield from offer(name, [values.reshape(-1)], **options)
    elif values.ndim > 2:
        yield from offer(name, [values], **options)
    else:
        lines = values.T if values.shape[0] > values.shape[1] else values
        for number, line in enumerate(lines):
            yield from offer(f"{name}[{number}]", [line], **options)


def _in_segments(segments: Any) -> Found:
    """The segments of a Neo block are trials, in which a neuron keeps its name or position."""
    trials: dict[str, list[Any]] = {}
    for segment in segments:
        names = [own.name for own in segment.spiketrains]
        distinct = all(names) and len(set(names)) == len(names)
        for number, own in enumerate(segment.spiketrains):
            trials.setdefault(str(own.name if distinct else number), []).append(own)
    for name, own in trials.items():
        yield from _trials(name, own, series=False)


def _in_frame(frame: Any, series: bool) -> Found:
    """A table such as `Simulation.spikes` gives."""
    column, keys = "value" if series else "time", [k for k in ("replica", "neuron") if k in frame]
    if column not in frame:
        raise ArgumentError(
            f"The table needs a column {column!r}, and may have 'replica', 'neuron' and 'trial', "
            f"but has {list(frame.columns)}. Rename its columns."
        )
    labels = frame[[key for key in ("replica", "neuron", "trial") if key in frame]]
    if labels.isna().to_numpy().any():
        raise ArgumentError(f"The table has empty cells in {list(labels)}. Fill or drop them.")
    warn_of_unused("The table", [k for k in frame if k not in (*labels, column, "step")])
    every = frame["trial"].unique() if "trial" in frame else [None]
    for key, own in frame.groupby(keys, observed=False) if keys else [((), frame)]:
        found = dict(list(own.groupby("trial")[column])) if "trial" in own else {None: own[column]}
        named = [
            f"{k} {label}" if len(keys) > 1 else label for k, label in zip(keys, key, strict=True)
        ]
        trials = [found.get(trial, ()) for trial in every]
        yield from offer(", ".join(map(str, named)) or "train", trials, series=series)


def in_results(results: Any, series: bool) -> Found:
    """The spikes or the sampled variables of `Simulation.results`, or a study's intervals."""
    for node in results.subtree:
        group = node.path.strip("/")
        if "spikes" in node.data_vars and "spiking_recorded" in node.coords and not series:
            yield from _recorded_spikes(group, node.dataset)
        for variable, samples in node.data_vars.items():
            name = f"{group}.{variable}".lstrip(".")
            time = next((axis for axis in samples.dims if axis.startswith("time")), None)
            if "interval" in samples.dims:
                seconds = samples.attrs.get("units") == "second"
                for own, values in _lines(name, samples, "interval"):
                    times = values if series else np.cumsum([0, *values]) if len(values) else ()
                    yield from offer(own, [times], series=series, seconds=seconds)
            elif series and time:
                for own, values in _lines(name, samples, time):
                    yield from offer(own, [values], series=True)


def _lines(name: str, samples: Any, axis: str) -> Iterator[tuple[str, Any]]:
    samples = samples.transpose(..., axis)
    others = [samples[other].values for other in samples.dims[:-1]]
    for index in np.ndindex(samples.shape[:-1]):
        label = ",".join(str(labels[n]) for labels, n in zip(others, index, strict=True))
        # A replica that stopped before the others is padded with NaN.
        values = samples.values[index]
        end = np.flatnonzero(~np.isnan(values)).max(initial=-1) + 1
        yield name + f"[{label}]" * bool(label), values[:end]


def _recorded_spikes(group: str, node: Any) -> Found:
    """A train for each neuron that was listened to, whether or not it fired."""
    spikes = node["spikes"].to_dataframe()
    owners, times = spikes.groupby(["spike_replica", "spike_neuron"]).indices, node["spikes"].values
    replicas, neurons = node["spiking_replica"].values, node["spiking_neuron"].values
    spans = np.column_stack([node["spiking_start"], node["spiking_stop"]])
    for row, column in np.argwhere(node["spiking_recorded"].values):
        own = times[owners.get((replicas[row], neurons[column]), [])]
        yield from offer(f"{group}[{replicas[row]},{neurons[column]}]", [own], spans[[row]])
