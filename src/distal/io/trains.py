"""Reads spike trains and series from a file, whatever its format."""

import os
from collections.abc import Iterable
from pathlib import Path

from distal.analysis.sources import Found, in_results
from distal.analysis.trains import Train
from distal.errors import ArgumentError, require_choice
from distal.io.train_arrays import in_matlab, in_numpy
from distal.io.train_nwb import in_nwb
from distal.io.train_tables import PER_SECOND, in_table
from distal.storage import read_results

_NOT_READ = (".pkl", ".pickle", ".xls", ".ods", ".h5", ".hdf5", ".nix", ".json", ".zip", ".gz")


def read_trains(
    path: str | os.PathLike[str],
    *,
    series: bool = False,
    train: str | Iterable[str] | None = None,
    unit: str | None = None,
    sheet: str | None = None,
    ignore_trials: bool = False,
) -> list[Train]:
    """The trains in a text, CSV, xlsx, .npy, .npz, .mat or NWB file, or in distal's results.

    See docs/recordings.md for how each is laid out.

    Args:
        series: The values are intervals or samples, and not spike times.
        train: The name or names to read. The default is all.
        unit: "s", "ms", "us" or "ns", for a file that does not say. Only the rate needs it.
        sheet: Which sheet of a workbook, if several hold data.
        ignore_trials: Read an NWB session whole, and not cut by its table of trials.
    """
    path = Path(path)
    if unit is not None:
        require_choice(unit, PER_SECOND, "unit")
    if not path.exists():
        raise ArgumentError(f"There is no file {path}. Check its name and folder.")
    found = list(_find(path, series, unit, sheet, ignore_trials))
    if not found:
        wanted = "sampled variables" if series else "spike times"
        raise ArgumentError(f"{path} holds no {wanted}. Check the file, and the use of --series.")
    names = [name for name, _ in found]
    if train is not None:
        given = train if isinstance(train, Iterable) and not isinstance(train, str) else [train]
        chosen = {require_choice(str(name), names, "train") for name in given}
        found = [(name, build) for name, build in found if name in chosen]
    try:
        return [_in_unit(build(), unit) for _, build in found]
    except ArgumentError as error:
        where = "" if str(path) in str(error) else f"{path}: "
        others = f" To read only some of {_listed(names)}, use --train (train=)." * (len(names) > 1)
        raise ArgumentError(f"{where}{error}{others}") from None


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names[:10])) + ", ..." * (len(names) > 10)


def _find(
    path: Path, series: bool, unit: str | None, sheet: str | None, ignore_trials: bool
) -> Found:
    suffix = ".nc" if path.is_dir() else path.suffix.lower()
    if suffix in _NOT_READ:
        raise ArgumentError(
            f"{path} is a {suffix} file, which distal does not read. Save the times as text, CSV, "
            "xlsx, .npy, .mat or NWB."
        )
    if ignore_trials and suffix != ".nwb":
        raise ArgumentError(f"--ignore-trials is for NWB files, but got {path}. Leave it out.")
    if sheet is not None and suffix in (".npy", ".npz", ".mat", ".nwb", ".nc"):
        raise ArgumentError(f"--sheet is for xlsx workbooks, but got {path}. Leave it out.")
    if suffix in (".nwb", ".nc") and unit not in (None, "s"):
        raise ArgumentError(f"The times in {path} are seconds, not {unit}. Leave out --unit.")
    match suffix:
        case ".npy" | ".npz":
            return in_numpy(path, series)
        case ".mat":
            return in_matlab(path, series)
        case ".nwb":
            return in_nwb(path, series, ignore_trials)
        case ".nc":
            return in_results(read_results(path), series)
    return in_table(path, series, unit, sheet)


def _in_unit(train: Train, unit: str | None) -> Train:
    if train.seconds or train.series or unit is None:
        return train
    return Train(train.name, [times / PER_SECOND[unit] for times in train.trials])
