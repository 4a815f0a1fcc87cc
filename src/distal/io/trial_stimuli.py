"""How hard each trial was: a strength, a named condition, or one level for all."""

import math
import re

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import expit, xlogy

from distal.analysis.choice_model import bins
from distal.io.rows import NUMBER
from distal.io.trial_columns import Columns
from distal.io.trial_rows import Labels, Mask, Selection, association, in_order, shown
from distal.io.trial_times import CODES
from distal.units import Floats

_MOST_CONDITIONS = 12
_FEWEST_A_CONDITION = 8
_MOST_LEVELS = 24
_FAR_BEYOND = 9
"""So 999 is a code beside percentages, and 99 is none."""
_LONGEST_NAME = 40
"""Anything longer is the stimulus itself, such as jsPsych's HTML."""
_NO_STIMULUS = re.compile(
    r"conf|cert|aware|visib|rating|liking|trial|block|sess|run|day|date|time|rt(?![a-z])|prev|corr"
    r"|acc|err|hit|score|point|reward|feed|outcome|resp|choice|key|index|idx|id$|this|subj|exclu",
    re.I,
)
"""Names of what can go with accuracy without being the stimulus."""


def read_strength(
    rows: Selection, columns: Columns, neutral: float | None, missed: Mask
) -> Floats | None:
    """The strengths, with their signs. A column that turns out to hold none loses that role."""
    if columns.contrasts:
        left, right = (np.nan_to_num(rows.numbers(column)) for column in columns.contrasts)
        return right - left
    if columns.strength is not None and not rows.is_numeric(columns.strength):
        columns.conditions = [columns.strength]
        columns.strength, columns.named = None, columns.named | {"condition", "strength"}
    if columns.strength is None and "strength" not in columns.named:
        stimulus = columns.stimulus
        if stimulus is not None and (neutral is not None or _is_strength(rows, columns, missed)):
            columns.strength, columns.stimulus = stimulus, None
    if columns.strength is None:
        if neutral is not None:
            raise rows.error("--neutral needs a column of strengths. Name it with --strength.")
        return None
    values = _without_codes(rows.numbers(columns.strength))
    if neutral is None:
        return values
    rows.notes.append(f"Strengths are counted from {neutral:g}.")
    # Rounding makes 0.6 - 0.5 and 0.5 - 0.4 one level.
    digits = 12 - math.ceil(math.log10(np.nanmax(abs(values)) + abs(neutral) or 1))
    return np.round(values - neutral, digits)


def _without_codes(strengths: Floats) -> Floats:
    """A number such as -999, far beyond all the others, marks a strength that is not known."""
    sizes = abs(strengths)
    suspects = np.isin(sizes, CODES)
    others = sizes[~suspects & (sizes > 0)]
    if len(np.unique(others)) < 2:
        return strengths
    return np.where(suspects & (sizes > _FAR_BEYOND * others.max()), np.nan, strengths)


def has_two_signs(rows: Selection, columns: Columns, strength: Floats) -> bool:
    """Whether the sign gives the side. A staircase that dips below 0 now and then does not."""
    counts = sorted([np.sum(strength < 0), np.sum(strength > 0)])
    others = (columns.correct, columns.answer, columns.stimulus, *columns.sides)
    if 0 < counts[0] < 0.05 * sum(counts) and any(own is not None for own in others):
        rows.notes.append(f"Only {counts[0]} strengths have the other sign, so signs are ignored.")
        return False
    return bool(counts[0])


def _is_strength(rows: Selection, columns: Columns, missed: Mask) -> bool:
    """Numbers under "stimulus" are strengths, unless they only count categories."""
    if columns.stimulus is None or not rows.is_numeric(columns.stimulus):
        return False
    # A missed trial can have its code in this column too.
    levels = in_order(rows.labels(columns.stimulus)[~missed])
    if len(levels) < 2 or levels == ["-1", "1"]:
        return False
    if columns.choice is not None and set(levels) <= set(rows.levels(columns.choice)):
        return False
    if levels[0].startswith("-"):
        return True
    counted = any(levels == [str(n + first) for n in range(len(levels))] for first in (0, 1))
    # Two numbers beside a choice may be the sides, which `strength_after_all` settles.
    return not counted and (len(levels) > 2 or columns.choice is None)


def strength_after_all(rows: Selection, columns: Columns) -> Floats | None:
    """Two numbers under "stimulus" that are neither sides nor counts."""
    column = columns.stimulus
    if column is None or "strength" in columns.named or not rows.is_numeric(column):
        return None
    levels = rows.levels(column)
    if len(levels) != 2 or levels in (["0", "1"], ["1", "2"], ["-1", "1"]):
        return None
    columns.strength, columns.stimulus = column, None
    return rows.numbers(column)


