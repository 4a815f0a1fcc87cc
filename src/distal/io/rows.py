"""The rows of a text file or a workbook. `csv` and openpyxl split them into cells."""

import csv
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from distal.errors import ArgumentError

ROWS_INSPECTED = 200
NUMBER = re.compile(r"[-+]?(?:(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?|inf(?:inity)?)", re.I)
SHEET_ERROR = re.compile(r"#(?:N/A|[A-Z/0]+[!?])")
# A spreadsheet's errors and colours such as #FF0000 are values.
_COMMENT = re.compile(rf'\s*"?(?!{SHEET_ERROR.pattern}|#[0-9A-Fa-f]{{6}}"?[,;\t])(?:[#%]|```)')


@dataclass
class Rows:
    """The cells of all rows lie end to end, since a list for each row would be slow and large."""

    separator: str
    """Tab, semicolon or comma; " " for runs of spaces; "" for a single column."""
    cells: list[str] = field(default_factory=list)
    widths: list[int] = field(default_factory=list)
    """0 for a blank line or a comment, but 1 for a row that holds one empty cell."""
    lines: list[int] = field(default_factory=list)
    comments: dict[int, str] = field(default_factory=dict)
    """By line, without their marks."""

    def head(self) -> list[tuple[int, list[str]]]:
        """The line and the cells of the first rows that hold anything."""
        cells = iter(self.cells)
        rows = zip(self.lines, (list(islice(cells, width)) for width in self.widths), strict=True)
        return list(islice((row for row in rows if any(row[1])), ROWS_INSPECTED))

    def comment_cells(self, line: int) -> list[str]:
        return _split([self.comments[line].replace('"', "")], self.separator).cells


def text_rows(path: Path) -> Rows:
    text = path.read_text(encoding="utf-8-sig", errors="backslashreplace")
    if "\0" in text:
        raise ArgumentError(
            f"{path} holds NUL bytes, so it is binary or UTF-16 and not UTF-8 text. "
            "Save it as 'CSV UTF-8' or as xlsx."
        )
    lines = text.split("\n")
    # One cell of a jsPsych file can hold a picture, or the whole path of a mouse.
    limit = csv.field_size_limit(2**31 - 1)
    try:
        return _split(lines, _separator(path, lines))
    except csv.Error as error:
        raise ArgumentError(f"{path} has a stray or unclosed quote ({error}). Remove it.") from None
    finally:
        csv.field_size_limit(limit)


def _split(lines: list[str], separator: str, most: int | None = None) -> Rows:
    """With `most`, only that many rows are tried, and a misplaced quote is let pass."""
    rows, start = Rows(separator), 1

    def without_comments() -> Iterator[str]:
        for number, line in enumerate(lines, start=1):
            # Within a quoted cell of several lines, nothing is a comment.
            if number == start and not line[:1].isdigit() and _COMMENT.match(line):
                rows.comments[number], line = line.lstrip('#% "'), ""
            yield line.strip().replace("\t", " ") if separator == " " else line.strip(" ")

    reader = csv.reader(
        without_comments(), delimiter=separator or "\0", skipinitialspace=True, strict=not most
    )
    try:
        for cells in reader:
            rows.cells += cells
            rows.widths.append(len(cells))
            rows.lines.append(start)
            start = reader.line_num + 1
            if most and cells and not (most := most - 1):
                break
    except csv.Error as error:
        raise csv.Error(f"line {start}: {error}") from None
    rows.cells = list(map(str.strip, rows.cells))
    return rows


