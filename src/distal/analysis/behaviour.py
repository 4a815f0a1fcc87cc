"""Psychometric, chronometric and drift-diffusion fits of choices. See docs/fit.md."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from distal import units
from distal.analysis.choice_fit import ChoiceFit, responses, seconds, stimuli
from distal.analysis.choice_model import ChoiceModel
from distal.analysis.diffusion_fit import (
    DiffusionFit,
    fit_choices_alone,
    fit_with_times,
    slowest_ordinary,
)
from distal.analysis.likelihood import Fitted
from distal.analysis.psychometric import SIGNED_NAMES, as_truths, fit_signed_curve, fit_weibull
from distal.errors import ArgumentError
from distal.units import Floats

FEWEST_TRIALS = 20
MOST_CONDITIONS = 50
LONGEST_TYPICAL_RT = 50.0
"""A median reaction time above this is not in seconds."""


def fit_choices(
    strength: Any,
    correct: Any,
    rt: Any = None,
    *,
    side: Any = None,
    condition: Any = None,
    deadline: Any = None,
    group: Any = None,
    min_rt: Any = None,
    max_rt: Any = None,
    lapse_window: Any = None,
) -> ChoiceFit:
    """Fit trials by maximum likelihood. The columns of `io.read_trials` are these arguments.

    The diffusion has noise 1, and drifts in proportion to the strength. A share of trials are
    lapses: a random choice at a random time. Times are quantities, or numbers in seconds.

    Args:
        strength: Of each trial's stimulus, or None for a single level. Its sign is ignored.
        correct: True or false for each trial.
        rt: Reaction times. NaN marks a choice whose time is not known.
        side: Which choice was correct, 1 or -1, for a signed curve and a starting point. At
            strength 0 it may be NaN, or 0 if neither was: `correct` then marks the choice 1.
        condition: A name for each trial. Each name gets its own drift.
        deadline: One for each trial, if they differ. A single deadline is found from the times.
        group: Whose trial each is. They are pooled here, and `fit_groups` keeps them apart.
        min_rt, max_rt: Leave out the trials beyond these times, and allow for their loss.
        lapse_window: The latest time of a lapse. By default, the longest ordinary reaction time.
    """
    trials = _checked(strength, correct, rt, side, condition, deadline, group)
    given, (earliest, latest) = len(trials), time_limits(min_rt, max_rt, timed=rt is not None)
    if rt is not None:
        last = np.minimum(trials.get("deadline", math.inf), latest)
        trials = trials[~((trials["rt"] < earliest) | (trials["rt"] > last))].reset_index(drop=True)
    if len(trials) < FEWEST_TRIALS or not trials["strength"].any():
        strongest = max(trials["strength"], default=0)
        limited = f" within the limits of time, in seconds, of {given}" * (len(trials) < given)
        raise ArgumentError(
            f"A fit needs {FEWEST_TRIALS} trials or more, and a strength other than 0, but got "
            f"{len(trials)} trials{limited} with strengths up to {strongest:g}."
        )
    names = [""]
    if condition is not None:
        trials["condition"] = trials["condition"].cat.remove_unused_categories()
        names = [f"[{name}]" for name in trials["condition"].cat.categories]
    sides = side is not None
    # Waking threads for thousands of small products makes a fit ten times slower on a busy machine.
    with threadpool_limits(1, "blas"):
        if rt is None or trials["rt"].count() < FEWEST_TRIALS:
            trials = trials.drop(columns="rt", errors="ignore")
            found = fit_choices_alone(stimuli(trials), responses(trials), len(names), sides)
        else:
            frame = ChoiceModel(np.zeros(len(names)), 1, 0, 0, 0, earliest=earliest, latest=latest)
            found = _timed_fit(trials, frame, lapse_window, sides)
        curves = _psychometric(trials)
    return ChoiceFit(
        trials,
        curves,
        _diffusion(found, names, sides),
        found.log_likelihood,
        found.model.lapse_window,
        found.model,
        left_out=given - len(trials),
        deadline=found.model.latest if found.model.latest < latest else math.nan,
    )


def time_limits(min_rt: Any, max_rt: Any, *, timed: bool) -> tuple[float, float]:
    if not timed and not (min_rt is None and max_rt is None):
        raise ArgumentError("There are limits on reaction time, but no reaction times.")
    earliest = seconds(0 if min_rt is None else min_rt, "min_rt")
    latest = seconds(math.inf if max_rt is None else max_rt, "max_rt")
    if earliest.ndim or latest.ndim or not 0 <= earliest < latest:
        raise ArgumentError(
            "The limits on reaction time must be two times from 0 up, the least first, but are "
            f"{earliest} and {latest} s."
        )
    return float(earliest), float(latest)


def _timed_fit(trials: pd.DataFrame, frame: ChoiceModel, window: Any, sides: bool) -> DiffusionFit:
    """Very slow trials are counted as lapses, and have no other say."""
    times = trials["rt"].dropna().to_numpy()
    window = slowest_ordinary(times) if window is None else _window(window, times)
    kept = trials[trials["rt"] <= window]
    if kept["rt"].nunique() < 2:
        raise ArgumentError(f"Reaction times must vary, but they are {kept['rt'].min():g}.")
    frame = replace(frame, lapse_window=window)
    found = fit_with_times(stimuli(kept), responses(kept), kept["rt"].to_numpy(), frame, sides)
    if slow := 1 - len(kept) / len(times):
        lapse, error = found.others["lapse"]
        counting = (1 - lapse) * math.sqrt(slow * (1 - slow) / len(times))
        error = math.hypot((1 - slow) * error if lapse else 0, counting)
        found.others["lapse"] = (slow + (1 - slow) * lapse, error)
    return found


def _psychometric(trials: pd.DataFrame) -> pd.DataFrame:
    fitted = fit_weibull(trials["strength"].to_numpy(), trials["correct"].to_numpy())
    if "side" not in trials:
        return _table(fitted, ("threshold", "shape"))
    known = trials[trials["side"].notna()]
    fitted |= fit_signed_curve(stimuli(known).signed, responses(known) > 0)
    return _table(fitted, ("threshold", "shape", *SIGNED_NAMES))


def _diffusion(found: DiffusionFit, conditions: list[str], sides: bool) -> pd.DataFrame:
    drifts, slopes = (
        {name + own: pair for own, pair in zip(conditions, pairs, strict=True)}
        for name, pairs in (("drift", found.drifts), ("log_odds_slope", found.slopes))
    )
    names = [*drifts, "bound", "non_decision_time", "lapse", *slopes, *["start"] * sides]
    return _table(drifts | slopes | found.others, names)


def _table(fitted: Fitted, names: Iterable[str]) -> pd.DataFrame:
    rows = {name: fitted.get(name, (math.nan, math.nan)) for name in names}
    return pd.DataFrame.from_dict(rows, "index", float, ["estimate", "standard_error"])


def _checked(
    strength: Any, correct: Any, rt: Any, side: Any, condition: Any, deadline: Any, group: Any
) -> pd.DataFrame:
    correct = as_truths(correct, "correct")
    count = len(correct)
    numbers = np.ones(count) if strength is None else units.split(strength, "strength")[0]
    strength = abs(_one_a_trial(numbers, count, "strength"))
    trials = pd.DataFrame({"strength": strength, "correct": correct})
    if rt is not None:
        trials["rt"] = _reaction_times(rt, count)
    if side is not None:
        trials["side"] = sides = _one_a_trial(units.split(side, "side")[0], count, "side", True)
        if len(odd := sides[(abs(sides) != 1) & ((strength > 0) | (abs(sides) > 0))]):
            raise ArgumentError(
                f"side must be 1 or -1, or 0 or NaN at strength 0, but holds {odd[0]:g}. Give the "
                "sign of the signed strength."
            )
    if deadline is not None and rt is not None:
        limits = _one_a_trial(seconds(deadline, "deadline"), count, "deadline", gaps=True)
        trials["deadline"] = np.where(np.isnan(limits), np.inf, limits)
    for name, labels in (("condition", condition), ("group", group)):
        if labels is not None:
            if np.shape(labels) != (count,) or pd.isna(labels).any():
                raise ArgumentError(f"{name} needs a name for each of {count} trials.")
            trials[name] = pd.Categorical(labels)
    if condition is not None and trials["condition"].nunique() > MOST_CONDITIONS:
        raise ArgumentError(
            f"There are {trials['condition'].nunique()} conditions, and a fit takes up to "
            f"{MOST_CONDITIONS}. If they are numbers, give them as the strength."
        )
    return trials


def _one_a_trial(values: Floats, count: int, what: str, gaps: bool = False) -> Floats:
    odd = np.isinf(values) if gaps else ~np.isfinite(values)
    if values.shape != (count,) or odd.any():
        raise ArgumentError(
            f"{what} needs a finite number for each of {count} trials, but has shape "
            f"{values.shape} and {np.count_nonzero(odd)} missing or infinite values. Leave out "
            "trials without a response."
        )
    return values


def _reaction_times(rt: Any, count: int) -> Floats:
    times = _one_a_trial(seconds(rt, "rt"), count, "rt", gaps=True)
    known = times[~np.isnan(times)]
    if (known <= 0).any():
        raise ArgumentError(f"Reaction times must be positive, but one is {known.min():g}.")
    if len(known) and not hasattr(rt, "dimensionality") and np.median(known) > LONGEST_TYPICAL_RT:
        raise ArgumentError(
            f"The median reaction time is {np.median(known):g}, and plain numbers are seconds. "
            "Multiply an array of them by a unit, such as distal.units.ms."
        )
    return times


def _window(given: Any, times: Floats) -> float:
    window = seconds(given, "The lapse window")
    least = slowest_ordinary(times)
    if window.ndim or not least <= window < np.inf:
        raise ArgumentError(
            f"The lapse window must reach the longest ordinary reaction time, {least:g} s, but is "
            f"{given}."
        )
    return float(window)