def condition_column(rows: Selection, columns: Columns, groups: Labels) -> int | None:
    """The one that the user named or, with no strength, the first with a few common names."""
    if "condition" in columns.named:
        return next(iter(columns.conditions), None)
    # A condition that is the same for all of a subject's trials has nothing to add to their fit.
    usable = [
        column
        for column in (*columns.conditions, columns.stimulus)
        if column is not None
        and len(set(zip(groups, rows.labels(column), strict=True))) > len(set(groups))
        and 1 < len(rows.levels(column)) <= _MOST_CONDITIONS
        and len(rows) >= _FEWEST_A_CONDITION * len(rows.levels(column)) * len(set(groups))
        and rows.filled(column).mean() > 0.9
        and max(map(len, rows.levels(column))) <= _LONGEST_NAME
    ]
    graded = columns.strength is not None or columns.contrasts is not None
    chosen = None if graded or not usable else usable.pop(0)
    if usable:
        rows.notes.append(
            f"Trials are pooled over {' and '.join(map(rows.name, usable))}. --condition gives "
            "each value of a column its own drift, and --by its own fit."
        )
    return chosen


def refuse_neutral_inside(rows: Selection, column: int, strength: Floats, correct: Floats) -> None:
    """Accuracy that falls to chance amid the strengths, and rises again, means two sides."""
    level = bins(strength, _MOST_LEVELS)
    counts = np.bincount(level)
    used = counts > 0
    hits, sums = (np.bincount(level, own)[used] for own in (correct, strength))
    counts = counts[used]
    at = sums / counts
    if len(at) < 4:
        return

    def log_likelihood(shares: Floats) -> Floats:
        return np.asarray((xlogy(hits, shares) + xlogy(counts - hits, 1 - shares)).sum(axis=-1))

    monotone = max(
        log_likelihood(
            isotonic_regression(hits / counts, weights=counts, increasing=way).x.clip(0, 1)
        )
        for way in (True, False)
    )
    neutrals = np.unique([*at[1:-1], *(at[1:] + at[:-1]) / 2])
    slopes = np.geomspace(1, 300, 30)[:, None, None] / (at[-1] - at[0])
    dipping = log_likelihood(0.005 + 0.99 * expit(slopes * abs(at - neutrals[:, None]))).max(axis=0)
    if dipping.max() > monotone + 3:
        # A bias shifts the dip, but a design that is symmetric shows its own middle.
        middle = (at[0] + at[-1]) / 2
        symmetric = np.allclose(at + at[::-1], 2 * middle)
        symmetric = symmetric and dipping[abs(neutrals - middle).argmin()] > monotone + 3
        neutral = f"{middle if symmetric else neutrals[dipping.argmax()]:.6g}"
        raise rows.error(
            f"accuracy does not rise with the strength under {rows.name(column)}: it is lowest "
            f"near {neutral}, and rises both ways. Give the neutral strength, as with --neutral "
            f"{neutral} (neutral= in Python). --neutral 0 takes the strengths as they are."
        )


def refuse_numbered_names(
    rows: Selection, column: int, numbers: Floats, correct: Floats, seconds: Floats | None
) -> None:
    """Whole numbers under "stimulus" are strengths only if larger ones are easier."""
    if (numbers % 1).any():
        return
    signs_of_ease = [correct] if seconds is None else [correct, -np.log(seconds)]
    if sum(association(numbers, own) for own in signs_of_ease) < 2 * math.sqrt(len(signs_of_ease)):
        name = rows.name(column)
        raise rows.error(
            f"the numbers under {name} may be strengths or only names, since larger ones are not "
            f"clearly easier. Add --strength {name} or --condition {name}, or --strength none for "
            "one drift."
        )


def check_overlooked(
    rows: Selection, used: set[int], kept: Mask, correct: Floats, groups: Labels
) -> None:
    """One drift for all is wrong if accuracy clearly follows a column that has no role."""
    group = np.unique(groups[kept], return_inverse=True)[1]

    def within_groups(values: Floats) -> Floats:
        return np.asarray(values - (np.bincount(group, values) / np.bincount(group))[group])

    hits, found = within_groups(correct[kept]), []
    for column, name in enumerate(rows.table.names):
        if column in used or not name or _NO_STIMULUS.search(name):
            continue
        labels = rows.labels(column)[kept]
        levels = in_order(labels)
        if len(levels) < 2 or "" in labels:
            continue
        if all(map(NUMBER.fullmatch, levels)):
            numbers = labels.astype(float)
            tried = [np.unique(own, return_inverse=True)[1] for own in (numbers, abs(numbers))]
        elif len(levels) <= _MOST_CONDITIONS:
            tried = [labels == level for level in levels]
        else:
            continue
        centred = [within_groups(own.astype(float)) for own in tried]
        link = max(
            abs(own @ hits) / (math.sqrt((own @ own) * (hits @ hits)) or 1) for own in centred
        )
        # A link that is nearly perfect is another record of the outcome.
        if max(0.1, 4 / math.sqrt(len(hits))) < link < 0.7:
            found.append((link, column, levels))
    if not found:
        return
    _, column, levels = max(found)
    problem = f"accuracy depends on {rows.name(column)} ({shown(levels, 4)})"
    if len(levels) <= _MOST_LEVELS and rows.is_numeric(column):
        raise rows.error(
            f"no column is known to hold the strength, but {problem}. Name it with --strength if "
            "the drift grows in proportion to it, or with --condition for a drift at each value. "
            "--strength none fits one drift to all."
        )
    rows.notes.append(
        f"One drift is fitted to all, though {problem}. Name it with --strength or --condition "
        "to fit that."
    )