def _separator(path: Path, lines: list[str]) -> str:
    """The first mark that cuts most rows into several cells, with a number among them."""
    tried = {mark: _split(lines, mark, ROWS_INSPECTED) for mark in ("\t", ";", ",", " ", "")}
    heads = {mark: [cells for _, cells in rows.head()] for mark, rows in tried.items()}
    # Titles and headers may hold any of the marks, so rows with a number have the say.
    data = {
        mark: [cells for cells in head if any(map(NUMBER.fullmatch, cells))]
        for mark, head in heads.items()
    }
    data = data if any(data.values()) else heads
    later = {mark: rows[len(rows) // 2 :] for mark, rows in data.items()}
    most = max(map(len, data.values()))
    cutting = [
        mark
        for mark, rows in later.items()
        if 2 * len(data[mark]) >= most and 2 * sum(len(cells) > 1 for cells in rows) > len(rows)
    ]
    # Cells can hold lists such as 1;2;3, but then the header is not cut by that mark.
    headed = [mark for mark in cutting if mark != " " and _has_header(heads[mark], later[mark][-1])]
    cutting = headed or cutting
    if cutting[:1] != [","]:
        return cutting[0] if cutting else ""
    # Commas that all stand within numbers may be decimal marks.
    spaced = [cell for cells in later[" "] for cell in cells]
    if spaced and 2 * len(data[" "]) >= most and all(map(_is_one_number, spaced)):
        return " " if " " in cutting else _comma_or_decimal(path, tried[""])
    return ","


def _has_header(head: list[list[str]], row: list[str]) -> bool:
    alike = (cells for cells in head if len(cells) == len(row) > 2)
    return any(not any(char.isdigit() for cell in cells for char in cell[:1]) for cells in alike)


def _is_one_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell)) and cell == cell.strip(",")


def _comma_or_decimal(path: Path, whole: Rows) -> str:
    """A line such as 1,5 is two columns or one number. The header, or else the digits, tell."""
    head = [(line, cells[0]) for line, cells in whole.head()]
    numbers = [(line, text) for line, text in head if NUMBER.fullmatch(text)]
    if not numbers:
        return ","
    first, shown = numbers[0]
    above = {line: text for line, text in (*head, *whole.comments.items()) if line < first}
    header = above.get(max(above, default=0), "")
    if above and max(above) not in whole.comments:
        return "," if "," in header else ""
    if any(re.search(r",0\d|^[^,]*$", text) for _, text in numbers):
        return ""
    if "," in header:
        return ","
    raise ArgumentError(
        f"{path}, line {first}: {shown!r} may be one number with a decimal comma, or two "
        "columns. Add a first row that names the column or columns."
    )


def workbook_rows(path: Path) -> dict[str, Rows]:
    """By sheet. A formula whose value was never stored stays as its text, which is no number."""
    import openpyxl

    def sheets(file: Any, values: bool) -> Iterator[Any]:
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=values).worksheets:
            # Some programs state a wrong extent, which would cut the rows short.
            sheet.reset_dimensions()
            yield sheet

    try:
        # openpyxl warns of styles and extensions that it drops, none of which hold values.
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            pairs = zip(sheets(file, values=True), sheets(file, values=False), strict=True)
            return {stored.title: _sheet_rows(stored, typed) for stored, typed in pairs}
    except FileNotFoundError:
        raise
    # Damage surfaces as errors of many kinds.
    except Exception as error:
        raise ArgumentError(
            f"{path} cannot be read as an xlsx workbook ({error}). Save it again as xlsx or CSV."
        ) from None


def _sheet_rows(stored: Any, typed: Any) -> Rows:
    rows, formulas = Rows("\t"), enumerate(typed.values, start=1)
    for line, row in enumerate(stored.rows, start=1):
        values: Iterable[Any] = [cell.value for cell in row]
        # A stored empty text has the type "str". The formulas are read only as far as needed.
        if any(cell.value is None and cell.data_type != "str" for cell in row):
            texts = next(own for number, own in formulas if number == line)
            values = (
                text if cell.value is None and cell.data_type != "str" else cell.value
                for cell, text in zip(row, texts, strict=True)
            )
        cells = ["" if value is None else str(value).strip() for value in values] or [""]
        if _COMMENT.match(text := "\t".join(cells)) and cells[0]:
            rows.comments[line], cells = text.lstrip("#% "), []
        rows.cells += cells
        rows.widths.append(len(cells))
        rows.lines.append(line)
    return rows
