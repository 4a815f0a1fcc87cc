"""Which side was correct on each trial, and whether the subject chose it."""

import math
from typing import NamedTuple

import numpy as np

from distal.errors import ArgumentError
from distal.io.headers import key
from distal.io.trial_columns import Columns
from distal.io.trial_responses import MOST_ALTERNATIVES, Responses, describe_many
from distal.io.trial_rows import Labels, Selection, association, in_order, shown
from distal.units import Floats

_PAIRS = {("left", "right"), ("l", "r"), ("down", "up"), ("no", "yes"), ("absent", "present")}
_PAIRS |= {("arrowleft", "arrowright"), ("arrowdown", "arrowup")}
_PAIRS |= {("new", "old"), ("lower", "upper"), ("180", "0"), ("270", "90")}
"""Labels of two sides, the positive one last. Directions in degrees have 0 to the right."""
_NUMBERED = (["0", "1"], ["1", "2"], ["-1", "1"])
_BOUNDS = (["0", "1"], ["-1", "1"], ["lower", "upper"])
"""How HDDM and HSSM, and R's packages, name the bound that a response reached."""
_AGREEMENT = 0.95
_CLEAR = 3
"""Standard errors."""
_ADVICE = "If it says whether the choice was right, name it with --correct (correct= in Python)."


class Outcomes(NamedTuple):
    correct: Floats
    """1 or 0, and NaN where there is no response."""
    side: Floats | None = None
    """As `fit_choices` takes it."""
    column: int | None = None
    """The one that names the sides, if any."""


class _Coding(NamedTuple):
    """A column of two labels as -1 and 1, with 0 for an empty cell."""

    column: int | None
    labels: list[str]
    signs: Floats


def judge(
    rows: Selection, columns: Columns, responses: Responses, signed: Floats | None, groups: Labels
) -> Outcomes:
    """`signed` is the strength, if it has both signs."""
    choice, truth, missed = responses
    signed = None if signed is None else np.nan_to_num(signed)
    chose = None if choice is None else _coding(columns.choice, choice)
    if truth is None and choice is not None and (signed is None or chose is None):
        truth = _by_answer(rows, columns, choice, several=chose is None)
    labels = [] if choice is None else in_order(choice)
    if len(labels) > 2 and truth is not None and columns.choice is not None:
        describe_many(rows, columns.choice, labels)
        return Outcomes(np.where(missed, np.nan, truth))
    sides = _side_columns(rows, columns)
    if truth is not None:
        truth = np.where(missed, np.nan, truth)
        if signed is not None:
            return _judged_and_signed(rows, truth, chose, signed, sides, groups)
        return _judged(rows, columns, truth, chose, sides)
    if choice is None:
        raise ArgumentError(
            f"{rows.table.source} has no column that is known to hold the correctness or the "
            f"choice. Its columns are {shown(filter(None, rows.table.names), 30)}. Name it with "
            "--correct or --choice, or the like keyword in Python."
        )
    if chose is None:
        raise rows.error(
            f"the column {_name(rows, columns.choice)} must hold two choices, but holds "
            f"{shown(labels) or 'none'}. If a code marks a trial with no response, name "
            "it with --missing. To keep one task of several, use --where."
        )
    if signed is not None:
        if "choice" not in columns.named:
            _refuse_correctness(rows, chose, signed)
        return _by_signed_strength(rows, chose, signed, sides)
    return _by_side_column(rows, columns, chose, sides)


def _name(rows: Selection, column: int | None) -> str:
    return "the sign of the time" if column is None else rows.name(column)


def _coding(column: int | None, labels: Labels) -> _Coding | None:
    levels = in_order(labels)
    if len(levels) != 2:
        return None
    if (key(levels[1]), key(levels[0])) in _PAIRS or levels == ["+", "-"]:
        levels = levels[::-1]
    return _Coding(column, levels, (labels == levels[1]) * 1.0 - (labels == levels[0]))


def _side_columns(rows: Selection, columns: Columns) -> list[_Coding]:
    every = [*columns.sides, columns.stimulus, columns.answer]
    found = []
    for column in columns.sides if "side" in columns.named else every:
        if column is None:
            continue
        labels = rows.labels(column)
        signed = rows.is_numeric(column) and rows.levels(column)[0].startswith("-")
        if signed and len(set(labels)) > 2:
            signs = np.nan_to_num(np.sign(rows.numbers(column))).astype(int)
            labels = np.array(["-1", "", "1"], object)[signs + 1]
        if coding := _coding(column, labels):
            found.append(coding)
        elif "side" in columns.named:
            raise rows.error(
                f"the column {rows.name(column)} must hold two sides, but holds "
                f"{shown(in_order(labels))}. To keep some of the trials, use --where."
            )
    return found


