"""Plots of a task's table of trials."""

import pandas as pd
from matplotlib.axes import Axes

from distal.errors import ArgumentError, require_choice, require_count
from distal.plot.recordings import axes_or_new


def learning_curve(
    table: pd.DataFrame,
    column: str = "correct",
    *,
    window: int = 20,
    by: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A column's mean over replicas and the last `window` trials, from one of `dl.tasks`' tables.

    `by` names a column, such as a condition, each of whose values gets a line.
    """
    if not isinstance(table, pd.DataFrame) or not {"trial", "step"} & set(table.columns):
        raise ArgumentError(
            f"A learning curve needs a task's table, with a column 'trial' or 'step', but got "
            f"{type(table).__name__} {list(getattr(table, 'columns', []))}."
        )
    numeric = list(table.select_dtypes(["number", "bool"]).columns)
    require_choice(column, numeric, "numeric column")
    require_count(window, "window")
    counter = "trial" if "trial" in table else "step"
    key = None if by is None else require_choice(by, list(table.columns), "column")
    ax = axes_or_new(ax)
    for value, rows in table.groupby(key, sort=False) if key else [(column, table)]:
        means = rows.groupby(counter)[column].mean()
        ax.plot(means.rolling(window, min_periods=1).mean(), label=str(value))
    ax.set(xlabel=counter.capitalize(), ylabel=column)
    if key:
        ax.legend(title=key, frameon=False)
    return ax
