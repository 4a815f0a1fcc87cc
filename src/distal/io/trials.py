"""Tables of two-choice trials, with their columns under the names that labs use."""

import os
from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from distal.errors import ArgumentError, require_choice
from distal.io.tables import MISSING, Table, read_table
from distal.units import Floats

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = {
    "strength": (
        *("strength", "coh", "coherence", "signed coherence", "motion coherence", "contrast"),
        *("signed contrast", "stimulus strength", "intensity", "evidence", "stimulus", "stim"),
    ),
    "correct": ("correct", "is correct", "correctness", "accuracy", "acc", "corr", "outcome"),
    "choice": ("choice", "response", "resp", "decision", "answer"),
    "rt": ("rt", "reaction time", "response time", "resp time", "latency", "rts"),
}
"""The names that are recognised, in order of preference."""

_TRUTHS = dict.fromkeys(("1", "true", "t", "yes", "y", "correct", "hit", "wahr", "vrai"), 1.0)
_TRUTHS |= dict.fromkeys(("0", "false", "f", "no", "n", "incorrect", "error", "wrong"), 0.0)
_TRUTHS |= dict.fromkeys(("falsch", "faux"), 0.0)
_PER_SECOND = dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0)
_PER_SECOND |= dict.fromkeys(("ms", "msec", "msecs", "millisecond", "milliseconds"), 1000.0)
_PLAUSIBLE_MEDIAN = (0.05, 20.0)
"""In seconds. The range spans less than a factor of 1000, so at most one unit fits it."""


def read_trials(
    path: str | os.PathLike[str],
    *,
    strength: str | None = None,
    correct: str | None = None,
    choice: str | None = None,
    rt: str | None = None,
    time_unit: str | None = None,
    sheet: str | None = None,
) -> "pd.DataFrame":
    """Read a row for each trial from delimited text or xlsx. See docs/fit.md.

    Args:
        strength, correct, choice, rt: Column names, where they are not among `COLUMNS`. A choice
            stands in for correctness when the sign of the strength says which side is right.
            ``rt="none"`` leaves the times out.
        time_unit: "s" or "ms". By default the header says, or else the size of the times.

    Returns:
        Columns `strength` (unsigned), `correct`, and `rt` in seconds if the file has it. Trials
        without a response are left out. ``attrs["notes"]`` says how the file was read.
    """
    import pandas as pd

    if correct and choice:
        raise ArgumentError(
            f"Name a column for correct ({correct}) or choice ({choice}), not both."
        )
    named = {"strength": strength, "correct": correct, "choice": choice, "rt": rt}
    known = [name for role, usual in COLUMNS.items() for name in (named[role], *usual) if name]
    table = read_table(path, known, sheet)
    at = _columns(table, named)
    notes = [
        "Columns: " + ", ".join(f"{role} = {table.names[n]!r}" for role, n in at.items()) + "."
    ]
    signed = table.numbers(at["strength"])
    values = {"strength": abs(signed)}
    if "correct" in at:
        values["correct"] = _correctness(table, at["correct"])
    else:
        values["correct"] = _correctness_of_choices(table, at["choice"], signed, notes)
    if "rt" in at:
        values["rt"] = _reaction_times(table, at["rt"], time_unit, notes)
    elif rt is None:
        notes.append("No column is known to hold reaction times. If one does, name it with --rt.")
    trials = pd.DataFrame(values).dropna().astype({"correct": bool}).reset_index(drop=True)
    if dropped := len(table) - len(trials):
        notes.append(f"Left out {dropped} of {len(table)} trials that lack a response or its time.")
    trials.attrs["notes"] = notes
    return trials


