"""The one reader of users' tables: delimited text and xlsx, as people save them.

Cells stay text until a column is asked for, so that a message can name the line and the value,
and so that a column which nobody uses cannot stop a file from being read.
"""

import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from distal.errors import ArgumentError, require_choice
from distal.io.headers import MISSING, Header, find_header, is_value, key, keys_of, known_names
from distal.io.rows import NUMBER, Rows, text_rows, workbook_rows

__all__ = ["MISSING", "Table", "read_table"]

_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Table:
    source: str
    """The file, and the sheet if it has several, for messages."""
    names: tuple[str, ...]
    """The header as typed. A column without a name has ""."""
    units: tuple[str, ...]
    """From a header such as "rt (ms)" or "rt_ms", or a row of units below it; otherwise ""."""
    columns: tuple[Sequence[str], ...]
    lines: Sequence[int]
    """Where each row is in the file."""
    breaks: Sequence[int]
    """The rows that follow a comment or a repeated header in the midst of the data."""
    separator: str

    def __len__(self) -> int:
        return len(self.lines)

    def find(self, *names: str) -> int | None:
        """The column with the first of these names to occur, whatever its case, spaces or unit."""
        for name in names:
            found = [n for n, own in enumerate(self.names) if key(name) in keys_of(own)]
            if len(found) > 1:
                raise ArgumentError(
                    f"{self.source} has {len(found)} columns called {name!r}: "
                    f"{', '.join(repr(self.names[n]) for n in found)}. Rename all but one."
                )
            if found:
                return found[0]
        return None

    def require(self, *names: str) -> int:
        column = self.find(*names)
        if column is None:
            own = ", ".join(repr(name) for name in self.names[:30] if name)
            raise ArgumentError(
                f"{self.source} has no column called {' or '.join(map(repr, names))}. "
                + (f"Its columns are {own}. Rename one." if own else "Add a row of column names.")
            )
        return column

    def where(self, row: int, column: int) -> str:
        name = repr(self.names[column]) if self.names[column] else column + 1
        return f"{self.source}, line {self.lines[row]}, column {name}"

    def labels(self, column: int) -> list[str]:
        """The cells as names of groups, in which 12, 12.0 and 12,0 are one."""
        cells = self.columns[column]
        plain = {cell: re.sub(r"^(-?\d+)[.,]0+$", r"\1", cell) for cell in set(cells)}
        for cell in plain:
            if re.fullmatch(r"-?\d\.\d+e[-+]\d+", cell, re.I) and float(cell).is_integer():
                plain[cell] = str(int(float(cell)))
        return [plain[cell] for cell in cells]

    def numbers(self, column: int, *, allow_missing: bool = False) -> NDArray[np.float64]:
        """Finite numbers, and NaN for absent values if those are allowed. All else is refused."""
        cells = self.columns[column]
        self._check_decimal_marks(column)
        values = _floats(cells)
        for row in np.flatnonzero(~np.isfinite(values)).tolist():
            if not (allow_missing and cells[row].lower() in MISSING):
                found = repr(cells[row][:60]) if cells[row] else "an empty cell"
                if cells[row].startswith("="):
                    found += ", a formula that a spreadsheet program has yet to compute and save"
                raise ArgumentError(
                    f"{self.where(row, column)}: expected a finite number, but found {found}. "
                    "Correct it or remove the row."
                )
        return values

    def _check_decimal_marks(self, column: int) -> None:
        """1,234 and 1.234 may each be a thousand or so. Refuse where the file leaves it open."""
        cells = self.columns[column]
        commas, points = ([c for c in cells if mark in c] for mark in ",.")
        commas = [cell for cell in commas if NUMBER.fullmatch(cell)]
        doubtful: list[str] = []
        if commas and (points or self.separator != ";"):
            marked = commas + points
            doubtful = [cell for cell in marked if _GROUPED.fullmatch(cell)]
            if not points and len(doubtful) < len(commas):
                doubtful = []
        elif points and self.separator == ";" and all(map(_GROUPED.fullmatch, points)):
            others = (cell for other in self.columns for cell in other if "," in cell)
            doubtful = points if any(map(NUMBER.fullmatch, others)) else []
        if doubtful:
            raise ArgumentError(
                f"{self.where(cells.index(doubtful[0]), column)}: the mark in {doubtful[0]!r} may "
                "be a decimal mark or separate thousands. Save the numbers with decimal points "
                "and no thousands separators."
            )


def read_table(
    path: str | os.PathLike[str], known: Collection[str] = (), sheet: str | None = None
) -> Table:
    """Read delimited UTF-8 text, or an xlsx workbook.

    Args:
        path: The file. Lines that start with # or % are comments.
        known: Column names to expect. They tell the header from a title, and data from notes.
        sheet: Which sheet of a workbook to read, if several hold data.
    """
    path, keys = Path(path), {key(name) for name in known}
    try:
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            return _read_workbook(path, keys, sheet)
        if sheet is not None:
            raise ArgumentError(f"{path} is not an xlsx workbook, so it has no sheet {sheet!r}.")
        return _assemble(str(path), text_rows(path), keys)
    except OSError as error:
        raise ArgumentError(f"Cannot read {path}: {error.strerror or error}.") from None


