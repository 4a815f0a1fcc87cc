"""The sorted units of an NWB 2 file. The format is HDF5, so reading it needs no pynwb."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from distal.analysis.offers import Found, Reading, in_spans
from distal.analysis.trains import Floats, Train, rounding_at
from distal.errors import ArgumentError


def in_nwb(path: Path, reading: Reading, ignore_trials: bool) -> Found:
    import h5py

    if reading.series:
        raise ArgumentError(f"distal reads spike times from {path}. Leave out --series.")
    try:
        with h5py.File(path, "r") as file:
            if "units/spike_times" not in file:
                raise ArgumentError(f"{path} has no units with spike times. Sort its spikes first.")
            units = file["units"]
            names, spikes = units["id"][()], _ragged(units, "spike_times")
            observed = _ragged(units, "obs_intervals") if "obs_intervals" in units else None
            trials = None if ignore_trials else _spans(file, "intervals/trials")
            invalid = _spans(file, "intervals/invalid_times")
    except ArgumentError:
        raise
    # Damage surfaces as errors of many kinds.
    except Exception as error:
        raise ArgumentError(
            f"{path} cannot be read as an NWB 2 file ({error}). Check that it was copied whole."
        ) from None
    if trials is not None and not _in_order(trials):
        raise ArgumentError(
            f"The trials of {path} overlap or lack a start or stop, so spikes cannot be assigned "
            "to them. Read the session whole with --ignore-trials (ignore_trials=True)."
        )
    limits = [trials, None if invalid is None else _gaps(invalid)]
    for row, name in enumerate(map(str, names)):
        own = observed[row] if observed is not None and len(observed[row]) else None
        yield name, partial(_train, name, reading.kept(spikes[row]), [*limits, own])


def _ragged(table: Any, column: str) -> list[Floats]:
    """The rows lie end to end, and the index holds where each ends."""
    return np.split(table[column][()], table[f"{column}_index"][()].astype(np.int64))[:-1]


def _spans(file: Any, name: str) -> Floats | None:
    if name not in file or not len(file[name]["start_time"]):
        return None
    spans = np.column_stack([file[name][column][()] for column in ("start_time", "stop_time")])
    return np.asarray(spans[np.argsort(spans[:, 0])], dtype=np.float64)


def _in_order(spans: Floats) -> bool:
    # One trial's stop and the next one's start often differ by rounding alone.
    edges = np.nan_to_num(spans.reshape(-1), nan=np.nan, posinf=1e300, neginf=-1e300)
    return bool((np.diff(edges) > -np.maximum(1e-9, rounding_at(edges[1:]))).all())


def _gaps(spans: Floats) -> Floats:
    starts = np.append(-np.inf, np.maximum.accumulate(spans[:, 1]))
    gaps = np.column_stack([starts, np.append(spans[:, 0], np.inf)])
    return np.asarray(gaps[gaps[:, 0] < gaps[:, 1]])


def _overlaps(first: Floats, second: Floats) -> Floats:
    shared = [np.empty((0, 2))]
    for start, stop in first:
        shared.append(second[(second[:, 0] < stop) & (second[:, 1] > start)].clip(start, stop))
    return np.concatenate(shared)


def _train(name: str, spikes: Floats, limits: list[Floats | None]) -> Train:
    """Each stretch that lies within all the limits is a trial."""
    spans = np.array([[-np.inf, np.inf]])
    for limit in limits:
        spans = spans if limit is None else _overlaps(spans, limit[np.argsort(limit[:, 0])])
    if not _in_order(spans):
        raise ArgumentError(f"The observation intervals of unit {name} overlap. Merge them.")
    return in_spans(name, spikes, spans) if len(spans) else Train(name, [])
