"""The rows of a table that are still in play, and the notes on how they were read."""

import operator
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal.errors import ArgumentError, suggest
from distal.io.rows import NUMBER
from distal.io.tables import MISSING, Table
from distal.units import Floats

Mask = NDArray[np.bool_]
Labels = NDArray[np.object_]

_ABSENT = MISSING | {"undefined", "[]", "-", "--"}
_MARKS = {".", "-"}
_STRAY_LABELS = 0.1
_LISTED = re.compile(r"\[\s*['\"]?([^,'\"\]]*)['\"]?\s*(?:,.*)?\]")
_COMPARISON = re.compile(r"(.+?)\s*(!=|<=|>=|==|=|<|>)\s*(.*)", re.S)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Selection:
    def __init__(self, table: Table) -> None:
        self.table = table
        self.rows = np.arange(len(table))
        self.notes: list[str] = []
        self._texts: dict[int, tuple[Labels, Labels]] = {}
        self._with_none: set[int] = set()

    def __len__(self) -> int:
        return len(self.rows)

    def name(self, column: int) -> str:
        return repr(self.table.names[column])

    def column(self, name: str) -> int:
        """The column that a user named. A name as typed wins over the like of it."""
        names = self.table.names
        return names.index(name) if names.count(name) == 1 else self.table.require(name)

    def texts(self, column: int) -> Labels:
        """Absent values are "". A list, as PsychoPy stores keys and times, gives its first."""
        return self._both(column)[0][self.rows]

    def labels(self, column: int) -> Labels:
        """The texts in lower case."""
        return self._both(column)[1][self.rows]

    def take_none_as_name(self, column: int) -> None:
        """Among conditions such as "valid" and "invalid", "none" is one more."""
        self._with_none.add(column)
        self._texts.pop(column, None)

    def filled(self, column: int) -> Mask:
        return np.asarray(self.labels(column) != "")

    def levels(self, column: int) -> list[str]:
        return in_order(self.labels(column))

    def is_numeric(self, column: int) -> bool:
        """Whether most values are numbers. `numbers` then names any other."""
        levels = self.levels(column)
        return 2 * sum(bool(NUMBER.fullmatch(_bare(text))) for text in levels) > len(levels)

    def numbers(self, column: int, skip: Mask | bool = False) -> Floats:
        """NaN where a value is absent, and in the rows to `skip`."""
        raw, kept = self.table.columns[column], (self.filled(column) & ~np.asarray(skip)).tolist()
        texts = zip(self.rows.tolist(), self.texts(column), kept, strict=True)
        # The cells as typed tell 1.000 from 1, which matters where the point may group thousands.
        cells = [_bare(t if raw[n][:1] == "[" else raw[n]) if own else "" for n, t, own in texts]
        columns = (*self.table.columns[:column], cells, *self.table.columns[column + 1 :])
        lines = np.take(self.table.lines, self.rows).tolist()
        return replace(self.table, columns=columns, lines=lines).numbers(column, allow_missing=True)

    def keep(self, mask: Mask, others: str) -> None:
        """Leave out the other rows, and say what they are."""
        if mask.all():
            return
        first = self.table.lines[self.rows[np.argmin(mask)]]
        if not mask.any():
            raise self.error(f"no trials are left, since all {len(self)} are {others}.")
        self.notes.append(
            f"Left out {np.count_nonzero(~mask)} of {len(self)} {others}, first at line {first}."
        )
        self.rows = self.rows[mask]

    def error(self, problem: str) -> ArgumentError:
        return ArgumentError(f"{self.table.source}: {problem}")

    def error_at(self, rows: Mask, column: int, problem: str) -> ArgumentError:
        """About the first of these rows. `problem` follows the value that was found there."""
        row = int(self.rows[np.argmax(rows)])
        cell = self.table.columns[column][row]
        found = repr(cell[:60]) if cell else "an empty cell"
        return ArgumentError(f"{self.table.where(row, column)}: found {found}, {problem}")

    def _both(self, column: int) -> tuple[Labels, Labels]:
        if column not in self._texts:
            import pandas as pd

            codes, distinct = pd.factorize(np.array(self.table.labels(column), object))
            firsts = [_first_listed(text) for text in distinct]
            names = _marks_in_use(firsts, np.bincount(codes))
            names |= {"none"} if column in self._with_none else set()
            texts = [text if text.lower() in names else _plain(text) for text in firsts]
            lower = [text.casefold() for text in texts]
            self._texts[column] = np.array(texts, object)[codes], np.array(lower, object)[codes]
        return self._texts[column]


