"""The one reader of users' tables: delimited text and xlsx, as people save them.

Cells stay text until a column is asked for, so that a message can name the line and the value,
and so that a column which nobody uses cannot stop a file from being read.
"""

import csv
import os
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, takewhile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from distal.errors import ArgumentError, require_choice
from distal.io.rows import (
    NUMBER,
    ROWS_INSPECTED,
    SHEET_ERROR,
    Row,
    find_separator,
    is_comment,
    split,
)

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none"})
"""What counts as an absent value, in lower case."""

_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_UNIT = r"[mµμun]?s(?:ecs?)?|(?:milli|micro)?seconds?|%|percent"
_UNIT_CELL = re.compile(rf"[(\[].*[)\]]|{_UNIT}|-?", re.I)
_NAME_AND_UNIT = re.compile(rf"(.+?)(?:\s*[(\[](.*)[)\]]|(?:[\s_/,.]+|\s+in\s+)({_UNIT}))", re.I)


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
            found = [n for n, own in enumerate(self.names) if _key(name) in _keys(own)]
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
    path, keys = Path(path), {_key(name) for name in known}
    try:
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            return _read_workbook(path, keys, sheet)
        if sheet is not None:
            raise ArgumentError(f"{path} is not an xlsx workbook, so it has no sheet {sheet!r}.")
        return _read_text(path, keys)
    except OSError as error:
        raise ArgumentError(f"Cannot read {path}: {error.strerror or error}.") from None


def _floats(cells: Sequence[str]) -> NDArray[np.float64]:
    """NaN for whatever is no number."""
    # Python reads 1_0 as 10, and is otherwise no more lenient than the pattern, which is slow.
    if "_" not in "".join(cells):
        with suppress(ValueError):
            return np.fromiter(map(float, cells), float, len(cells))
    return np.array([float(c.replace(",", ".")) if NUMBER.fullmatch(c) else np.nan for c in cells])


def _key(name: str) -> str:
    return re.sub(r"[\s_.-]", "", name.casefold())


def _keys(name: str) -> set[str]:
    with_unit = _NAME_AND_UNIT.fullmatch(name)
    return {_key(name), _key(with_unit[1] if with_unit else name)}


def _is_value(cell: str) -> bool:
    absent = cell != "" and cell.lower() in MISSING
    return absent or bool(NUMBER.fullmatch(cell) or SHEET_ERROR.fullmatch(cell))


def _read_text(path: Path, keys: set[str]) -> Table:
    text = path.read_text(encoding="utf-8-sig", errors="backslashreplace")
    if "\0" in text:
        raise ArgumentError(
            f"{path} holds NUL bytes, so it is binary or UTF-16 and not UTF-8 text. "
            "Save it as 'CSV UTF-8' or as xlsx."
        )
    lines = text.split("\n")
    separator = find_separator(path, lines)
    rows = split(lines, separator)
    try:
        table = _assemble(str(path), rows, keys, separator)
    except csv.Error as error:
        raise ArgumentError(f"{path} has a stray or unclosed quote ({error}). Remove it.") from None
    # pandas writes NaN in a lone column as "", which is a missing value and no blank line.
    above = max(0, table.lines[0] - 2)
    if len(table.columns) == 1 and '""' in lines[above:]:
        line = lines.index('""', above) + 1
        raise ArgumentError(f"{path}, line {line} has an empty cell. Correct it or remove the row.")
    return table


def _read_workbook(path: Path, keys: set[str], sheet: str | None) -> Table:
    sheets = _sheets(path)
    if sheet is not None:
        chosen = [require_choice(sheet, sheets, "sheet")]
    else:
        heads = {name: rows[:ROWS_INSPECTED] for name, rows in sheets.items()}
        filled = [n for n in heads if any(_is_value(c) for row in heads[n] for c in row.cells)]
        named = [n for n in filled if any(_known_names(row, keys) for row in heads[n])]
        chosen = named or filled or list(sheets)[:1]
    if len(chosen) != 1:
        raise ArgumentError(
            f"{path} has data on the sheets {', '.join(map(repr, chosen))}. Name one with --sheet "
            "(sheet= in Python)."
        )
    source = f"{path}, sheet {chosen[0]!r}" if len(sheets) > 1 else str(path)
    return _assemble(source, sheets[chosen[0]], keys, separator="\t")


