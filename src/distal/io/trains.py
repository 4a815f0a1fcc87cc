"""Reads spike trains and series from a file, whatever its format."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

from distal.analysis.offers import Found, Reading, built
from distal.analysis.sources import in_results
from distal.analysis.trains import Train
from distal.errors import ArgumentError, StorageError, require_choice
from distal.io.train_arrays import in_matlab, in_numpy
from distal.io.train_nest import in_nest, recorder_files
from distal.io.train_nwb import in_nwb
from distal.io.train_phy import in_phy, sorted_times
from distal.io.train_tables import PER_SECOND, in_table
from distal.storage import read_results

_NOT_READ = (".pkl", ".pickle", ".xls", ".ods", ".h5", ".hdf5", ".nix", ".json", ".zip", ".gz")
_RAW = (".abf", ".rhd", ".ns5", ".ns6", ".ncs", ".continuous", ".cbin")
_OPTIONS = {
    "sheet": ("xlsx workbooks", {"table"}),
    "ignore_trials": ("NWB files", {".nwb"}),
    "label": ("Kilosort and Phy folders", {"phy"}),
    "layout": ("tables and arrays", {"table", ".npy", ".npz", ".mat"}),
    "each": ("tables and arrays", {"table", ".npy", ".npz", ".mat"}),
}
"""What each option is for, and the formats that take it."""


def read_trains(
    path: str | os.PathLike[str],
    *,
    series: bool = False,
    train: str | Iterable[str] | None = None,
    unit: str | None = None,
    sample_rate: float | None = None,
    layout: str | None = None,
    each: str | None = None,
    label: str | None = None,
    drop_repeats: bool = False,
    sheet: str | None = None,
    ignore_trials: bool = False,
) -> list[Train]:
    """The trains in a table, a NumPy, MATLAB, NWB or NEST file, a Phy folder or distal's results.

    See docs/spike-files.md for how each is laid out. A train that cannot be read has no trials,
    and the reason in its `fault`. If none can be read, that is an error.

    Args:
        series: The values are intervals or samples, and not spike times.
        train: The name or names to read. The default is all.
        unit: "s", "ms", "us" or "ns", for a file that does not say. Only the rate needs it.
        sample_rate: In place of `unit`, how many samples, steps or bins make a second.
        layout: Whether the trains of a matrix are its "rows" or its "columns".
        each: Whether each row, column or cell is a "neuron", or a "trial" of one neuron.
        label: Only the clusters with this label in Phy, such as "good".
        drop_repeats: Count once a time that is repeated, as when a sorter finds a spike twice.
        sheet: Which sheet of a workbook, if several hold data.
        ignore_trials: Read an NWB session whole, and not cut by its table of trials.
    """
    path = Path(path)
    options = _Options(
        series, unit, sample_rate, layout, each, label, drop_repeats, sheet, ignore_trials
    )
    if not path.exists():
        raise ArgumentError(f"There is no file {path}. Check its name and folder.")
    found = list(_find(path, options, by_name=train is not None))
    if not found:
        wanted = "sampled variables" if series else "spike times"
        raise ArgumentError(f"{path} holds no {wanted}. Check the file, and the use of --series.")
    if train is not None:
        given = train if isinstance(train, Iterable) and not isinstance(train, str) else [train]
        chosen = {require_choice(str(name), dict(found), "train") for name in given}
        found = [(name, build) for name, build in found if name in chosen]
    try:
        trains = built(found)
    except ArgumentError as error:
        where = "" if str(path) in str(error) else f"{path}: "
        others = f" None of its {len(found)} trains can be read." * (len(found) > 1)
        raise ArgumentError(f"{where}{error}{others}") from None
    if (per_second := PER_SECOND[unit] if unit else sample_rate) is None:
        return trains
    return [own if own.seconds or own.series else own.converted(per_second) for own in trains]


@dataclass(frozen=True)
class _Options:
    series: bool
    unit: str | None
    sample_rate: float | None
    layout: str | None
    each: str | None
    label: str | None
    drop_repeats: bool
    sheet: str | None
    ignore_trials: bool

    def __post_init__(self) -> None:
        choices = {"unit": PER_SECOND, "layout": ("rows", "columns"), "each": ("neuron", "trial")}
        for name, known in choices.items():
            if (value := getattr(self, name)) is not None:
                require_choice(value, known, name)
        if (rate := self.sample_rate) is not None:
            if not isinstance(rate, Real) or not 0 < rate < math.inf:
                raise ArgumentError(f"--sample-rate must be a positive number, but got {rate!r}.")
            if self.unit:
                raise ArgumentError("--unit and --sample-rate say the same thing. Give one.")
        if self.series and self.drop_repeats:
            raise ArgumentError("--drop-repeats is for spike times, and not for --series.")

    def require_fit(self, path: Path, kind: str) -> None:
        for name, (purpose, kinds) in _OPTIONS.items():
            if getattr(self, name) not in (None, False) and kind not in kinds:
                flag = name.replace("_", "-")
                raise ArgumentError(f"--{flag} is for {purpose}, but got {path}. Leave it out.")
        if kind == "nest" and self.unit not in (None, "ms"):
            raise ArgumentError(f"The times in {path} are ms, not {self.unit}. Leave out --unit.")
        if kind in (".nwb", ".nc") and (self.unit not in (None, "s") or self.sample_rate):
            raise ArgumentError(
                f"The times in {path} are seconds. Leave out --unit and --sample-rate."
            )
        if kind == "phy" and self.series:
            raise ArgumentError(f"distal reads spike times from {path}. Leave out --series.")


def _results(path: Path) -> Any:
    try:
        return read_results(path)
    except StorageError as error:
        if not path.is_dir():
            raise
        raise StorageError(f"{error} It has no spike_times.npy or NEST files either.") from None


def _find(path: Path, options: _Options, by_name: bool) -> Found:
    suffix = ".nc" if path.is_dir() else path.suffix.lower()
    if suffix in _NOT_READ:
        raise ArgumentError(
            f"{path} is a {suffix} file, which distal does not read. Save the times as text, CSV, "
            "xlsx, .npy, .mat or NWB."
        )
    if suffix in _RAW:
        raise ArgumentError(
            f"{path} is a raw recording, and distal does not detect spikes. Find their times, and "
            "save those as text, CSV, xlsx, .npy, .mat or NWB."
        )
    reading = Reading(options.series, False, options.layout, options.each, options.drop_repeats)
    if times := sorted_times(path):
        options.require_fit(path, "phy")
        return in_phy(times, reading, options.sample_rate, options.label, by_name)
    if not options.series and (files := recorder_files(path)):
        options.require_fit(path, "nest")
        return in_nest(files, reading, options.sample_rate)
    if path.is_dir() and (
        below := [own for own in path.iterdir() if own.is_dir() and sorted_times(own)]
    ):
        raise ArgumentError(f"The sorted spikes are in {min(below)}. Name that folder.")
    kind = suffix if suffix in (".npy", ".npz", ".mat", ".nwb", ".nc") else "table"
    options.require_fit(path, kind)
    match kind:
        case ".npy" | ".npz":
            return in_numpy(path, reading)
        case ".mat":
            return in_matlab(path, reading)
        case ".nwb":
            return in_nwb(path, reading, options.ignore_trials)
        case ".nc":
            return in_results(_results(path), options.series)
    return in_table(path, reading, options.unit, options.sheet)
