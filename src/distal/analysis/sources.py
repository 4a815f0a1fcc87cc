"""Finds the trains in what people hold in memory: arrays, tables, Neo, pynapple, our results."""

import os
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from distal.analysis.matrices import in_matrix
from distal.analysis.offers import (
    Found,
    Reading,
    as_trials,
    built,
    groups,
    in_spans,
    listed,
    warn_of_unused,
)
from distal.analysis.rasters import binned, is_clock, is_raster, is_whole, without_padding
from distal.analysis.trains import Train, cut, in_seconds, plain_numbers
from distal.errors import ArgumentError


def as_trains(data: Any, series: bool = False) -> list[Train]:
    trains = built(_find(data, "", series))
    if not trains:
        raise ArgumentError(f"The {type(data).__name__} holds no trains. Record or pass some.")
    return trains


def offer(name: str, trials: Any, spans: Any = None, **options: Any) -> Found:
    return Reading(**options).offer(name, trials, spans)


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
    elif _is_pynapple(data):
        yield from _in_pynapple(data, name or "train", series)
    elif hasattr(data, "segments") or hasattr(data, "spiketrains"):
        yield from _in_segments(getattr(data, "segments", [data]))
    elif isinstance(data, Mapping):
        yield from _in_mapping(data, series)
    elif getattr(data, "ndim", 0) == 2:
        yield from in_matrix(name or "train", _plain(data, series), Reading(series, in_memory=True))
    elif _is_nested(data):
        for number, own in enumerate(data):
            yield from _find(own, f"{name}[{number}]" if name else str(number), series)
    else:
        yield from _trials(getattr(data, "name", None) or name or "train", [data], series)


def _plain(matrix: Any, series: bool) -> Any:
    if type(matrix) is np.ndarray and matrix.dtype.kind in "biuf":
        return matrix
    matrix = matrix.toarray() if hasattr(matrix, "toarray") else matrix
    return (plain_numbers if series else in_seconds)(matrix, "The matrix")


def _in_mapping(data: Mapping[Any, Any], series: bool) -> Found:
    if {"senders", "times"} <= set(data) and not series:
        # These are the events of NEST's spike recorder, which counts in milliseconds.
        if others := [str(name) for name in data if name not in ("senders", "times")]:
            raise ArgumentError(
                f"These events of NEST also have {listed(others)}, so their times are in steps or "
                "are those of samples. Pass only the 'senders' of spikes and their 'times' in ms. "
                "From steps, those are times * resolution - offsets."
            )
        senders, times = np.asarray(data["senders"]), np.asarray(data["times"])
        if senders.shape != times.shape:
            raise ArgumentError(f"There are {senders.size} senders for {times.size} times.")
        for sender, places in groups(senders).items():
            yield from offer(sender, [np.sort(times[places]) / 1000])
        return
    for key, own in data.items():
        if isinstance(own, Train) or _is_pynapple(own):
            yield from _find(own, str(key), series)
        else:
            yield from _trials(str(key), list(own) if _is_nested(own) else [own], series)


def _is_nested(data: Any) -> bool:
    if not hasattr(data, "__len__") or getattr(data, "ndim", 1) == 0 or not len(data):
        return False
    first = next(iter(data))
    if isinstance(first, Train) or _is_pynapple(first):
        return True
    return np.iterable(first) and not isinstance(first, str)


def _trials(name: str, trials: list[Any], series: bool) -> Found:
    if not series and all(map(_is_counts, trials)):
        yield name, partial(binned, name, [np.asarray(trial) for trial in trials])
    elif all(map(_is_pynapple, trials)) and not series:
        parts = [partial(_from_pynapple, name, own, own.time_support) for own in trials]
        yield from as_trials(name, parts)
    elif all(hasattr(trial, "t_stop") for trial in trials):
        spans = [[in_seconds(end, name) for end in (t.t_start, t.t_stop)] for t in trials]
        yield from offer(name, trials, spans, series=series)
    else:
        yield from offer(name, trials, series=series)


