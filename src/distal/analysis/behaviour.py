"""Psychometric, chronometric and drift-diffusion fits of choices. See docs/fit.md."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from distal import units
from distal.analysis.diffusion import DriftDiffusion, mean_passage
from distal.analysis.diffusion_fit import fit_choices_alone, fit_with_times
from distal.analysis.likelihood import Fitted
from distal.analysis.psychometric import as_truths, fit_weibull, weibull
from distal.errors import ArgumentError
from distal.units import Floats

FEWEST_TRIALS = 20
LONGEST_TYPICAL_RT = 50.0
"""A median reaction time above this is not in seconds."""
_MOST_LEVELS, _BINS = 24, 10
_NAMES = ("drift", "bound", "non_decision_time", "lapse", "log_odds_slope")


@dataclass(frozen=True)
class ChoiceFit:
    trials: pd.DataFrame
    """What was fitted: `strength`, `correct`, and `rt` in seconds if there is one."""
    psychometric: pd.DataFrame
    """The `estimate` and `standard_error` of the Weibull `threshold` and `shape`."""
    diffusion: pd.DataFrame
    """The same for `drift` (at strength 1), `bound`, `non_decision_time`, `lapse`, and
    `log_odds_slope`, which is 2 * drift * bound. Choices alone settle only the last two."""
    log_likelihood: float
    lapse_window: float
    """Lapses come at any time from 0 to this many seconds."""

    @property
    def notes(self) -> list[str]:
        """Why a value is NaN, or should be doubted."""
        return _notes(self)

    @property
    def levels(self) -> pd.DataFrame:
        """The trials at each strength, or in ten bins of many strengths, beside `curves`."""
        trials = self.trials.reindex(columns=["strength", "correct", "rt"])
        groups = trials["strength"]
        if groups.nunique() > _MOST_LEVELS:
            groups = (groups.rank() * _BINS - 1) // len(groups)
        table = trials.groupby(groups.to_numpy()).agg(
            strength=("strength", "mean"),
            trials=("correct", "size"),
            accuracy=("correct", "mean"),
            rt=("rt", "mean"),
            rt_error=("rt", "sem"),
        )
        table = table.reset_index(drop=True)
        return table.join(self.curves(table["strength"].to_numpy()).drop(columns="strength"))

    def curves(self, strengths: Any) -> pd.DataFrame:
        """The accuracy by each fit, and the diffusion's mean reaction time, lapses included."""
        strengths = np.ravel(abs(units.magnitude(strengths, units.ONE, "strengths")))
        drift, bound, delay, lapse, slope = self.diffusion["estimate"]
        times = np.full(len(strengths), np.nan)
        if not math.isnan(drift):
            gap = 2 * bound
            times = delay + gap**2 * np.array(
                [mean_passage(-drift * gap * s, 0.5) for s in strengths]
            )
        return pd.DataFrame(
            {
                "strength": strengths,
                "weibull_accuracy": weibull(strengths, *self.psychometric["estimate"]),
                "diffusion_accuracy": (1 - lapse) * expit(slope * strengths) + lapse / 2,
                "diffusion_rt": (1 - lapse) * times + lapse * self.lapse_window / 2,
            }
        )

    def densities(self, times: Any) -> pd.DataFrame:
        """The fitted densities of `correct` and `error` times, over all the trials' strengths."""
        drift, bound, delay, lapse, _ = self.diffusion["estimate"]
        if math.isnan(drift):
            raise ArgumentError("This fit has no reaction times. Give them to fit_choices as rt.")
        seconds, levels = np.ravel(_seconds(times, "times")), self.levels
        deciding = units.attach(np.maximum(seconds - delay, 0), units.SECOND)
        total = np.zeros((len(seconds), 2))
        for strength, share in zip(levels["strength"], levels["trials"], strict=True):
            passage = DriftDiffusion(drift * strength, bound=bound).first_passage(deciding)
            total += passage[["upper", "lower"]].to_numpy() * share / len(self.trials)
        lapses = ((seconds >= 0) & (seconds <= self.lapse_window)) / (2 * self.lapse_window)
        correct, error = (1 - lapse) * total.T + lapse * lapses
        return pd.DataFrame({"time": seconds, "correct": correct, "error": error})


