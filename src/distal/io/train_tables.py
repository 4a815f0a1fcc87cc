"""Trains in text, CSV and xlsx: what the columns and rows of such a table stand for."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from distal.analysis.sources import Found, warn_of_unused
from distal.analysis.trains import Floats, Train, require_increasing
from distal.errors import ArgumentError
from distal.io.tables import Table, read_table

PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_PREFIXES = {"": "s", "m": "ms", "milli": "ms", "u": "us", "μ": "us", "micro": "us", "n": "ns"}


def _spellings(*words: str) -> tuple[str, ...]:
    endings = ("", "s", " id", " ids", " number", " num", " no", " nr", " index", " idx", " name")
    return tuple(word + ending for word in words for ending in endings)


_TIME = ("spike time", "spike times", "time", "times", "timestamp", "timestamps", "t", "spikes")
_VALUE = ("value", "values", "interval", "intervals", "isi", "isis")
_OWNERS = (
    _spellings("subject", "animal"),
    _spellings("session"),
    _spellings("replica"),
    _spellings("channel", "electrode", "tetrode"),
    _spellings("neuron", "unit", "cell", "cluster", "sender", "train"),
)
_TRIAL = _spellings("trial", "sweep", "repetition", "repeat", "epoch")
_TRIAL_SETS = (_spellings("block"), _spellings("condition"), _spellings("stimulus"))
_KNOWN = (*_TIME, *_VALUE, *_TRIAL, *(name for names in _OWNERS for name in names))

Rows = Sequence[NDArray[np.intp]]
"""For each trial, its rows in the table."""


def in_table(path: Path, series: bool, unit: str | None, sheet: str | None) -> Found:
    table = read_table(path, _KNOWN, sheet)
    if not any(table.names) and len(table.columns) > 1:
        yield from _in_bare_grid(table, path.stem, series)
        return
    owners, trial = _present(table, *_OWNERS), _present(table, _TRIAL)
    # Trials are often counted afresh in each block or condition.
    trial += _present(table, *_TRIAL_SETS) if trial else []
    if len(table.columns) == 1:
        owners = trial = []
    columns = _value_columns(table, series, owners + trial)
    numbers = cache(partial(_numbers, table, ragged=len(columns) > 1))
    if len(columns) == 1:
        # A fault here is the whole file's, so no choice of train could avoid it.
        numbers(columns[0])
    units = {column: None if series else _unit(table, column, unit) for column in columns}

    def build(name: str, column: int, rows: Rows) -> Train:
        values, own = numbers(column), units[column]
        kept = [trial[trial < len(values)] for trial in rows]
        for at in () if series else kept:
            require_increasing(values[at], lambda n: table.where(at[n], column))  # noqa: B023
        trials = [values[at] / PER_SECOND[own or "s"] for at in kept]
        return Train(name, trials, series=series, seconds=own is not None)

    for owner, rows in _group(table, owners, trial).items():
        for column in columns:
            parts = [owner, table.names[column] if len(columns) > 1 else ""]
            name = ", ".join(filter(None, parts)) or path.stem
            yield name, partial(build, name, column, rows)


def _present(table: Table, *kinds: Sequence[str]) -> list[int]:
    return [column for names in kinds if (column := table.find(*names)) is not None]


def _value_columns(table: Table, series: bool, labels: list[int]) -> list[int]:
    """The column with a known name, or else each that is no label and no clock of a series."""
    # pandas writes its row numbers as a column without a name.
    rest = [n for n, name in enumerate(table.names) if n not in labels and name]
    if len(table.columns) == 1:
        return [0]
    if (known := table.find(*(_VALUE if series else _TIME))) is None:
        clock = table.find(*_TIME)
        return [n for n in rest if n != clock] or [table.require("value" if series else "time")]
    warn_of_unused(table.source, [table.names[n] for n in rest if n != known])
    return [known]


def _numbers(table: Table, column: int, ragged: bool) -> Floats:
    """Where trains lie side by side, the shorter ones end in empty cells."""
    cells, end = table.columns[column], len(table)
    while ragged and end and not cells[end - 1]:
        end -= 1
    if end < len(table):
        table = replace(table, columns=tuple(own[:end] for own in table.columns))
    return table.numbers(column)


def _unit(table: Table, column: int, given: str | None) -> str | None:
    typed = re.fullmatch(r"(.*?)(?:s|secs?|seconds?)", table.units[column].casefold())
    stated = _PREFIXES.get(typed[1]) if typed else None
    if stated and given and stated != given:
        raise ArgumentError(
            f"{table.source} says that {table.names[column]!r} is in {stated}, not {given}. "
            "Leave out --unit, or correct the header."
        )
    return stated


def _group(table: Table, owners: list[int], trial: list[int]) -> dict[str, Rows]:
    """Every neuron gets every trial in the file, so that one without spikes still counts."""
    if trial:
        trials = _labels(table, trial)[0]
    else:
        trials = np.searchsorted(table.breaks, np.arange(len(table)), side="right")
        if table.breaks:
            warnings.warn(
                f"{table.source} is read as {len(table.breaks) + 1} trials: a comment or header "
                f"amid the data starts a new one, first at line {table.lines[table.breaks[0]]}.",
                stacklevel=2,
            )
    (owner, names), count = _labels(table, owners), trials.max() + 1
    keys = owner * count + trials
    ends = np.bincount(keys, minlength=len(names) * count).cumsum()
    rows = np.split(np.argsort(keys, kind="stable"), ends)
    found = {name: rows[n * count : (n + 1) * count] for n, name in enumerate(names)}
    return {name: found[name] for name in sorted(names, key=_natural)}


def _natural(name: str) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def _labels(table: Table, columns: list[int]) -> tuple[NDArray[np.intp], list[str]]:
    """The number of each row's group, counted in order of appearance, and the groups' names."""
    if not columns:
        return np.zeros(len(table), np.intp), [""]
    parts = []
    for column in columns:
        labels = table.labels(column)
        if "" in labels:
            raise ArgumentError(
                f"{table.where(labels.index(''), column)} is empty. Fill it in on every row."
            )
        prefix = f"{table.names[column]} " if len(columns) > 1 else ""
        parts.append([prefix + label for label in labels])
    names = list(map(", ".join, zip(*parts, strict=True)))
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
    return np.fromiter(map(numbers.get, names), np.intp), list(numbers)


def _in_bare_grid(table: Table, stem: str, series: bool) -> Found:
    """With no header, trains lie along the longer side, as in a matrix."""
    first = [cells[0] for cells in table.columns]
    by_rows = len(table.columns) >= len(table)
    if not by_rows and any(first == [str(n + s) for n in range(len(first))] for s in (0, 1)):
        raise ArgumentError(
            f"{table.source}, line {table.lines[0]}: {', '.join(first[:5])} may be names or "
            "values. Name the columns with letters, as in 'neuron' and 'time', or 'a' and 'b'."
        )

    def build(name: str, number: int) -> Train:
        if by_rows:
            cells = [own[number] for own in table.columns]
            line = [table.lines[number]] * len(cells)
            trials = [_numbers(replace(table, columns=(cells,), lines=line), 0, ragged=True)]
        else:
            trials = np.split(_numbers(table, number, ragged=True), table.breaks)
        try:
            return Train(name, trials, series=series, seconds=False)
        except ArgumentError as error:
            raise ArgumentError(
                f"{error} The table has no header, so each {'row' if by_rows else 'column'} was "
                "read as a train: add a first row with names such as 'neuron', 'trial' and 'time'."
            ) from None

    for number in range(count := min(len(table), len(table.columns))):
        name = f"{stem}[{number}]" if count > 1 else stem
        yield name, partial(build, name, number)