def _floats(cells: Sequence[str]) -> NDArray[np.float64]:
    """NaN for whatever is no number."""
    # Python reads 1_0 as 10, and is otherwise no more lenient than the pattern, which is slow.
    if "_" not in "".join(cells):
        with suppress(ValueError):
            return np.fromiter(map(float, cells), float, len(cells))
    return np.array([float(c.replace(",", ".")) if NUMBER.fullmatch(c) else np.nan for c in cells])


def _read_workbook(path: Path, keys: set[str], sheet: str | None) -> Table:
    sheets = workbook_rows(path)
    if sheet is not None:
        chosen = [require_choice(sheet, sheets, "sheet")]
    else:
        heads = {name: [cells for _, cells in rows.head()] for name, rows in sheets.items()}
        filled = [n for n in heads if any(is_value(c) for cells in heads[n] for c in cells)]
        named = [n for n in filled if any(known_names(cells, keys) for cells in heads[n])]
        chosen = named or filled or list(sheets)[:1]
    if len(chosen) != 1:
        raise ArgumentError(
            f"{path} has data on the sheets {', '.join(map(repr, chosen))}. Name one with --sheet "
            "(sheet= in Python)."
        )
    source = f"{path}, sheet {chosen[0]!r}" if len(sheets) > 1 else str(path)
    return _assemble(source, sheets[chosen[0]], keys)


def _assemble(source: str, rows: Rows, keys: set[str]) -> Table:
    header = find_header(rows, keys)
    lines, widths = np.array(rows.lines, np.intp), np.array(rows.widths, np.intp)
    starts, below = widths.cumsum() - widths, (lines > header.last_line) & (widths > 0)
    lines, widths, starts = lines[below], widths[below], starts[below]
    places = np.arange(max(widths.max(initial=0), len(header.names)))
    # The last cell stands in for those that a short row lacks.
    grid = np.array([*rows.cells, ""], object)[
        np.where(places < widths[:, None], starts[:, None] + places, -1)
    ]
    filled = grid != ""
    repeated = _repeats(grid, header)
    data = filled.any(axis=1) & ~repeated
    if not data.any():
        raise ArgumentError(f"{source} has no rows of numbers. Check that it was saved whole.")
    markers = [*rows.comments, *lines[repeated].tolist()]
    breaks = set(np.searchsorted(lines[data], markers).tolist()) - {0, data.sum()}
    names, units = _column_names(source, header, grid[data], widths[data], lines[data], rows)
    used = [n for n, name in enumerate(names) if name or filled[data, n].any()]
    if len(used) == 1:
        _refuse_gaps(source, lines[~filled.any(axis=1)], lines[data], breaks)
    return Table(
        source,
        names=tuple(names[n] for n in used),
        units=tuple(units[n] for n in used),
        columns=tuple(grid[data, n].tolist() for n in used),
        lines=lines[data].tolist(),
        breaks=sorted(breaks),
        separator=rows.separator,
    )


def _repeats(grid: NDArray[np.object_], header: Header) -> NDArray[np.bool_]:
    """The rows that give the header again, as where files were joined."""
    same = np.full(len(grid), bool(header.cells))
    for column, cell in enumerate(header.cells[: grid.shape[1]]):
        same[same] = grid[same, column] == cell
    return same


def _column_names(
    source: str,
    header: Header,
    grid: NDArray[np.object_],
    widths: NDArray[np.intp],
    lines: NDArray[np.intp],
    rows: Rows,
) -> tuple[list[str], list[str]]:
    """Values beyond the header, or a gap among spaces, would shift the columns unnoticed."""
    count, spare = len(header.names), [""] * (grid.shape[1] - len(header.names))
    odd = (grid[:, count:] != "").any(axis=1) | ((widths < count) & (rows.separator == " "))
    if not count or not odd.any():
        return header.names + spare, header.units + spare
    # R's write.table numbers the rows, and gives that column no name.
    numbered = rows.separator != "," and odd.all() and len(spare) == 1 and len(grid) > 2
    if numbered and grid[:, 0].tolist() == [str(n + 1) for n in range(len(grid))]:
        return spare + header.names, spare + header.units
    hint = " If commas are also decimal marks, separate the columns with semicolons."
    raise ArgumentError(
        f"{source}, line {lines[odd][0]} has {widths[odd][0]} cells, but the header "
        f"({', '.join(map(repr, header.names[:30]))}) has {count}. Give each column a name "
        f"and each row a cell for it.{hint if rows.separator == ',' else ''}"
    )


def _refuse_gaps(
    source: str, empty: NDArray[np.intp], data: NDArray[np.intp], breaks: set[int]
) -> None:
    """In a lone column, an empty cell between values is a lost value and no blank line."""
    for line, row in zip(empty, np.searchsorted(data, empty), strict=True):
        if 0 < row < len(data) and row not in breaks:
            raise ArgumentError(
                f"{source}, line {line} has an empty cell. Correct it or remove the row."
            )