def fit_choices(
    strength: Any, correct: Any, rt: Any = None, *, lapse_window: Any = None
) -> ChoiceFit:
    """Fit trials by maximum likelihood. The columns of `io.read_trials` are these arguments.

    The diffusion has noise 1, starts midway between its bounds, and drifts in proportion to the
    strength. A share of trials are lapses: a random choice at a random time.

    Args:
        strength: Of each trial's stimulus. Its sign is ignored.
        correct: True or false for each trial.
        rt: Reaction times, as a quantity or as numbers in seconds.
        lapse_window: The latest time of a lapse. By default, the longest reaction time.
    """
    correct = as_truths(correct, "correct")
    strength = abs(_one_a_trial(units.split(strength, "strength")[0], len(correct), "strength"))
    if len(correct) < FEWEST_TRIALS or not strength.any():
        raise ArgumentError(
            f"A fit needs {FEWEST_TRIALS} trials or more, and a strength other than 0, but got "
            f"{len(correct)} trials with strengths up to {strength.max():g}."
        )
    trials, window = pd.DataFrame({"strength": strength, "correct": correct}), math.nan
    if rt is None:
        diffusion, log_likelihood = fit_choices_alone(strength, correct)
    else:
        trials["rt"] = times = _reaction_times(rt, len(correct))
        window = _window(lapse_window, times)
        diffusion, log_likelihood = fit_with_times(strength, correct, times, window)
    psychometric = _table(fit_weibull(strength, correct), ("threshold", "shape"))
    return ChoiceFit(trials, psychometric, _table(diffusion, _NAMES), log_likelihood, window)


def _one_a_trial(values: Floats, count: int, what: str) -> Floats:
    if values.shape != (count,) or not np.isfinite(values).all():
        raise ArgumentError(
            f"{what} needs a finite number for each of {count} trials, but has shape "
            f"{values.shape} and {np.count_nonzero(~np.isfinite(values))} missing or infinite "
            "values. Leave out trials without a response."
        )
    return values


def _seconds(value: Any, what: str) -> Floats:
    numbers, unit = units.split(value, what)
    return numbers if unit == units.ONE else units.magnitude(value, units.SECOND, what)


def _reaction_times(rt: Any, count: int) -> Floats:
    times = _one_a_trial(_seconds(rt, "rt"), count, "rt")
    if not 0 < times.min() < times.max():
        raise ArgumentError(
            f"Reaction times must be positive and must vary, but run from {times.min():g} to "
            f"{times.max():g}."
        )
    if not hasattr(rt, "dimensionality") and np.median(times) > LONGEST_TYPICAL_RT:
        raise ArgumentError(
            f"The median reaction time is {np.median(times):g}, and plain numbers are seconds. "
            "Multiply an array of them by a unit, such as distal.units.ms."
        )
    return times


def _window(given: Any, times: Floats) -> float:
    window = times.max() if given is None else _seconds(given, "The lapse window")
    if window.ndim or not times.max() <= window < np.inf:
        raise ArgumentError(
            f"The lapse window must reach the longest reaction time, {times.max():g} s, but is "
            f"{given}."
        )
    return float(window)


def _table(fitted: Fitted, names: Sequence[str]) -> pd.DataFrame:
    rows = [fitted.get(name, (math.nan, math.nan)) for name in names]
    return pd.DataFrame(rows, index=list(names), columns=["estimate", "standard_error"])


def _notes(fit: ChoiceFit) -> list[str]:
    trials, psychometric, diffusion, levels = (
        fit.trials,
        fit.psychometric,
        fit.diffusion,
        fit.levels,
    )
    misses = abs(levels["rt"] - levels["diffusion_rt"])
    clear = misses[(misses > 4 * levels["rt_error"]) & (levels["trials"] >= FEWEST_TRIALS)]
    estimates, lapse = diffusion["estimate"], diffusion["estimate"]["lapse"]
    unsure = [str(n) for n in estimates.index[estimates.notna() & diffusion.isna().any(axis=1)]]
    accuracy = trials["correct"][trials["strength"] > 0].mean()
    reasons = {
        "The Weibull curve is not settled: it needs two or more strengths above 0 at which "
        "accuracy lies between chance and perfect.": psychometric["estimate"].isna().any(),
        "Without reaction times, only the lapse share and the log-odds slope can be fitted.": "rt"
        not in trials,
        f"No standard error for {', '.join(unsure)}: the estimate is at a limit of its range, or "
        "the likelihood has no clear peak.": unsure,
        f"The fit calls {lapse:.0%} of trials lapses, so the diffusion describes them "
        "poorly.": lapse > 0.2,
        f"The diffusion misses the mean reaction time by up to {1000 * clear.max():.0f} ms, which "
        "is more than chance. The standard errors assume that the model is right.": len(clear),
        f"Only {accuracy:.0%} of choices are correct. Check how they are coded.": accuracy < 0.5,
    }
    return [note for note, applies in reasons.items() if applies]
