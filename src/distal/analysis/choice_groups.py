"""A fit for each subject, or other group of trials, and a summary across them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from distal.analysis.behaviour import fit_choices, time_limits
from distal.analysis.choice_fit import ChoiceFit
from distal.errors import ArgumentError

_COLUMNS = ("strength", "correct", "rt", "side", "condition", "deadline")


@dataclass(frozen=True)
class GroupFits:
    fits: dict[str, ChoiceFit]
    """By the name of the group."""
    failures: dict[str, str]
    """Why each of the other groups has no fit."""

    @property
    def estimates(self) -> pd.DataFrame:
        """A row for each fit, and a column for each parameter."""
        return self._across("estimate")

    @property
    def standard_errors(self) -> pd.DataFrame:
        return self._across("standard_error")

    @property
    def summary(self) -> pd.DataFrame:
        """For each parameter, its `mean` over the `groups` that settle it, the `standard_error`
        of that mean, and its `median`."""
        table = self.estimates.agg(["mean", "sem", "median", "count"]).T.astype({"count": int})
        return table.rename(columns={"sem": "standard_error", "count": "groups"})

    @property
    def headline(self) -> list[str]:
        """The parameters that say most about these groups."""
        settled = [str(name) for name in self.estimates.dropna(axis=1, how="all").columns]
        kinds = {"drift", "bound", "non_decision_time", "start", "lapse", "threshold", "bias"}
        kinds |= set() if "bound" in settled else {"log_odds_slope"}
        kinds -= set() if "threshold" in settled else {"bias"}
        return [name for name in settled if kind_of(name) in kinds]

    def _across(self, column: str) -> pd.DataFrame:
        rows = [pd.concat([own.diffusion, own.psychometric])[column] for own in self.fits.values()]
        table = pd.DataFrame(rows).set_axis(pd.Index(self.fits, name="group"))
        # A condition that the first group lacks still belongs beside the others.
        kinds = [kind_of(name) for name in table.columns]
        return table[sorted(table.columns, key=lambda name: kinds.index(kind_of(name)))]


def kind_of(parameter: str) -> str:
    """A parameter's name without its condition."""
    return parameter.partition("[")[0]


def fit_groups(
    trials: pd.DataFrame,
    *,
    min_rt: Any = None,
    max_rt: Any = None,
    lapse_window: Any = None,
    progress: Callable[[float], object] = lambda _: None,
) -> GroupFits:
    """`fit_choices` for each value of the column `group`, in a table like that of `read_trials`.

    A group that cannot be fitted is listed with the reason, unless that is so for all.
    """
    if "correct" not in trials:
        raise ArgumentError(f"trials needs a column 'correct', but has {list(trials)}.")
    time_limits(min_rt, max_rt, timed="rt" in trials)
    options = {"min_rt": min_rt, "max_rt": max_rt, "lapse_window": lapse_window}
    labels = trials["group"] if "group" in trials else pd.Series("all", trials.index)
    groups = trials.groupby(labels, observed=False, dropna=False)
    fits, failures = {}, {}
    for done, name in enumerate(groups.size().index, start=1):
        own = trials.iloc[groups.indices.get(name, [])]
        try:
            if own.empty:
                raise ArgumentError("No trial has a response.")
            columns: dict[str, Any] = {column: own.get(column) for column in _COLUMNS}
            fits[str(name)] = fit_choices(**columns, **options)
        except ArgumentError as error:
            failures[str(name)] = str(error)
        progress(done / len(groups.size()))
    if not fits:
        name, reason = next(iter(failures.items()), ("", "There are no trials."))
        if len(failures) > 1:
            reason = (
                f"None of the {len(failures)} groups can be fitted. For {name!r}: {reason} To pool "
                "them, add --by none (by='none' in read_trials)."
            )
        raise ArgumentError(reason)
    return GroupFits(fits, failures)