def _sheets(path: Path) -> dict[str, list[Row]]:
    import openpyxl

    def row(line: int, values: Iterable[object]) -> Row:
        cells = ["" if value is None else str(value).strip() for value in values]
        return Row(line, cells, comment=bool(cells) and is_comment(cells[0]))

    sheets = {}
    try:
        # openpyxl warns of styles and extensions that it drops, none of which hold values.
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            for own in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                # Some programs state a wrong extent, which would cut the rows short.
                own.reset_dimensions()
                sheets[own.title] = [row(*each) for each in enumerate(own.values, start=1)]
    except FileNotFoundError:
        raise
    # Damage surfaces as errors of many kinds.
    except Exception as error:
        raise ArgumentError(
            f"{path} cannot be read as an xlsx workbook ({error}). Save it again as xlsx or CSV."
        ) from None
    return sheets


def _known_names(row: Row, keys: set[str]) -> int:
    if any(map(NUMBER.fullmatch, row.cells)):
        return 0
    return sum(bool(_keys(cell) & keys) for cell in row.cells)


def _is_units(row: Row) -> bool:
    return row.cells != ["-"] and all(map(_UNIT_CELL.fullmatch, row.cells))


def _header(rows: list[Row], keys: set[str]) -> int | None:
    """The row with most known names, or else the last row of words above the first value."""
    head = list(enumerate(rows[:ROWS_INSPECTED]))
    plain = [(n, row) for n, row in head if not row.comment]
    best, at = max(((_known_names(row, keys), -n) for n, row in plain), default=(0, 0))
    if best:
        # A title such as "Spike times" can pass for the header that follows it.
        below = takewhile(lambda each: not any(map(_is_value, each[1].cells)), head[1 - at :])
        return max([-at, *(n for n, r in below if not r.comment and _known_names(r, keys) == best)])
    first = next((n for n, row in plain if any(map(_is_value, row.cells))), len(head))
    words = [n for n, row in plain if n < first and not _is_units(row)]
    if words:
        return words[-1]
    # NumPy and NEST write the header as the last comment.
    if 0 < first < len(head) and _known_names(rows[first - 1], keys):
        return first - 1
    return None


def _assemble(source: str, every: Iterable[Row], keys: set[str], separator: str) -> Table:
    filled, head = (row for row in every if row.comment or any(row.cells)), list[Row]()
    while len(head) <= ROWS_INSPECTED and (row := next(filled, None)):
        head += row.singly()
    at = _header(head, keys)
    header, units = [] if at is None else head[at].cells, []
    head = head[0 if at is None else at + 1 :]
    if head and not head[0].comment and _is_units(head[0]):
        units = head.pop(0).cells
    data: list[Row] = []
    lines: list[int] = []
    breaks = set()
    for row in _apart_where_needed(chain(head, filled), header):
        if row.comment or row.cells == header:
            breaks.add(len(lines))
        else:
            data.append(row)
            lines += range(row.line, row.line + row.height)
    if not data:
        raise ArgumentError(f"{source} has no rows of numbers. Check that it was saved whole.")
    width = max(len(header), max(row.width for row in data))
    _check_widths(source, header, data, separator)
    names, units = (cells + [""] * (width - len(cells)) for cells in (header, units))
    columns = [list(chain.from_iterable(row.column(n) for row in data)) for n in range(width)]
    used = [n for n in range(width) if names[n] or any(columns[n])]
    return Table(
        source,
        names=tuple(names[n] for n in used),
        units=tuple(_unit(names[n], units[n]) for n in used),
        columns=tuple(columns[n] for n in used),
        lines=lines,
        breaks=sorted(breaks - {0, len(lines)}),
        separator=separator,
    )


def _apart_where_needed(rows: Iterable[Row], header: list[str]) -> Iterator[Row]:
    for row in rows:
        odd = row.height > 1 and header and (row.width != len(header) or header[0] in row.column(0))
        yield from row.singly() if odd else [row]


def _check_widths(source: str, header: list[str], data: list[Row], separator: str) -> None:
    """Values beyond the header, or a gap among spaces, would shift the columns unnoticed."""
    for row in data if header else ():
        if row.width == len(header):
            continue
        if any(row.cells[len(header) :]) or (separator == " " and row.width < len(header)):
            hint = " If commas are also decimal marks, separate the columns with semicolons."
            raise ArgumentError(
                f"{source}, line {row.line} has {len(row.cells)} cells, but the header "
                f"({', '.join(map(repr, header[:30]))}) has {len(header)}. Give each column a name "
                f"and each row a cell for it.{hint * (separator == ',')}"
            )


def _unit(name: str, below: str) -> str:
    with_unit = _NAME_AND_UNIT.fullmatch(name)
    return (with_unit[2] or with_unit[3] or "").strip() if with_unit else below.strip("()[]- ")