def _marks_in_use(texts: list[str], counts: NDArray[np.intp]) -> set[str]:
    """A lone "." or "-" is a key or a side, and no gap, if it is one of the two usual labels."""
    if _MARKS.isdisjoint(texts):
        return set()
    ranked = [n for n in np.argsort(-counts) if texts[n] in _MARKS or _plain(texts[n])]
    if len(ranked) < 2 or counts[ranked[2:]].sum() > _STRAY_LABELS * counts[ranked[1]]:
        return set()
    usual = {texts[n] for n in ranked[:2]}
    return set() if any(NUMBER.fullmatch(_bare(text)) for text in usual) else usual & _MARKS


def _first_listed(text: str) -> str:
    listed = _LISTED.fullmatch(text) if text[:1] == "[" else None
    return listed[1].strip() if listed else text


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    if NUMBER.fullmatch(text):
        text = re.sub(r"\.0+$", "", text.removeprefix("+").replace(",", "."))
    text = " ".join(text.split()).removesuffix(".")
    return "" if text.lower() in _ABSENT else text


def _bare(text: str) -> str:
    return text.replace("\N{MINUS SIGN}", "-").removesuffix("%").rstrip()


def in_order(labels: Iterable[str]) -> list[str]:
    """The distinct labels other than "": numbers by value, then words with "s2" before "s10"."""

    def rank(label: str) -> tuple[Any, ...]:
        if NUMBER.fullmatch(label):
            return 0, float(label.replace(",", ".")), label
        return 1, re.sub(r"\d+", lambda digits: digits[0].zfill(20), label.casefold()), label

    return sorted(set(labels) - {""}, key=rank)


def shown(labels: Iterable[str], most: int = 8) -> str:
    own = [repr(label[:40]) for label in labels]
    return ", ".join(own[:most]) + f" and {len(own) - most} more" * (len(own) > most)


def association(these: Floats, those: Floats) -> float:
    """How clearly two columns go together, in standard errors. Rows with a NaN have no say."""
    both = ~np.isnan(these + those)
    if len(set(these[both])) < 2 or len(set(those[both])) < 2:
        return 0.0
    return float(np.corrcoef(these[both], those[both])[0, 1] * np.sqrt(both.sum()))


def parse_filter(text: str) -> tuple[str, str, str]:
    """The column, the comparison and the value."""
    if not (parts := _COMPARISON.fullmatch(text.strip())):
        raise ArgumentError(
            f"Cannot use the filter {text!r}. Write a column, one of = != < <= > >=, and a value, "
            "as in 'session>2' or 'task=dots,gabor'."
        )
    return parts[1], parts[2], parts[3]


def apply_filter(rows: Selection, text: str) -> None:
    name, comparison, value = parse_filter(text)
    column = rows.column(name)
    if comparison in _ORDERS:
        if not NUMBER.fullmatch(value):
            raise ArgumentError(f"In the filter {text!r}, {value!r} is not a number.")
        mask = _ORDERS[comparison](rows.numbers(column), float(value.replace(",", ".")))
    else:
        labels = rows.labels(column)
        whole = Selection(rows.table).levels(column)
        values = [value] if _plain(value).casefold() in whole else value.split(",")
        typed = [_first_listed(own.strip().strip("'\"")) for own in values]
        matches = [_equal_to(own if own in whole else _plain(own), whole) for own in typed]
        for own, found in zip(values, matches, strict=True):
            if not found:
                raise rows.error(f"{rows.name(column)} is never {own!r}.{suggest(own, whole[:30])}")
        mask = np.isin(labels, [label for found in matches for label in found])
        mask = ~mask if comparison == "!=" else mask
    rows.keep(mask, f"rows that fail {text!r}")


def _equal_to(value: str, levels: list[str]) -> list[str]:
    if NUMBER.fullmatch(value):
        return [own for own in levels if NUMBER.fullmatch(own) and float(own) == float(value)]
    return [own for own in ("", *levels) if own == value.casefold()]
