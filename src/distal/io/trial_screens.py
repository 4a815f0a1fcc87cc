"""Tells the trials of the task from instructions, fixation crosses and practice."""

import numpy as np

from distal.io.headers import key
from distal.io.trial_columns import PRACTICE, Columns, is_psychopy, loops, plugin_column
from distal.io.trial_rows import Mask, Selection, shown

_PHASES = {"phase", "stage", "expstage", "part", "trialpart", "testpart", "task", "section"}
_PHASES |= {"block", "blocktype", "blockname", "trialtype", "trialid", "condition"}
_FLAGS = {"practice", "practise", "training", "ispractice", "istraining", "practicetrial"}
_CLEAR_MAJORITY = 0.8


def keep_trials(rows: Selection, columns: Columns) -> None:
    """Leave out the rows that are no trials."""

    def any_of(*own: int | None) -> Mask:
        filled = [rows.filled(column) for column in own if column is not None]
        return np.asarray(np.any([np.zeros(len(rows), bool), *filled], axis=0))

    strengths = [n for n in (columns.strength, *(columns.contrasts or ())) if n is not None]
    judge = columns.correct if columns.correct is not None else columns.answer
    plugin = plugin_column(rows)
    trials = any_of(
        *strengths, judge, columns.choice, columns.rt, columns.stimulus, *columns.conditions
    )
    if judge is not None and (plugin is not None or is_psychopy(rows)):
        trials = rows.filled(judge)
    elif strengths:
        trials &= any_of(*strengths, judge)
    if plugin is not None:
        trials &= _main_screen(rows, columns, plugin, trials, judged=judge is not None)
    rows.keep(trials, "rows that are no trials")
    if strengths:
        names = " or ".join(map(rows.name, strengths))
        rows.keep(any_of(*strengths), f"trials with nothing under {names}")


def _main_screen(
    rows: Selection, columns: Columns, plugin: int, trials: Mask, judged: bool
) -> Mask:
    """Of jsPsych's screens, those of the plugin that took most responses."""
    marker = columns.choice if columns.choice is not None else columns.rt
    answered = trials if marker is None else trials & ~np.isin(rows.labels(marker), ["", "-1"])
    if not answered.any():
        return trials
    plugins = rows.labels(plugin)
    kinds, counts = np.unique(plugins[answered], return_counts=True)
    if counts.max() < _CLEAR_MAJORITY * counts.sum():
        raise rows.error(
            f"the responses come from the plugins {shown(kinds)}. Keep the task's own, as with "
            f'--where "{rows.table.names[plugin]}={kinds[counts.argmax()]}".'
        )
    main = np.asarray(plugins == kinds[counts.argmax()])
    if judged or columns.stimulus is None:
        return main
    # Instructions and crosses can use the task's own plugin, but show something else.
    stimuli = rows.labels(columns.stimulus)
    kinds, counts = np.unique(stimuli[answered & main], return_counts=True)
    pair = counts.argsort()[-2:]
    if counts[pair].sum() >= _CLEAR_MAJORITY * counts.sum() and np.sum(counts > 2) <= 2:
        kinds = kinds[pair]
    return np.asarray(main & np.isin(stimuli, kinds))


def leave_out_practice(rows: Selection, filtered: set[int]) -> None:
    """A column that the user filters by is theirs to judge."""
    counters = loops(rows)
    for column, name in enumerate(rows.table.names):
        if column in filtered:
            continue
        if column in counters and PRACTICE.search(name):
            marked = rows.filled(column)
        elif key(name) in _FLAGS or key(name) in _PHASES:
            levels = rows.levels(column)
            marks = [level for level in levels if PRACTICE.search(level)]
            if key(name) in _FLAGS:
                marks += ["1", "true", "yes"]
            marked = np.isin(rows.labels(column), marks)
        else:
            continue
        # Where most trials are called training, that is the experiment.
        if 2 * marked.sum() < len(rows):
            rows.keep(~marked, f"trials that {name!r} marks as practice (--practice keeps them)")
