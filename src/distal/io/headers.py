"""Which row of a table names its columns, and what a name says about the unit."""

import re
from itertools import takewhile
from typing import NamedTuple

from distal.io.rows import NUMBER, SHEET_ERROR, Rows

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none"})
"""What counts as an absent value, in lower case."""

_UNIT = r"[mµμun]?s(?:ecs?)?|(?:milli|micro)?seconds?|%|percent"
_UNIT_CELL = re.compile(rf"[(\[].*[)\]]|{_UNIT}|-?", re.I)
# East Asian keyboards type the wide brackets.
_IN_BRACKETS = r"[(\[\uff08](.*)[)\]\uff09]"
_NAME_AND_UNIT = re.compile(rf"(.+?)(?:\s*{_IN_BRACKETS}|(?:[\s_/,.]+|\s+in\s+)({_UNIT}))", re.I)
_WORD_WITH_UNIT = re.compile(r"[^\0]+(?:\0[(\[][^)\]]*[)\]])?")
_LONGEST_NAME = 200

Head = list[tuple[int, list[str]]]


class Header(NamedTuple):
    cells: list[str]
    """As they were split, which is how a repeat of the header looks."""
    names: list[str]
    units: list[str]
    last_line: int
    """The data begin below this line."""


def key(name: str) -> str:
    return re.sub(r"[\s_.-]", "", name.casefold())


def keys_of(name: str) -> set[str]:
    """What a name is found by: itself, and itself without its unit."""
    with_unit = _NAME_AND_UNIT.fullmatch(name[:_LONGEST_NAME])
    return {key(name), key(with_unit[1] if with_unit else name)}


def is_value(cell: str) -> bool:
    absent = cell != "" and cell.lower() in MISSING
    return absent or bool(NUMBER.fullmatch(cell) or SHEET_ERROR.fullmatch(cell))


def known_names(cells: list[str], keys: set[str]) -> int:
    """How many cells are known names, in a row that holds no value."""
    return 0 if any(map(is_value, cells)) else _count_known(cells, keys)


def find_header(rows: Rows, keys: set[str]) -> Header:
    head = rows.head()
    line, cells = _header_row(rows, head, keys)
    names = cells
    if rows.separator == " ":
        names = [name.replace("\0", " ") for name in _WORD_WITH_UNIT.findall("\0".join(cells))]
    below: list[str] = []
    following = next((row for row in head if row[0] > line), None)
    if following and _is_units(following[1]):
        line, below = following
        names = names or [""] * len(below)
    below = below + [""] * len(names)
    return Header(cells, names, [_unit(*pair) for pair in zip(names, below, strict=False)], line)


def _header_row(rows: Rows, head: Head, keys: set[str]) -> tuple[int, list[str]]:
    """The row with most known names, or else the last row of words above the first value."""
    scores = [known_names(cells, keys) for _, cells in head]
    scores = [0 if score and _recurs(head, n, keys) else score for n, score in enumerate(scores)]
    words = list(takewhile(lambda row: not any(map(is_value, row[1])), head))
    best, first = max(scores, default=0), len(words)
    # A row of words that is narrower than the first row of values is a title.
    untitled = first < len(head) and (not words or len(words[-1][1]) < len(head[first][1]))
    if untitled:
        # NumPy and NEST write the header as the last comment.
        above = [n for n in rows.comments if (words[-1][0] if words else 0) < n < head[first][0]]
        if above and known_names(cells := rows.comment_cells(above[-1]), keys) > best:
            return above[-1], cells
    if best:
        # A title such as "Spike times" can pass for the header that follows it.
        below = range(scores.index(best), len(head))
        run = takewhile(lambda n: not any(map(is_value, head[n][1])), below)
        return head[max(n for n in run if scores[n] == best)]
    if untitled and _names_and_numbers(head, first, keys):
        return head[first]
    words = [row for row in words if not _is_units(row[1])]
    # Rows of words can be data too: one that is no trial, or all of a table without numbers.
    full = [row for row in words if sum(map(bool, row[1])) == len(head[-1][1]) > 1]
    if full:
        return full[0 if first == len(head) else -1]
    return words[-1] if words else (0, [])


def _names_and_numbers(head: Head, at: int, keys: set[str]) -> bool:
    """Whether a row such as "time,1,2" is the header of the rows below it."""
    cells, below = head[at][1], head[at + 1 : at + 2]
    fits = [len(own) for _, own in below] == [len(cells)]
    return fits and _count_known(cells, keys) > 0 and not _recurs(head, at, keys)


def _count_known(cells: list[str], keys: set[str]) -> int:
    return sum(bool(keys_of(cell) & keys) for cell in cells)


def _recurs(head: Head, at: int, keys: set[str]) -> bool:
    """Whether the row's known words are values, such as "correct", that other rows hold too."""
    own = head[at][1]
    others = [cells for _, cells in head if cells != own and len(cells) == len(own)]
    places = [n for n, cell in enumerate(own) if keys_of(cell) & keys]
    return all(any(cells[n] == own[n] for cells in others) for n in places)


def _is_units(cells: list[str]) -> bool:
    return cells != ["-"] and all(map(_UNIT_CELL.fullmatch, cells))


def _unit(name: str, below: str) -> str:
    with_unit = _NAME_AND_UNIT.fullmatch(name[:_LONGEST_NAME])
    return (with_unit[2] or with_unit[3] or "").strip() if with_unit else below.strip("()[]- ")
