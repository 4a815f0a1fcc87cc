"""Reaction times: their unit, their origin, and the codes that stand where there is none."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from distal.errors import require_choice
from distal.io.headers import key
from distal.io.trial_columns import Columns
from distal.io.trial_rows import Labels, Mask, Selection, shown
from distal.units import Floats

NO_RESPONSE = frozenset(
    ("timeout", "timedout", "tooslow", "slow", "late", "toolate", "missed", "omission", "omitted")
) | {"noresponse", "noresp", "nr", "nogo", "abort", "aborted", "violation", "missing", "invalid"}
"""Words for a missed response, as `key` gives them."""

_NO_TIME = NO_RESPONSE | {"miss", "inf", "infinity"}
_PER_SECOND = dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0)
_PER_SECOND |= dict.fromkeys(("ms", "msec", "msecs", "millisecond", "milliseconds"), 1000.0)
_PLAUSIBLE_MEDIAN = (0.05, 20.0)
"""In seconds. The range spans less than a factor of 1000, so at most one unit fits it."""
CODES = (99, 999, 9999, 99999, 999999)
_SLOWEST_RESPONSE = 90
"""In seconds. Below this, 999 ms is a time like any other, unless it is far too common."""


class Times(NamedTuple):
    seconds: Floats
    """NaN where there is no time."""
    coded: Mask
    """Where a code says that no response came in time."""
    negative: Mask | None
    """Where the time's sign marks the lower bound, as in HDDM, if it does."""
    deadlines: Floats | None


def read_times(
    rows: Selection, columns: Columns, unit: str | None, codes: Collection[str], groups: Labels
) -> Times | None:
    if (column := columns.rt) is None:
        if "rt" not in columns.named:
            rows.notes.append(
                "No column is known to hold reaction times. If one does, name it with --rt."
            )
        return None
    labels = rows.labels(column)
    words = [own for own in set(labels) if own in codes or key(own) in _NO_TIME]
    coded = np.isin(labels, words)
    values = _since_onset(rows, columns, rows.numbers(column, skip=coded))
    negative = _signs(values)
    values = values if negative is None else np.where(negative, -values, values)
    coded |= values <= 0
    if np.isnan(values[~coded]).all():
        raise rows.error(
            f"the column {rows.name(column)} holds no times. To fit the choices alone, add "
            "--rt none."
        )
    timed = np.where(coded, np.nan, values)
    for own in whole_and_groups(groups):
        coded[own] |= _piled_up(timed[own])
    unit = _unit(rows, column, values[~coded], unit)
    coded |= np.isin(values, CODES) & (values > _SLOWEST_RESPONSE * _PER_SECOND[unit])
    median = np.nanmedian(values[~coded])
    rows.notes.append(f"Reaction times are in {unit}: their median is {median:.4g}.")
    if coded.any():
        pairs = zip(rows.texts(column)[coded], values[coded], strict=True)
        texts = (text if np.isnan(value) else f"{value:g}" for text, value in pairs)
        marks = shown(dict.fromkeys(texts), most=3)
        rows.notes.append(f"Under {rows.name(column)}, these count as no response: {marks}.")
    seconds = np.where(coded, np.nan, values / _PER_SECOND[unit])
    deadlines = _deadlines(rows, columns, seconds)
    if deadlines is not None:
        coded |= np.isclose(seconds, deadlines, rtol=1e-9, atol=0)
    return Times(np.where(coded, np.nan, seconds), coded, negative, deadlines)


def whole_and_groups(groups: Labels) -> list[NDArray[np.intp]]:
    """All the rows, and then each group's. A subject can have a deadline of their own."""
    names, group = np.unique(groups, return_inverse=True)
    each = [np.flatnonzero(group == n) for n in range(len(names))] if len(names) > 1 else []
    return [np.arange(len(groups)), *each]


def _since_onset(rows: Selection, columns: Columns, values: Floats) -> Floats:
    """The IBL gives the moments of stimulus and response on the session's clock."""
    if columns.onset is None or columns.rt is None:
        return values
    elapsed = values - rows.numbers(columns.onset)
    if "onset" not in columns.named and np.sum(elapsed > 0) <= np.sum(elapsed <= 0):
        return values
    rows.notes.append(
        f"A reaction time is {rows.name(columns.rt)} less {rows.name(columns.onset)}."
    )
    return elapsed


def _signs(values: Floats) -> Mask | None:
    """Codes repeat, and early presses lie near 0. Signed times are as varied as the others."""
    sizes, positive = -values[(values < 0) & ~np.isin(-values, (1, *CODES))], values[values > 0]
    if len(np.unique(sizes)) < 3 or not len(positive) or np.median(sizes) < np.median(positive) / 2:
        return None
    return np.asarray((values < 0) & ~np.isin(-values, CODES[1:]))


def _piled_up(values: Floats) -> Mask:
    """Where a code, or the deadline itself, was written for each trial that ran out."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    piles = []
    for at in {len(distinct) - 1, *np.flatnonzero(np.isin(distinct, CODES)).tolist()}:
        below = counts[max(0, at - 10) : at]
        if len(below) >= 5 and counts[at] > 3 * np.sort(below)[-2]:
            piles.append(distinct[at])
    return np.isin(values, piles)


def _unit(rows: Selection, column: int, values: Floats, given: str | None) -> str:
    if given is not None:
        return require_choice(given, _PER_SECOND, "time unit")
    values = values[~np.isnan(values)]
    median, stated = np.median(values), rows.table.units[column].casefold()
    rises = len(values) >= 20 and np.mean(np.diff(values) > 0) > 0.95
    if rises and np.quantile(values, 0.05) < median / 4:
        raise rows.error(
            f"the column {rows.name(column)} rises from row to row, like a clock. Name the column "
            "of the stimulus's onset with --onset. If these are reaction times, give --time-unit s "
            "or ms."
        )
    for unit in [stated] if stated else ["s", "ms"]:
        if _PLAUSIBLE_MEDIAN[0] <= median / _PER_SECOND.get(unit, np.inf) <= _PLAUSIBLE_MEDIAN[1]:
            return unit
    raise rows.error(
        f"the column {rows.name(column)} has a median of {f'{median:g} {stated}'.strip()}, which "
        "leaves its unit in doubt. Give --time-unit s or ms (time_unit= in Python)."
    )


def _deadlines(rows: Selection, columns: Columns, seconds: Floats) -> Floats | None:
    """HSSM gives each trial its own. Their unit is the one in which most responses just precede."""
    column = columns.deadline
    if column is None or ("deadline" not in columns.named and not rows.is_numeric(column)):
        return None
    values = rows.numbers(column)
    values[values <= 0] = np.nan
    timed = ~np.isnan(values + seconds)
    for per_second in (1000.0, 1.0):
        if timed.any() and np.mean(seconds[timed] <= values[timed] / per_second) > 0.8:
            rows.notes.append(f"Each trial's deadline is under {rows.name(column)}.")
            return values / per_second
    raise rows.error(
        f"many responses come after the time under {rows.name(column)}, so it is no deadline. Add "
        "--deadline none."
    )