def _is_counts(trial: Any) -> bool:
    if isinstance(trial, list) and all(isinstance(own, int | float) for own in trial):
        trial = np.array(trial)
    plain = type(trial) is np.ndarray and trial.ndim == 1 and trial.dtype.kind in "biuf"
    return plain and is_raster(trial)


def _is_pynapple(data: Any) -> bool:
    return any(kind.__module__.startswith("pynapple.") for kind in type(data).__mro__)


def _in_pynapple(data: Any, name: str, series: bool) -> Found:
    """The epochs of an object's time support are its trials."""
    kind = type(data).__name__
    if not hasattr(data, "time_support"):
        raise ArgumentError(f"A pynapple {kind} is no spike train. Pass a Ts, Tsd or TsGroup.")
    support = data.time_support
    if isinstance(data, Mapping):
        for key, own in data.items():
            if series:
                yield from _in_pynapple(own, str(key), series)
            else:
                yield str(key), partial(_from_pynapple, str(key), own, support)
    else:
        values = np.asarray(data.d) if hasattr(data, "d") else None
        names = [str(own) for own in getattr(data, "columns", [name])] if series else [name]
        yield from in_time_series(kind, names, data.t, values, np.asarray(support.values), series)


def in_time_series(
    kind: str, names: list[str], times: Any, values: Any, spans: Any, series: bool
) -> Found:
    """The parts of pynapple's Ts, Tsd or TsdFrame. A series has a name for each column."""
    if not series:
        if values is not None:
            _require_spikes(kind, times, values, spans)
        yield names[0], partial(in_spans, names[0], times, spans)
    elif values is not None and values.ndim in (1, 2):
        # Cutting the times shows how many values each epoch has.
        ends = np.cumsum([len(own) for own in cut(times, spans)])[:-1]
        for name, own in zip(names, np.atleast_2d(values.T), strict=True):
            yield from offer(name, np.split(own, ends), series=True)
    else:
        raise ArgumentError(f"A {kind} is no series. Pass a Tsd or TsdFrame, or leave out series=.")


def _from_pynapple(name: str, data: Any, support: Any) -> Train:
    return in_spans(name, data.t, np.asarray(support.values))


def _require_spikes(kind: str, times: Any, values: Any, spans: Any) -> None:
    """The times of a Tsd are spikes if its values are marks, such as amplitudes."""
    epochs = [own for own in cut(times, spans) if len(own) > 2]
    if epochs and all(map(is_clock, epochs)):
        raise ArgumentError(
            f"This {kind} is sampled at even steps, so its times are not spikes. To analyse its "
            "values, add --series (series=True). For spikes, pass the Ts or TsGroup."
        )
    if values.ndim == 1 and is_whole(values) and 1 < len(np.unique(values)) <= len(values) / 2:
        raise ArgumentError(
            "The values of this Tsd look like the numbers of units. Pass tsd.to_tsgroup() if they "
            "are, or else tsd.t for one train. To analyse the values, add --series (series=True)."
        )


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
        yield name + f"[{label}]" * bool(label), without_padding(samples.values[index])


def _recorded_spikes(group: str, node: Any) -> Found:
    """A train for each neuron that was listened to, whether or not it fired."""
    spikes = node["spikes"].to_dataframe()
    owners, times = spikes.groupby(["spike_replica", "spike_neuron"]).indices, node["spikes"].values
    replicas, neurons = node["spiking_replica"].values, node["spiking_neuron"].values
    spans = np.column_stack([node["spiking_start"], node["spiking_stop"]])
    for row, column in np.argwhere(node["spiking_recorded"].values):
        own = times[owners.get((replicas[row], neurons[column]), [])]
        yield from offer(f"{group}[{replicas[row]},{neurons[column]}]", [own], spans[[row]])
