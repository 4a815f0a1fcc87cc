"""Tables of two-choice trials, as labs and their tools save them. See docs/trials.md."""

import math
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from distal.errors import ArgumentError
from distal.io.tables import read_table
from distal.io.trial_columns import NAMES, Columns, find_columns
from distal.io.trial_responses import read_responses
from distal.io.trial_rows import (
    Labels,
    Mask,
    Selection,
    apply_filter,
    in_order,
    parse_filter,
    shown,
)
from distal.io.trial_screens import keep_trials, leave_out_practice
from distal.io.trial_sides import Outcomes, judge
from distal.io.trial_stimuli import (
    check_overlooked,
    condition_column,
    has_two_signs,
    read_strength,
    refuse_neutral_inside,
    refuse_numbered_names,
    strength_after_all,
)
from distal.io.trial_times import read_times
from distal.units import Floats

if TYPE_CHECKING:
    import pandas as pd


def read_trials(
    path: str | os.PathLike[str],
    *,
    strength: str | None = None,
    correct: str | None = None,
    choice: str | None = None,
    side: str | None = None,
    condition: str | None = None,
    rt: str | None = None,
    onset: str | None = None,
    deadline: str | None = None,
    by: str | Iterable[str] | None = None,
    where: str | Iterable[str] = (),
    missing: str | Iterable[str] = (),
    neutral: float | None = None,
    practice: bool = False,
    time_unit: str | None = None,
    sheet: str | None = None,
) -> "pd.DataFrame":
    """Read a row for each trial from delimited text or xlsx. See docs/trials.md.

    Args:
        strength, correct, choice, side, condition, rt, onset, deadline: Column names, where they
            are not among `trial_columns.NAMES`. "none" leaves a role out.
        by: The columns that tell groups apart, or "none". By default, that of the subjects.
        where: Filters such as "session>2" or "task=dots,gabor", which a row must all pass.
        missing: Further codes for a trial with no response.
        neutral: The strength that favours neither side, if that is not 0.
        practice: Keep the trials that the table marks as practice.
        time_unit: "s" or "ms". By default the header says, or else the size of the times.

    Returns:
        The arguments of `analysis.fit_choices`: `strength` (unsigned), `correct`, and those of `rt`
        in seconds, `side`, `condition`, `deadline` and `group` that the file has. Trials without
        a response are left out. ``attrs["notes"]`` says how the file was read, and
        ``attrs["groups"]`` gives the columns' values for each group.
    """
    import pandas as pd

    if neutral is not None and not math.isfinite(neutral):
        raise ArgumentError(f"The neutral strength must be a finite number, but got {neutral}.")
    options = {"strength": strength, "correct": correct, "choice": choice, "side": side}
    options |= {"condition": condition, "rt": rt, "onset": onset, "deadline": deadline}
    known = [*filter(None, options.values()), *(name for own in NAMES.values() for name in own)]
    rows = Selection(read_table(path, [name for name in known if name != "none"], sheet))
    columns = _select(rows, options, _listed(where), practice)
    groups, values_of_groups = _groups(rows, by)
    stimulus = columns.stimulus

    codes = [code.strip().casefold() for own in _listed(missing) for code in own.split(",")]
    times = read_times(rows, columns, time_unit, codes, groups)
    responses = read_responses(rows, columns, times, codes, groups)
    signed = read_strength(rows, columns, neutral, responses.missed)
    two_signs = signed is not None and has_two_signs(rows, columns, signed)
    outcomes = judge(rows, columns, responses, signed if two_signs else None, groups)
    if outcomes.column == columns.stimulus:
        columns.stimulus = None
    signed = strength_after_all(rows, columns) if signed is None else signed
    named = condition_column(rows, columns, groups)

    values: dict[str, Any] = {"strength": 1.0 if signed is None else abs(signed)}
    values |= {"correct": outcomes.correct, "rt": times and times.seconds, "side": outcomes.side}
    values["condition"] = None if named is None else _categories(rows, named)
    values["deadline"] = times and times.deadlines
    if len(values_of_groups) > 1:
        values["group"] = pd.Categorical(groups, list(values_of_groups))
    trials = pd.DataFrame({name: own for name, own in values.items() if own is not None})
    kept = _complete(rows, trials, responses.missed | np.isnan(outcomes.correct))

    roles = _roles(columns, outcomes, named)
    if signed is None and named is None:
        if not columns.named & {"strength", "condition"}:
            check_overlooked(rows, set(roles.values()), kept, outcomes.correct, groups)
        rows.notes.append("There is no strength, so all trials count as strength 1.")
    elif signed is not None and not two_signs and neutral is None and columns.strength is not None:
        refuse_neutral_inside(rows, columns.strength, signed[kept], outcomes.correct[kept])
        if columns.strength == stimulus:
            seconds = None if times is None else times.seconds[kept]
            refuse_numbered_names(rows, stimulus, signed[kept], outcomes.correct[kept], seconds)
    listed = ", ".join(f"{role} = {rows.name(column)}" for role, column in roles.items())
    trials = trials[kept].astype({"correct": bool}).reset_index(drop=True)
    trials.attrs = {"notes": [f"Columns: {listed}.", *rows.notes], "groups": values_of_groups}
    return trials


