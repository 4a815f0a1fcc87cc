"""Trains in a table without a header, or with a train on each row."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from distal.analysis.matrices import in_matrix, trains_are_rows
from distal.analysis.offers import Builder, Found, Reading, as_trials, note
from distal.analysis.rasters import is_raster
from distal.analysis.trains import Floats
from distal.errors import ArgumentError
from distal.io.headers import is_value
from distal.io.tables import Table

_WHOLE = re.compile(r"-?\d+(?:[.,]0*)?")
_BY_CHANCE = 0.005


def as_matrix(table: Table, columns: Sequence[int]) -> Floats:
    """Shaped (row, column), with NaN for absent values."""
    # As one column, the cells settle together whether a comma is a decimal mark.
    cells = [cell for column in columns for cell in table.columns[column]]
    whole = replace(table, columns=(cells,), names=("",), lines=[0] * len(cells))
    try:
        return whole.numbers(0, allow_missing=True).reshape(len(columns), -1).T
    except ArgumentError:
        # The message should name the true line and column.
        for column in columns:
            table.numbers(column, allow_missing=True)
        raise ArgumentError(
            f"{table.source} has numbers in which a comma or point may be a decimal mark or "
            "separate thousands. Save them with decimal points and no thousands separators."
        ) from None


def in_grid(table: Table, stem: str, reading: Reading) -> Found:
    indexed = False
    if not reading.series:
        table, indexed = _without_numbered_columns(table)
    columns, first, names = list(range(len(table.columns))), table.columns[0], []
    if len(columns) > 1 and not any(map(is_value, first)):
        names, reading = list(first), replace(reading, layout="rows")
        columns = columns[1:]
    elif len(columns) > 1 and not reading.series and (indexed or _numbers_the_rows(table)):
        note(f"{table.source}: the first column is read as the numbers of the rows.")
        names, columns = list(first), columns[1:]
    values = as_matrix(table, columns)
    if reading.each == "trial" and not table.breaks and (np.diff(table.lines) > 1).any():
        note(f"{table.source}: blank lines are no trials. For a trial without spikes, write NaN.")
    if len(set(names)) < len(names):
        yield from _by_name(names, values, reading)
    elif table.breaks and not is_raster(values) and _in_columns(stem, values, reading):
        yield from _in_blocks(stem, np.split(values, table.breaks), reading)
    else:
        yield from in_matrix(stem, values, reading, row_names=names)


def _in_columns(stem: str, values: Floats, reading: Reading) -> bool:
    return not trains_are_rows(stem, values, reading, usual=values.shape[1] >= len(values))


def _counts_up(cells: Sequence[str]) -> bool:
    return any(list(cells) == [str(n + first) for n in range(len(cells))] for first in (0, 1))


def _numbers_the_rows(table: Table) -> bool:
    first, *others = table.columns
    if len(table) > 2 and _counts_up(first):
        return True
    # Two columns may be each spike's neuron and time, and a long one a train on a coarser clock.
    return len(table) < len(others) and _are_numbers_of_units(first, others)


def _are_numbers_of_units(line: Sequence[str], others: Sequence[Sequence[str]]) -> bool:
    """Whether distinct whole numbers stand beside times that are too seldom whole for that."""
    if len(set(line)) < max(2, len(line)) or not all(map(str.isdecimal, line)):
        return False
    times = [cell for cells in others for cell in cells if cell]
    whole = sum(bool(_WHOLE.fullmatch(cell)) for cell in times)
    return ((whole + 1) / (len(times) + 1)) ** len(line) < _BY_CHANCE


def _without_numbered_columns(table: Table) -> tuple[Table, bool]:
    """pandas names columns 0, 1, 2 and so on, and leaves the corner above its index empty.

    The second result says whether there is such an index.
    """
    top = [cells[0] for cells in table.columns]
    numbers = top if top[0] else top[1:]
    below = [cells[1:] for cells in table.columns[len(top) - len(numbers) :]]
    of_units = len(table) > len(top) and _are_numbers_of_units(numbers, below)
    if len(table) < 2 or not (_counts_up(numbers) or of_units):
        return table, False
    if len(top) == 2 and top[0]:
        # The same two numbers may as well be a neuron and its first spike.
        raise ArgumentError(
            f"{table.source}, line {table.lines[0]}: {', '.join(top)} may be names or values. "
            "Name the columns with letters, as in 'neuron' and 'time', or 'a' and 'b'."
        )
    note(f"{table.source}: line {table.lines[0]} is read as the numbers of the columns.")
    table = replace(
        table,
        columns=tuple(cells[1:] for cells in table.columns),
        lines=table.lines[1:],
        breaks=[row - 1 for row in table.breaks if row > 1],
    )
    return table, not top[0]


def _by_name(names: list[str], values: Floats, reading: Reading) -> Found:
    """Rows with one name are a neuron's spikes if each has one time, and otherwise its trials."""
    for name in dict.fromkeys(names):
        rows = values[np.array(names) == name]
        lines = rows.T if values.shape[1] == 1 else rows
        yield from in_matrix(name, lines, replace(reading, each="trial"))


def _in_blocks(stem: str, blocks: list[Floats], reading: Reading) -> Found:
    """Comments amid columns of times start new trials."""
    note(f"{stem!r} is read as {len(blocks)} trials: a comment amid the data starts a new one.")
    layout = "columns" if min(map(len, blocks)) < blocks[0].shape[1] else reading.layout
    parts: dict[str, list[Builder]] = {}
    for block in blocks:
        for name, build in in_matrix(stem, block, replace(reading, layout=layout)):
            parts.setdefault(name, []).append(build)
    for name, builders in parts.items():
        yield from as_trials(name, builders)
