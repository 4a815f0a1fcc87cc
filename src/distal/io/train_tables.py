"""Trains in text, CSV and xlsx: what the columns and rows of such a table stand for."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from distal.analysis.matrices import in_matrix, trains_are_rows
from distal.analysis.offers import Found, Reading, as_trials, named_as, note, warn_of_unused
from distal.analysis.rasters import binned, is_clock, is_raster
from distal.analysis.trains import Floats, Train, first_of_repeats, require_increasing
from distal.errors import ArgumentError
from distal.io.headers import MISSING
from distal.io.rows import NUMBER
from distal.io.tables import Table, read_table
from distal.io.train_grids import as_matrix, in_grid
from distal.io.train_names import KNOWN, OWNERS, TIME, TRIAL, TRIAL_SETS, VALUE

PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_PREFIXES = {"": "s", "m": "ms", "milli": "ms", "u": "us", "μ": "us", "micro": "us", "n": "ns"}
_COUNT = re.compile(r"\d{1,3}(?:[.,]0)?")

Rows = Sequence[NDArray[np.intp]]
"""For each trial, its rows in the table."""


def in_table(path: Path, reading: Reading, unit: str | None, sheet: str | None) -> Found:
    table = read_table(path, KNOWN, sheet)
    if len(table.columns) > 1 and not _has_header(table):
        return in_grid(replace(table, names=("",) * len(table.names)), path.stem, reading)
    if len(table.columns) == 1 and re.search(r"\d[.,\uff0e]\d", table.names[0]):
        note(f"{table.source}: {table.names[0]!r} is read as the column's name, and as no value.")
    owners, trial = _owners(table), _present(table, TRIAL)
    # Trials are often counted afresh in each block or condition.
    trial += _present(table, *TRIAL_SETS) if trial else []
    if len(table.columns) == 1:
        owners = trial = []
    return _Spikes(_with_lists_spread(table), path.stem, reading, unit, owners, trial).found()


def _has_header(table: Table) -> bool:
    """A spreadsheet pads a title with empty cells, so that it looks like one column's name."""
    first, *others = table.names
    if any(others) or not first:
        return any(others)
    numeric = sum(any(map(NUMBER.fullmatch, cells)) for cells in table.columns[1:])
    return numeric < (1 if table.find(*KNOWN) is None else 2)


@dataclass
class _Spikes:
    """A table with a header, and which of its columns tell neurons and trials apart."""

    table: Table
    stem: str
    reading: Reading
    unit: str | None
    owners: list[int]
    trial: list[int]

    def found(self) -> Found:
        table, series = self.table, self.reading.series
        # pandas writes its row numbers as a column without a name.
        rest = [
            n for n, name in enumerate(table.names) if name and n not in self.owners + self.trial
        ]
        warn_of_unused(
            table.source, [f"number {n + 1}" for n, own in enumerate(table.names) if n and not own]
        )
        if not series and (raster := self._raster_beside_clock(rest)):
            return self._in_columns(*raster)
        columns = _value_columns(table, series, rest)
        if len(columns) > 1 and self._has_trains_in_rows(columns):
            return self._in_rows(columns)
        return self._in_columns(columns)

    def _raster_beside_clock(self, rest: list[int]) -> tuple[list[int], int] | None:
        """The columns of counts and that of the bins' times, if the table is laid out so."""
        table = self.table
        counts = [n for n in rest if _holds_counts(table.columns[n])]
        others = replace(
            table, names=tuple("" if n in counts else own for n, own in enumerate(table.names))
        )
        if not counts or (time := others.find(*TIME, "bin")) is None:
            return None
        times = _numbers(table, time)
        rows = next(iter(_group(table, self.owners, self.trial).values()))
        return (counts, time) if is_clock(times[max(rows, key=len)]) else None

    def _has_trains_in_rows(self, columns: list[int]) -> bool:
        table, labels = self.table, self.owners + self.trial
        if self.reading.layout:
            return self.reading.layout == "rows"
        if labels:
            return len(_labels(table, labels)[1]) == len(table)
        if self.reading.series or len(columns) < 3:
            return False
        values = np.column_stack([_numbers(table, column) for column in columns])
        if is_raster(values):
            return len(columns) > len(table)
        return trains_are_rows(self.stem, values, self.reading, usual=False)

    def _in_rows(self, columns: list[int]) -> Found:
        table, values = self.table, as_matrix(self.table, columns)
        unit = None if self.reading.series else _unit(table, columns[0], self.unit)
        reading = replace(self.reading, layout="rows", seconds=unit is not None)
        if not is_raster(values):
            values = values / PER_SECOND[unit or "s"]
        if not self.owners + self.trial:
            yield from in_matrix(self.stem, values, reading)
            return
        for owner, rows in _group(table, self.owners, self.trial).items():
            lines, name = values[np.concatenate(rows)], owner or self.stem
            yield from in_matrix(name, lines, replace(reading, each="trial"))

    def _in_columns(self, columns: list[int], clock: int | None = None) -> Found:
        table, numbers = self.table, cache(partial(_numbers, self.table))
        if len(columns) == 1:
            # A doubt about decimal marks is the whole file's, and no single train's.
            numbers(columns[0])
        series = self.reading.series
        timed_by = {column: column if clock is None else clock for column in columns}
        units = {n: None if series else _unit(table, timed_by[n], self.unit) for n in columns}
        counts = cache(lambda n: clock is not None or (not series and is_raster(numbers(n))))

        def build(name: str, column: int, rows: Rows) -> Train:
            values, unit = numbers(column), units[column]
            kept = [_filled(table, column, at, values, ragged=len(columns) > 1) for at in rows]
            per_second, seconds = PER_SECOND[unit or "s"], unit is not None
            if counts(column):
                axes = [None if clock is None else numbers(clock)[at] / per_second for at in kept]
                pairs = [
                    (values[at], axis) for at, axis in zip(kept, axes, strict=True) if len(at) > 1
                ]
                parts = [binned(name, [own], axis, seconds) for own, axis in pairs]
                return Train.of_trials(name, parts) if parts else Train(name, [])
            if self.reading.drop_repeats:
                kept = [at[first_of_repeats(values[at])] for at in kept]
            for at in () if series else kept:
                require_increasing(values[at], lambda n: table.where(at[n], column))  # noqa: B023
            trials = [values[at] / per_second for at in kept]
            return Train(name, trials, series=series, seconds=seconds)

        # "Trial 1", "Trial 2" and so on say what each column is.
        said = {named_as(re.sub(r"\d", "", table.names[column])) for column in columns}
        each = self.reading.each or ("trial" if said == {"trial"} else "neuron")
        for owner, rows in _group(table, self.owners, self.trial).items():
            if each == "trial" or len(columns) == 1:
                name = owner or self.stem
                parts = [partial(build, name, column, rows) for column in columns]
                yield from as_trials(name, parts) if len(parts) > 1 else [(name, parts[0])]
                continue
            for column in columns:
                name = ", ".join(filter(None, [owner, table.names[column]]))
                yield name, partial(build, name, column, rows)