def _by_answer(rows: Selection, columns: Columns, choice: Labels, several: bool) -> Floats | None:
    """A response is right if it equals the answer or, among several choices, the stimulus."""
    for column in (columns.answer, columns.stimulus if several else None):
        if column is None:
            continue
        answers, levels = rows.labels(column), set(rows.levels(column))
        if 1 < len(levels) <= len(set(choice) - {""}) <= MOST_ALTERNATIVES and levels <= set(
            choice
        ):
            rows.notes.append(f"A choice is correct if it equals {rows.name(column)}.")
            return np.where(answers == "", np.nan, answers == choice)
    return None


def _follows(these: Floats, those: Floats) -> float:
    """How clearly two lists of signs go together, in standard errors. 0 is for no sign."""
    both = (these != 0) & (those != 0)
    return association(these[both], those[both])


def _match(these: Floats, those: Floats) -> int:
    """1 if two lists of signs are nearly the same, -1 if they are opposite, and otherwise 0."""
    products = these * those
    mean = products.sum() / max(1, np.count_nonzero(products))
    return int(np.sign(mean)) if abs(mean) >= 2 * _AGREEMENT - 1 else 0


def _wanted(truth: Floats, chose: _Coding) -> Floats:
    """The choice that would have been correct."""
    return np.nan_to_num(chose.signs * (2 * truth - 1))


def _say_positive(rows: Selection, coding: _Coding, way: float = 1) -> None:
    positive, negative = coding.labels[:: -int(way)]
    rows.notes.append(
        f"Under {_name(rows, coding.column)}, {positive[:40]!r} is the positive side and "
        f"{negative[:40]!r} the negative."
    )


def _judged(
    rows: Selection, columns: Columns, truth: Floats, chose: _Coding | None, sides: list[_Coding]
) -> Outcomes:
    """The table says what was correct. The sides follow from the choices, or from a column."""
    if "side" in columns.named and not sides:
        return Outcomes(truth)
    wanted = None if chose is None else _wanted(truth, chose)
    # A choice that only repeats the correctness, as in HDDM, has no side.
    if chose is None or wanted is None or not wanted.min() < 0 < wanted.max():
        for own in sides:
            if own.column != columns.stimulus or _is_pair(own.labels):
                _say_positive(rows, own)
                return Outcomes(truth, np.where(own.signs == 0, np.nan, own.signs), own.column)
        return Outcomes(truth)
    for own in sides:
        if way := _match(wanted, own.signs):
            _say_positive(rows, own)
            return Outcomes(truth, way * wanted, own.column)
    for own in sides:
        # The keys were swapped between subjects or blocks.
        if own.signs.all() and ("side" in columns.named or _is_pair(own.labels, numbers=False)):
            _say_positive(rows, own)
            return Outcomes(truth, own.signs, own.column)
    _say_positive(rows, chose)
    return Outcomes(truth, wanted)


def _is_pair(labels: list[str], numbers: bool = True) -> bool:
    return tuple(map(key, labels)) in _PAIRS or (numbers and labels in _NUMBERED)


def _judged_and_signed(
    rows: Selection,
    truth: Floats,
    chose: _Coding | None,
    signed: Floats,
    sides: list[_Coding],
    groups: Labels,
) -> Outcomes:
    """The sign gives the side, but for strength 0, where a choice or a column has to."""
    signs = np.sign(signed)
    side, correct, blank = np.where(signs == 0, np.nan, signs), truth.copy(), signs == 0
    rows.notes.append("The sign of the strength gives the side.")
    wanted = np.zeros(len(rows)) if chose is None else _wanted(truth, chose)
    if chose is None or not wanted.min() < 0 < wanted.max():
        for own in sides:
            if way := _match(signs, own.signs):
                return Outcomes(truth, np.where(blank & (own.signs != 0), way * own.signs, side))
        return Outcomes(truth, side)
    # The keys may be swapped between subjects.
    for group in set(groups):
        mine = groups == group
        way = _match(wanted[mine], signs[mine])
        if not way and (wanted * signs)[mine].any():
            raise rows.error(
                f"the sign of the strength, {_name(rows, chose.column)} and the correctness do "
                "not agree. Add --correct none to judge the choices by the sign, or --choice none "
                "if the keys changed sides."
            )
        own = mine & blank & (chose.signs != 0) & (way != 0)
        side[own] = way * wanted[own]
        # No answer is right at strength 0, so the table may leave it unjudged.
        open_ = own & np.isnan(truth)
        correct[open_] = way * chose.signs[open_] > 0
    return Outcomes(correct, side)


