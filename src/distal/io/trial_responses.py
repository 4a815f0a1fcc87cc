"""What the subject did on each trial: which choice, whether it was right, or nothing in time."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from distal.io.headers import key
from distal.io.rows import NUMBER
from distal.io.trial_columns import Columns
from distal.io.trial_rows import Labels, Mask, Selection, in_order, shown
from distal.io.trial_times import NO_RESPONSE, Times, whole_and_groups
from distal.units import Floats

_TRUTHS = dict.fromkeys(("1", "true", "t", "yes", "y", "correct", "hit", "wahr", "vrai"), 1.0)
_TRUTHS |= dict.fromkeys(("cr", "correct rejection"), 1.0)
_TRUTHS |= dict.fromkeys(("0", "false", "f", "no", "n", "incorrect", "error", "wrong"), 0.0)
_TRUTHS |= dict.fromkeys(("falsch", "faux", "fa", "false alarm"), 0.0)
_CODES = frozenset(("0", "-1", "9", "99", "999", "9999", "-9", "-99", "-999", "-9999", "miss"))
_STRAY = 0.05
"""Keys beyond the two of the task are slips if they make up at most this share."""
_UNLIKELY_RUN = 12
"""Guesses are wrong this many times running once in 4096."""
_ERROR_FLAGS = frozenset(("error", "errors", "err", "iserror", "incorrect", "wrong"))
MOST_ALTERNATIVES = 10


class Responses(NamedTuple):
    choice: Labels | None
    """"" where there is none."""
    truth: Floats | None
    """1 if the table calls the response correct, 0 if wrong, and NaN if it does not say."""
    missed: Mask


def read_responses(
    rows: Selection, columns: Columns, times: Times | None, codes: Collection[str], groups: Labels
) -> Responses:
    untimed = np.zeros(len(rows), bool) if times is None else np.isnan(times.seconds)
    missed = np.zeros(len(rows), bool) if times is None else times.coded.copy()
    choice = truth = None
    if columns.choice is not None:
        choice = _without_codes(rows.labels(columns.choice), codes)
        missed |= choice == ""
        if len(set(choice[~missed])) == 2 and len(timed := set(choice[~missed & ~untimed])) == 1:
            # The label that never has a time stands for a response that was withheld.
            missed |= choice != timed.pop()
        if columns.correct is not None and _names_a_choice(rows, columns.correct, choice):
            columns.answer, columns.correct = columns.correct, None
    elif times is not None and times.negative is not None and columns.correct is None:
        choice = np.where(times.negative, "0", "1").astype(object)
    if columns.correct is not None:
        truth = _truths(rows, columns.correct, codes, missed | untimed)
        if "correct" not in columns.named:
            _refuse_doubtful_truths(rows, columns.correct, np.where(missed, np.nan, truth), choice)
        one_key = choice is not None and len(set(choice[~missed])) == 1
        _refuse_withheld(rows, columns.correct, (truth == 1) & missed & untimed, one_key)
        # Programs mark a missed trial as wrong. Real choices without a time are not all wrong.
        doubtful = untimed & ~missed
        if not (truth[doubtful] == 1).any() and (choice is None or doubtful.sum() >= 5):
            missed |= doubtful
        if times is not None:
            missed |= _timed_out(rows, np.where(missed, np.nan, times.seconds), truth, groups)
    if choice is not None:
        choice = np.where(missed, "", choice)
        choice = np.where(_strays(rows, columns, choice, truth, untimed), "", choice)
        missed |= choice == ""
    if times is not None and times.negative is not None and columns.rt is not None:
        _check_signs(rows, columns.rt, times.negative[~missed], choice, truth, missed)
    return Responses(choice, truth, missed)


def _without_codes(labels: Labels, codes: Collection[str]) -> Labels:
    levels = set(labels) - {""}
    # In a task of two choices, "slow" or "no go" can be one of them.
    words = {own for own in levels if key(own) in NO_RESPONSE} if len(levels) > 2 else set()
    return np.where(np.isin(labels, [*words, *codes]), "", labels)


def _names_a_choice(rows: Selection, column: int, choice: Labels) -> bool:
    """A column called "correct" can hold the key that was to be pressed."""
    if not key(rows.table.names[column]).startswith("corr"):
        return False
    levels = set(rows.levels(column))
    truths = levels <= set(_TRUTHS) | {"-1"} and levels != {"y", "n"}
    return not truths and len(levels) > 1 and levels <= set(choice)


def _truths(rows: Selection, column: int, codes: Collection[str], silent: Mask) -> Floats:
    """A label that occurs only where there is no response or time needs no meaning."""
    labels = rows.labels(column)
    levels = {own for own in set(labels[~silent]) - {"", *codes} if key(own) not in NO_RESPONSE}
    meanings = {own: value for own, value in _TRUTHS.items() if own not in codes}
    if "-1" in levels and "0" not in levels:
        meanings = meanings | {"-1": 0.0, "0": np.nan}
    if levels & {"cr", "correct rejection"}:
        meanings["miss"] = 0.0
    if unknown := levels - set(meanings):
        raise rows.error_at(
            np.isin(labels, list(unknown)) & ~silent,
            column,
            "but expected 1 or 0, 1 or -1, true or false, or correct or error. If a code marks a "
            "trial with no response, name it with --missing. If this column is something else, "
            "add --correct none.",
        )
    truth: Floats = np.array([meanings.get(label, np.nan) for label in labels])
    if key(rows.table.names[column]) in _ERROR_FLAGS and levels <= {"0", "1", "true", "false"}:
        rows.notes.append(f"{rows.name(column)} marks the wrong choices.")
        return 1 - truth
    return truth


def _refuse_doubtful_truths(
    rows: Selection, column: int, truth: Floats, choice: Labels | None
) -> None:
    """A column that calls no trial correct, or one that may hold the choice that was wanted."""
    judged, name = ~np.isnan(truth), rows.name(column)
    count = judged.sum()
    if choice is None or count < _UNLIKELY_RUN:
        return
    if not truth[judged].any():
        raise rows.error(
            f"{name} calls all {count} responses wrong, as when the program was not given the "
            "right answers. Add --correct none to judge the choices by the stimulus."
        )
    # How far each reading puts the accuracy above chance, in standard errors.
    same = (rows.labels(column) == choice)[judged]
    as_truth, as_answer = ((2 * own.sum() - count) / count**0.5 for own in (truth[judged], same))
    if as_truth < 3 and as_answer > 4 and not same.all():
        raise rows.error(
            f"by {name} only {truth[judged].mean():.0%} of the choices are right, but "
            f"{same.mean():.0%} equal it. If it holds the choice that was wanted, add --side "
            f"{name}. If it says whether the choice was right, add --correct {name}."
        )


def _timed_out(rows: Selection, seconds: Floats, truth: Floats, groups: Labels) -> Mask:
    """Some programs store the moment at which they gave up waiting, and mark the trial wrong."""
    late, ends = np.zeros(len(rows), bool), []
    for own in whole_and_groups(groups):
        times, wrong = seconds[own], (truth[own] == 0) & ~np.isnan(seconds[own])
        right = times[(truth[own] == 1) & ~np.isnan(times)]
        after = wrong & (times > right.max(initial=0))
        if after.sum() >= _UNLIKELY_RUN and len(right) > np.sum(wrong & ~after):
            late[own] |= after
            ends.append(right.max())
    if ends:
        when = f"{ends[0]:.4g} s" if len(set(groups)) == 1 else "their group's slowest correct one"
        rows.notes.append(
            f"All {late.sum()} trials after {when} are wrong, so they count as timed out."
        )
    return late


def _refuse_withheld(rows: Selection, column: int, rewarded: Mask, one_key: bool) -> None:
    if rewarded.mean() > 2 * _STRAY or (one_key and rewarded.any()):
        raise rows.error_at(
            rewarded,
            column,
            f"but no response, as on {rewarded.mean():.0%} of trials. The fit needs a choice on "
            "each trial, so it cannot take a go/no-go task. To fit the accuracy alone, add "
            "--choice none --rt none. To leave such trials out, use --where.",
        )


def _strays(
    rows: Selection, columns: Columns, choice: Labels, truth: Floats | None, untimed: Mask
) -> Mask:
    """Where the label is a code for no response, or a key that is none of the task's."""
    counts = Counter(choice[choice != ""].tolist())
    if len(counts) <= 2:
        return np.zeros(len(rows), bool)
    real = [set(choice[~untimed])]
    if truth is not None:
        real.append(set(choice[truth == 1]))
    shown_sides = (columns.answer, *columns.sides, columns.stimulus)
    real += [set(rows.levels(column)) for column in shown_sides if column is not None]
    if set(counts) == {"-1", "0", "1"} and columns.contrasts:
        real.append({"-1", "1"})
    pairs = [own - {""} for own in real if len(own - {""}) == 2 and own - {""} <= set(counts)]
    pair = pairs[0] if pairs else {label for label, _ in counts.most_common(2)}
    others = [label for label in counts if label not in pair]
    damaged = [own for own in others if re.search(r"\d", own) and not NUMBER.fullmatch(own)]
    if damaged and all(map(NUMBER.fullmatch, pair)) and columns.choice is not None:
        advice = "which is no number, as the choices are. Correct it, or name it with --missing."
        raise rows.error_at(np.isin(choice, damaged), columns.choice, advice)
    timed = Counter(choice[~untimed].tolist())
    slips = sum(timed[label] for label in others if label not in _CODES)
    rewarded = truth is not None and (truth[np.isin(choice, others)] == 1).mean() > 0.5
    if slips > _STRAY * counts.total() or rewarded:
        return np.zeros(len(rows), bool)
    if not pairs and sum(counts[label] for label in others) > 0.2 * counts.total():
        return np.zeros(len(rows), bool)
    task, rest = shown(in_order(pair)), shown(in_order(others))
    rows.notes.append(f"The choices are {task}, so {rest} counts as no response.")
    return np.isin(choice, others)


def _check_signs(
    rows: Selection,
    column: int,
    negative: Mask,
    choice: Labels | None,
    truth: Floats | None,
    missed: Mask,
) -> None:
    for own in (choice, truth):
        if own is not None and not set(own[~missed][negative]) & set(own[~missed][~negative]):
            rows.notes.append(f"The sign of {rows.name(column)} only marks the response.")
            return
    raise rows.error(
        f"the column {rows.name(column)} holds negative times whose sign does not follow the "
        "response. Reaction times run from the onset of the stimulus."
    )


def describe_many(rows: Selection, column: int, labels: list[str]) -> None:
    """More than two choices can be fitted as right against wrong, if they are few."""
    if len(labels) > MOST_ALTERNATIVES:
        return
    rows.notes.append(
        f"{rows.name(column)} holds {len(labels)} choices ({shown(labels)}), so the fit is of "
        "right against wrong. Its models take a guess to be right half of the time."
    )