def _holds_counts(cells: Sequence[str]) -> bool:
    """Whether these are small whole numbers that recur, and begin at 0."""
    distinct = set(cells)
    if not all(map(_COUNT.fullmatch, distinct)):
        return False
    return min(distinct).startswith("0") and len(distinct) <= max(2, len(cells) / 2)


def _with_lists_spread(table: Table) -> Table:
    """pandas writes a column of arrays as "[0.1 0.2]". Each of those times gets a row."""
    column = next((n for n, cells in enumerate(table.columns) if cells[0].startswith("[")), None)
    if column is None or column != table.find(*TIME):
        return table
    lists = [cell.strip("[]").replace(",", " ").split() or [""] for cell in table.columns[column]]
    rows = np.repeat(np.arange(len(table)), list(map(len, lists))).tolist()
    columns = [[cells[row] for row in rows] for cells in table.columns]
    columns[column] = [time for times in lists for time in times]
    return replace(
        table, columns=tuple(columns), lines=[table.lines[row] for row in rows], breaks=[]
    )


def _present(table: Table, *kinds: Sequence[str]) -> list[int]:
    return [column for names in kinds if (column := table.find(*names)) is not None]


def _owners(table: Table) -> list[int]:
    """The columns that tell neurons apart. SONATA numbers them afresh in each population."""
    owners, population = _present(table, *OWNERS), _present(table, ("population",))
    if owners and population:
        by_both, by_owners = (_labels(table, own)[1] for own in (population + owners, owners))
        return population + owners if len(by_both) > len(by_owners) else owners
    return owners


def _value_columns(table: Table, series: bool, rest: list[int]) -> list[int]:
    """The column with a known name, or else each that is no label and no clock of a series."""
    if len(table.columns) == 1:
        return [0]
    if (known := table.find(*(VALUE if series else TIME))) is None:
        clock = table.find(*TIME)
        return [n for n in rest if n != clock] or [table.require("value" if series else "time")]
    warn_of_unused(table.source, [table.names[n] for n in rest if n != known])
    return [known]


def _numbers(table: Table, column: int) -> Floats:
    """NaN for whatever is no finite number. Only the train that such a cell is in is refused."""
    try:
        return table.numbers(column, allow_missing=True)
    except ArgumentError:
        cells = [cell if _is_finite(cell) else "" for cell in table.columns[column]]
        columns = (*table.columns[:column], cells, *table.columns[column + 1 :])
        return replace(table, columns=columns).numbers(column, allow_missing=True)


def _is_finite(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell)) and math.isfinite(float(cell.replace(",", ".")))


def _filled(
    table: Table, column: int, rows: NDArray[np.intp], values: Floats, ragged: bool
) -> NDArray[np.intp]:
    """A trial's rows with a value. A silent trial may have a blank row, and a short one several."""
    cells, end = table.columns[column], len(rows)
    if ragged or (end == 1 and len(table.columns) > 1):
        while end and cells[rows[end - 1]].lower() in MISSING:
            end -= 1
    if len(bad := rows[:end][np.isnan(values[rows[:end]])]):
        # The table has the words for what is wrong with a cell.
        alone = tuple([own[bad[0]]] for own in table.columns)
        replace(table, columns=alone, lines=[table.lines[bad[0]]]).numbers(column)
    return rows[:end]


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
            note(
                f"{table.source} is read as {len(table.breaks) + 1} trials: a comment or header "
                f"amid the data starts a new one, first at line {table.lines[table.breaks[0]]}."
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
