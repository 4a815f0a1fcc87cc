"""Splits lines of text into rows of cells."""

import csv
import re
from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from distal.errors import ArgumentError

ROWS_INSPECTED = 200
_BLOCK = 256
NUMBER = re.compile(r"[-+]?(?:(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?|inf(?:inity)?)", re.I)
SHEET_ERROR = re.compile(r"#(?:N/A|[A-Z/0]+[!?])")
_WORD_WITH_UNIT = re.compile(r'"([^"]*)"|(\S+(?:\s+[(\[][^)\]]*[)\]])?)')


class Row(NamedTuple):
    line: int
    cells: list[str]
    comment: bool = False
    height: int = 1
    """Above 1, this is a block: the cells of that many lines of equal width, end to end."""

    @property
    def width(self) -> int:
        return len(self.cells) // self.height

    def column(self, number: int) -> list[str]:
        return self.cells[number :: self.width] if number < self.width else [""] * self.height

    def singly(self) -> "list[Row]":
        line, cells, comment, width = *self[:3], self.width
        return [
            Row(line + n, cells[n * width : (n + 1) * width], comment) for n in range(self.height)
        ]


def is_comment(text: str) -> bool:
    return text.startswith(("#", "%", "```")) and not SHEET_ERROR.match(text)


def find_separator(path: Path, lines: list[str]) -> str:
    """Tab, semicolon or comma; " " for runs of spaces; "" for a single column."""
    content = (line for line in lines if line.strip() and not is_comment(line.lstrip()))
    sample = list(islice(content, ROWS_INSPECTED))
    # Titles and headers may hold any of the marks, so only lines with a number have a say.
    data = [line for line in sample if any(map(NUMBER.fullmatch, re.split(r'[\s;,"]', line)))]
    unquoted = [re.sub(r'"[^"]*"', "x", line) for line in data[len(data) // 2 :]]
    for mark in ("\t", ";", ",", " "):
        if 2 * sum(mark in line.strip(" ") for line in unquoted) > len(unquoted):
            break
    else:
        mark = ""
    numbers = [line.strip() for line in data if NUMBER.fullmatch(line.strip())]
    if mark != "," or not all(NUMBER.fullmatch(line.strip()) for line in unquoted):
        return mark
    above = next((n for n, line in enumerate(lines) if line.strip() == numbers[0]), 0)
    header = next((line.strip() for line in reversed(lines[:above]) if line.strip()), "#")
    if not is_comment(header):
        return "," if "," in header else ""
    if any(re.search(r",0\d|^[^,]*$", number) for number in numbers):
        return ""
    if "," in header:
        return ","
    raise ArgumentError(
        f"{path}, line {above + 1}: {numbers[0]!r} may be one number with a decimal comma, or two "
        "columns. Add a first row that names the column or columns."
    )


def split(lines: list[str], separator: str) -> Iterable[Row]:
    def cells(line: str, following: Iterable[str] = ()) -> list[str]:
        if separator == " ":
            return [quoted or word for quoted, word in _WORD_WITH_UNIT.findall(line)]
        if '"' not in line:
            return [cell.strip() for cell in line.split(separator or "\n")]
        # A quoted cell may go on over several lines, which the csv module then takes.
        source = (f"{part}\n" for group in ([line], following) for part in group)
        reader = csv.reader(source, delimiter=separator or "\t", skipinitialspace=True, strict=True)
        return [cell.strip() for cell in next(reader)]

    numbered = enumerate(lines, start=1)
    for number, line in numbered:
        if number % _BLOCK == 0 and (block := _block(lines, number, separator)):
            yield block
            next(islice(numbered, block.height - 1, block.height - 1), None)
        elif is_comment(line.lstrip().removeprefix('"')):
            yield Row(number, cells(line.replace('"', "").lstrip("#% ")), comment=True)
        else:
            yield Row(number, cells(line.rstrip(" "), (later for _, later in numbered)))


def _block(lines: list[str], first: int, separator: str) -> Row | None:
    """Many lines at once, if none is a comment, is blank, or differs from the others in width."""
    own = lines[first - 1 : first - 1 + _BLOCK]
    if separator in ("", " "):
        if any(mark in "".join(own) for mark in '"(['):
            return None
        rows = [line.split(None if separator else "\n") for line in own]
    else:
        try:
            rows = list(csv.reader(own, delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error:
            return None
    if len(rows) < len(own) or len(set(map(len, rows))) > 1:
        return None
    block = Row(first, list(map(str.strip, chain.from_iterable(rows))), height=len(own))
    starts = block.column(0)
    return block if all(starts) and not re.search("[#%`]", "".join(starts)) else None