def _listed(given: str | Iterable[str]) -> list[str]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        return [str(given)]
    return [str(own) for own in given]


def _select(
    rows: Selection, options: dict[str, str | None], filters: list[str], practice: bool
) -> Columns:
    """Narrow the rows to the trials that are asked for, and find the columns."""
    filtered = {rows.column(parse_filter(text)[0]) for text in filters}
    for text in filters:
        apply_filter(rows, text)
    columns = find_columns(rows, options)
    if columns.rt in filtered:
        raise ArgumentError(
            "A filter on the reaction times would bias the fit. Use --min-rt and --max-rt, for "
            "which the fit allows (min_rt= and max_rt= of fit_choices in Python)."
        )
    if columns.correct is not None or columns.choice is not None or columns.rt is not None:
        keep_trials(rows, columns)
    if not practice:
        leave_out_practice(rows, filtered)
    for column in columns.conditions:
        rows.take_none_as_name(column)
    return columns


def _groups(rows: Selection, by: str | Iterable[str] | None) -> tuple[Labels, dict[str, Any]]:
    """Each trial's group by name, and the values of its columns for each group in order."""
    if by is None:
        found = [rows.table.find(name) for name in NAMES["subject"]]
        columns = [n for n in found if n is not None and rows.filled(n).any()][:1]
        # A bare "id" may also number the trials or the stimuli.
        if columns == found[-1:] and len(rows) < 20 * len(rows.levels(columns[0])):
            columns = []
    else:
        names = [by] if by in rows.table.names else ",".join(_listed(by)).split(",")
        columns = [] if names == ["none"] else [rows.column(name.strip()) for name in names]
        for column in columns:
            rows.take_none_as_name(column)
    if not columns:
        return np.full(len(rows), "all", object), {"all": {}}
    for column in columns:
        if not (filled := rows.filled(column)).all():
            advice = "but each trial needs its group. Fill it in, or pool with --by none."
            raise rows.error_at(~filled, column, advice)
    headers = [rows.table.names[column] for column in columns]
    keys = list(zip(*(_categories(rows, column) for column in columns), strict=True))
    values = {
        ", ".join(own): dict(zip(headers, map(_value, own), strict=True)) for own in set(keys)
    }
    if len(values) == 1:
        return np.full(len(rows), "all", object), {"all": values.popitem()[1]}
    rows.notes.append(f"There are {len(values)} groups by {shown(headers)}; --by none pools them.")
    groups = np.array([", ".join(own) for own in keys], object)
    return groups, {name: values[name] for name in in_order(values)}


def _value(label: str) -> int | str:
    whole = label.removeprefix("-").isdecimal() and len(label) < 16 and str(int(label)) == label
    return int(label) if whole else label


def _categories(rows: Selection, column: int) -> "pd.Categorical":
    """Names that differ only in case are one, spelled as it first occurs."""
    import pandas as pd

    labels = rows.labels(column)
    spelling = dict(zip(labels[::-1], rows.texts(column)[::-1], strict=True))
    order = in_order(labels)
    codes = pd.Index(order, dtype=object).get_indexer(pd.Index(labels, dtype=object))
    return pd.Categorical.from_codes(codes, pd.Index([spelling[label] for label in order]))


def _complete(rows: Selection, trials: "pd.DataFrame", missed: Mask) -> Mask:
    """The trials with a response and a stimulus. The others are counted in the notes."""
    described = trials.filter(["strength", "condition"]).notna().all(axis=1).to_numpy()
    if "side" in trials:
        sided: Floats = np.nan_to_num(trials["side"].to_numpy())
        described = described & ((sided != 0) | (trials["strength"] == 0).to_numpy())
    everything = rows.rows
    rows.keep(~missed, "trials with no response in time")
    rows.keep(described[~missed], "trials whose strength, side or condition is not given")
    rows.rows, kept = everything, ~missed & described
    if "rt" in trials and (untimed := trials["rt"][kept].isna().sum()):
        rows.notes.append(
            f"{untimed} trials have a choice but no time. They count for the accuracy and the "
            "psychometric curves, and not for the diffusion."
        )
    return np.asarray(kept)


def _roles(columns: Columns, outcomes: Outcomes, condition: int | None) -> dict[str, int]:
    left, right = columns.contrasts or (None, None)
    roles = {"strength": columns.strength, "positive strength": right, "negative strength": left}
    roles |= {"side": outcomes.column, "condition": condition, "correct": columns.correct}
    roles |= {"choice": columns.choice, "rt": columns.rt}
    return {role: column for role, column in roles.items() if column is not None}
