"""A fit to one set of trials: its estimates, and its predictions beside the trials."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from distal import units
from distal.analysis.choice_doubts import doubts
from distal.analysis.choice_model import ChoiceModel, Stimuli, bins
from distal.analysis.psychometric import SIGNED_NAMES, signed_curve, weibull
from distal.errors import ArgumentError, require_choice
from distal.units import Floats

_MOST_LEVELS, _BINS = 24, 10


@dataclass(frozen=True)
class ChoiceFit:
    trials: pd.DataFrame
    """What was fitted: `strength`, `correct`, and those of `rt` in seconds, `side`, `condition`
    and `deadline` that were given."""
    psychometric: pd.DataFrame
    """The `estimate` and `standard_error` of the Weibull `threshold` and `shape`. With sides, also
    of the signed curve's `bias`, `spread`, `lapse_negative` and `lapse_positive`."""
    diffusion: pd.DataFrame
    """The same for `drift` (at strength 1), `bound`, `non_decision_time`, `lapse`,
    `log_odds_slope` (2 * drift * bound) and, with sides, `start`. Conditions have a `drift[name]`
    and a `log_odds_slope[name]` each. Choices alone do not settle the first three."""
    log_likelihood: float
    lapse_window: float
    """Lapses come at any time from 0 to this many seconds. Slower trials only add to `lapse`."""
    model: ChoiceModel
    left_out: int
    """The trials beyond the limits on reaction time."""
    deadline: float
    """The time at which the trials were found to be cut short, or NaN."""

    @cached_property
    def doubts(self) -> dict[str, str]:
        """The notes, each under a word for its kind."""
        return doubts(self, self._compared)

    @property
    def notes(self) -> list[str]:
        """Why a value is NaN or should be doubted, and what was allowed for."""
        return list(self.doubts.values())

    @property
    def levels(self) -> pd.DataFrame:
        """Accuracy and mean time at each strength, or in ten bins of many, beside the fits'."""
        table = self._by_level(self._compared, "level", "strength", "accuracy")
        curve = weibull(table["strength"].to_numpy(), *self.psychometric["estimate"].iloc[:2])
        table.insert(len(table.columns) - 2, "weibull_accuracy", curve)
        return table

    @property
    def signed_levels(self) -> pd.DataFrame:
        """The same by signed strength, with the share of `positive` choices for accuracy."""
        self._require_sides()
        known = self._compared.dropna(subset="positive")
        table = self._by_level(known, "signed_level", "signed", "positive")
        table.insert(len(table.columns) - 2, "curve_positive", self._curve(table["strength"]))
        return table

    def curves(self, strengths: Any, condition: Any = None) -> pd.DataFrame:
        """The accuracy by each fit, and the diffusion's mean reaction time, lapses included."""
        strengths = np.ravel(abs(units.magnitude(strengths, units.ONE, "strengths")))
        plus, minus = (self._stimuli(to * strengths, condition) for to in (1, -1))
        model = self.model
        return pd.DataFrame(
            {
                "strength": strengths,
                "weibull_accuracy": weibull(strengths, *self.psychometric["estimate"].iloc[:2]),
                "diffusion_accuracy": (model.upper_share(plus) + 1 - model.upper_share(minus)) / 2,
                "diffusion_rt": (model.mean_time(plus) + model.mean_time(minus)) / 2,
            }
        )

    def signed_curves(self, strengths: Any, condition: Any = None) -> pd.DataFrame:
        """The share of positive choices by each fit, and the diffusion's mean reaction time."""
        self._require_sides()
        signed = np.ravel(units.magnitude(strengths, units.ONE, "strengths"))
        shown = self._stimuli(signed, condition)
        return pd.DataFrame(
            {
                "strength": signed,
                "curve_positive": self._curve(signed),
                "diffusion_positive": self.model.upper_share(shown),
                "diffusion_rt": self.model.mean_time(shown),
            }
        )

    def densities(self, times: Any) -> pd.DataFrame:
        """The fitted densities of `correct` and `error` times, over all the trials' stimuli."""
        if "rt" not in self.trials:
            raise ArgumentError("This fit has no reaction times. Give them to fit_choices as rt.")
        when = np.ravel(seconds(times, "times"))
        trials = self.trials[self.trials["rt"] <= self.lapse_window]
        kinds, kind = stimuli(trials).kinds()
        upper, lower = self.model.densities(kinds, when)
        up = _upper_is_correct(trials)
        ups, downs = (np.bincount(kind, share) / len(trials) for share in (up, 1 - up))
        return pd.DataFrame(
            {
                "time": when,
                "correct": ups @ upper + downs @ lower,
                "error": ups @ lower + downs @ upper,
            }
        )

    @cached_property
    def _compared(self) -> pd.DataFrame:
        """For each trial, its level, what happened, and what the diffusion expects."""
        trials = self.trials.reindex(columns=["strength", "correct", "rt", "side"])
        shown, response = stimuli(self.trials), responses(self.trials)
        (kinds, kind), up = shown.kinds(), _upper_is_correct(self.trials)
        positive, judged = self.model.upper_share(kinds)[kind], trials["side"] != 0
        rt = trials["rt"].where(trials["rt"] <= self.lapse_window)
        level = bins(trials["strength"].to_numpy(), _MOST_LEVELS, _BINS)
        table = trials.assign(
            condition=self.trials.get("condition", ""),
            level=level,
            signed=shown.signed + 0.0,
            signed_level=np.sign(shown.signed) * (level + 1),
            accuracy=trials["correct"].astype(float).where(judged),
            positive=np.where(response == 0, np.nan, response > 0),
            rt=rt,
            diffusion_accuracy=np.where(judged, up * positive + (1 - up) * (1 - positive), np.nan),
            diffusion_positive=positive,
            diffusion_rt=np.where(rt.notna(), self.model.mean_time(kinds)[kind], np.nan),
        )
        return table.drop(columns="correct")

    def _by_level(self, rows: pd.DataFrame, level: str, strength: str, share: str) -> pd.DataFrame:
        table = rows.groupby(["condition", level], observed=True).agg(
            # The median of equal values is exact, and their mean is not.
            strength=(strength, "median"),
            trials=(strength, "size"),
            **{share: (share, "mean")},
            rt=("rt", "mean"),
            rt_error=("rt", "sem"),
            **{f"diffusion_{share}": (f"diffusion_{share}", "mean")},
            diffusion_rt=("diffusion_rt", "mean"),
        )
        named = table.reset_index("condition", drop="condition" not in self.trials)
        return named.reset_index(drop=True)

    def _stimuli(self, signed: Floats, condition: Any) -> Stimuli:
        names = [None]
        if "condition" in self.trials:
            names = self.trials["condition"].cat.categories.tolist()
        if condition is not None or len(names) > 1:
            require_choice(str(condition), [str(name) for name in names], "condition")
        index = [str(name) for name in names].index(str(condition)) if len(names) > 1 else 0
        deadline = self.trials["deadline"].median() if "deadline" in self.trials else math.inf
        return Stimuli(signed, np.full(len(signed), index), np.full(len(signed), deadline))

    def _curve(self, signed: Any) -> Floats:
        bias, spread, *lapses = self.psychometric["estimate"][list(SIGNED_NAMES)]
        return signed_curve(np.asarray(signed), bias, spread, *np.nan_to_num(lapses))

    def _require_sides(self) -> None:
        if "side" not in self.trials:
            raise ArgumentError("This fit has no sides. Give them to fit_choices as side.")


def seconds(value: Any, what: str) -> Floats:
    numbers, unit = units.split(value, what)
    return numbers if unit == units.ONE else units.magnitude(value, units.SECOND, what)


def stimuli(trials: pd.DataFrame) -> Stimuli:
    """The upper bound is the positive side or, without sides, the correct choice."""
    count, sides = len(trials), np.nan_to_num(trials["side"]) if "side" in trials else 1
    return Stimuli(
        trials["strength"].to_numpy() * sides,
        np.array(trials["condition"].cat.codes if "condition" in trials else [0] * count, np.intp),
        trials["deadline"].to_numpy() if "deadline" in trials else np.full(count, np.inf),
    )


def responses(trials: pd.DataFrame) -> Floats:
    """1 for the upper bound, -1 for the lower, and 0 where it is not known which."""
    return np.where(trials["correct"], 1, -1) * (2 * _upper_is_correct(trials) - 1)


def _upper_is_correct(trials: pd.DataFrame) -> Floats:
    if "side" not in trials:
        return np.ones(len(trials))
    return np.where(trials["side"].isna(), 0.5, trials["side"] >= 0)