def _columns(table: Table, named: dict[str, str | None]) -> dict[str, int]:
    def find(role: str) -> int | None:
        name = named[role]
        return table.require(name) if name else table.find(*COLUMNS[role])

    found = {"strength": find("strength"), "correct": None if named["choice"] else find("correct")}
    if found["correct"] is None:
        found["choice"] = find("choice")
    for roles in (("strength",), ("correct", "choice")):
        if all(found.get(role) is None for role in roles):
            raise ArgumentError(
                f"{table.source} has no column that is known to hold the {' or '.join(roles)}. "
                f"Its columns are {list(table.names[:30])}. Name it with "
                f"{' or '.join(f'--{role}' for role in roles)}, or the like keyword in Python."
            )
    found["rt"] = None if named["rt"] == "none" else find("rt")
    columns = {role: column for role, column in found.items() if column is not None}
    if len(set(columns.values())) < len(columns):
        twice = table.names[Counter(columns.values()).most_common(1)[0][0]]
        raise ArgumentError(f"{table.source}: the column {twice!r} has two roles. Name another.")
    return columns


def _correctness(table: Table, column: int) -> Floats:
    labels = [label.casefold() for label in table.labels(column)]
    for row, label in enumerate(labels):
        if label not in _TRUTHS and label not in MISSING:
            raise ArgumentError(
                f"{table.where(row, column)}: expected 1 or 0, true or false, or correct or error, "
                f"but found {table.columns[column][row][:60]!r}. Give a row for each trial, and "
                "leave the cell empty if there was no response."
            )
    return np.array([_TRUTHS.get(label, np.nan) for label in labels])


def _correctness_of_choices(table: Table, column: int, signed: Floats, notes: list[str]) -> Floats:
    """The choice that goes with positive strengths is the one that is made more often there."""
    labels = np.array([label.casefold() for label in table.labels(column)])
    answered = ~np.isin(labels, list(MISSING))
    sides, name = np.unique(labels[answered]).tolist(), table.names[column]
    advice = "If it says whether the choice was right, name it with --correct (correct= in Python)."
    if len(sides) != 2:
        raise ArgumentError(
            f"{table.source}: the column {name!r} must hold two choices, but holds {sides[:10]}. "
            "Leave the cell empty if there was no response."
        )
    if not signed.min() < 0 < signed.max():
        raise ArgumentError(
            f"{table.source}: the strengths have one sign, so {name!r} does not tell which trials "
            f"were correct. Sign them by the correct side, or add a column 'correct'. {advice}"
        )
    votes = answered * np.where(labels == sides[1], 1, -1)
    lean = (votes - votes[answered].mean())[answered] @ np.sign(signed[answered])
    if abs(lean) < 3 * votes[answered].std() * np.sqrt(np.count_nonzero(signed[answered])):
        raise ArgumentError(
            f"{table.source}: {name!r} does not follow the sign of the strength, so it is unclear "
            f"which choice is which. Add a column 'correct'. {advice}"
        )
    positive = sides[1] if lean > 0 else sides[0]
    notes.append(f"The choice {positive!r} counts as correct at strengths of 0 and above.")
    return np.where(answered, (labels == positive) == (signed >= 0), np.nan)


def _reaction_times(table: Table, column: int, unit: str | None, notes: list[str]) -> Floats:
    times = table.numbers(column, allow_missing=True)
    if len(rows := np.flatnonzero(times <= 0)):
        raise ArgumentError(
            f"{table.where(rows[0], column)}: a reaction time must be positive, but is "
            f"{times[rows[0]]:g}. Leave the cell empty if there was no response."
        )
    where = f"{table.source}: the column {table.names[column]!r}"
    if np.isnan(times).all():
        raise ArgumentError(f"{where} is empty. To fit the choices alone, add --rt none.")
    if unit is not None:
        return times / _PER_SECOND[require_choice(unit, _PER_SECOND, "time unit")]
    median, stated = np.nanmedian(times), table.units[column].casefold()
    for unit in [stated] if stated else ["s", "ms"]:
        if _PLAUSIBLE_MEDIAN[0] <= median / _PER_SECOND.get(unit, np.inf) <= _PLAUSIBLE_MEDIAN[1]:
            notes.append(f"Reaction times are in {unit}: their median is {median:g}.")
            return times / _PER_SECOND[unit]
    raise ArgumentError(
        f"{where} has a median of {f'{median:g} {stated}'.strip()}, which leaves its unit in "
        "doubt. Give --time-unit s or ms (time_unit= in Python)."
    )