def _by_signs(chose: _Coding, way: float, side: Floats, column: int | None) -> Outcomes:
    correct = (way * chose.signs > 0) == (side >= 0)
    return Outcomes(np.where(chose.signs == 0, np.nan, correct), side, column)


def _refuse_correctness(rows: Selection, chose: _Coding, signed: Floats) -> None:
    """With a bias, correctness follows the sign too. But a choice turns over at the far ends."""
    strong = abs(signed) >= np.median(abs(signed))
    ends = [chose.signs[strong & (to * signed > 0)].sum() for to in (-1, 1)]
    if chose.labels in (*_BOUNDS, ["false", "true"]) and min(ends) > 0:
        name = _name(rows, chose.column)
        raise rows.error(
            f"{name} does not follow the sign of the strength: it is mostly {chose.labels[1]!r} "
            f"at both ends. If it says whether the choice was right, add --correct {name}. If it "
            f"is the side that was chosen, add --choice {name}."
        )


def _by_signed_strength(
    rows: Selection, chose: _Coding, signed: Floats, sides: list[_Coding]
) -> Outcomes:
    """The choice that goes with positive strengths is the one that is made more often there."""
    side = np.sign(signed)
    lean = _follows(chose.signs, side)
    # A weak subject still tells left from right by name.
    if abs(lean) < _CLEAR and not (lean > 0 and _is_pair(chose.labels, numbers=False)):
        raise rows.error(
            f"{_name(rows, chose.column)} does not follow the sign of the strength, so it is "
            f"unclear which choice is which. Add a column 'correct'. {_ADVICE}"
        )
    _say_positive(rows, chose, np.sign(lean))
    for own in sides:
        if way := _match(side, own.signs):
            side = np.where(side == 0, way * own.signs, side)
    return _by_signs(chose, np.sign(lean), side, None)


def _by_side_column(
    rows: Selection, columns: Columns, chose: _Coding, sides: list[_Coding]
) -> Outcomes:
    """A column of two labels is the side if the choices follow it, and otherwise a condition."""
    name = _name(rows, chose.column)
    bounds = chose.labels in _BOUNDS and key(name.strip("'")) in ("response", "resp")
    bounds = bounds or chose.column is None
    for own in sides:
        lean, same = _follows(chose.signs, own.signs), own.labels == chose.labels
        shares = [chose.signs[own.signs == to].sum() for to in (-1, 1)]
        # Read as a bound, the response 1 is the correct one, and so the commoner at both labels.
        could_be_bounds = bounds and min(shares) > 0 and "side" not in columns.named
        if could_be_bounds and (same or (abs(lean) >= _CLEAR and _is_pair(own.labels))):
            side = _name(rows, own.column)
            raise rows.error(
                f"{name} is mostly {chose.labels[1]!r} at both values of {side}. If it says "
                f"whether the choice was right, add --correct {name}. If it is the side that was "
                f"chosen, add --side {side}."
            )
        # A hard condition can bring the share of 1 to a half, but not far below.
        reversed_ = min(shares) < -2 * math.sqrt(len(rows) / 2) * bounds and max(shares) > 0
        opposite = reversed_ or _is_pair(own.labels) or "side" in columns.named
        if same or (not could_be_bounds and opposite and abs(lean) >= _CLEAR):
            way = 1 if same else np.sign(lean)
            pairs = zip(chose.labels[:: int(way)], own.labels, strict=True)
            matches = " and ".join(f"{made[:40]!r} with {side[:40]!r}" for made, side in pairs)
            rows.notes.append(
                f"A choice is correct if it goes with {_name(rows, own.column)}: {matches}."
            )
            _say_positive(rows, own)
            return _by_signs(chose, way, own.signs, own.column)
    # Responses that favour neither bound at any strength are sides, of which the table is silent.
    favoured = chose.signs.sum() > _CLEAR * math.sqrt(np.count_nonzero(chose.signs))
    if bounds and "side" not in columns.named and (favoured or columns.strength is None):
        rows.notes.append(
            f"As in HDDM and HSSM, {name} gives the bound: {chose.labels[1]!r} is the upper one, "
            "and counts as correct. If it is the side that was chosen, name the correct side with "
            "--side."
        )
        return Outcomes(np.where(chose.signs == 0, np.nan, chose.signs > 0))
    reason = "the strengths have one sign" if columns.strength is not None else "no side is given"
    if sides:
        reason = f"the choices do not follow {_name(rows, sides[0].column)}"
    raise rows.error(
        f"{reason}, so {name} does not tell which trials were correct. Name the column of the "
        "correct side with --side, or that of signed strengths with --strength. If a strength "
        f"other than 0 favours neither side, give it with --neutral. {_ADVICE}"
    )
