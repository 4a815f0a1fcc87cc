"""What a reader of a fit must be told: values that are open, and where the model is wrong."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import bdtr

if TYPE_CHECKING:
    from distal.analysis.choice_fit import ChoiceFit

_CLEAR = 4
"""Standard errors. A right model is this far off at one level in 16,000."""
_CLEAR_CHANCE = math.erfc(_CLEAR / math.sqrt(2)) / 2
_FEWEST_AT_A_LEVEL = 20


def doubts(fit: "ChoiceFit", compared: pd.DataFrame) -> dict[str, str]:
    """`compared` has a row for each trial, with what happened and what the diffusion expects."""
    fitted = compared.dropna(subset="rt") if "rt" in fit.trials else compared
    found = {
        **_open_values(fit),
        "lapses": _many_lapses(fit, fitted),
        "times": _missed_times(fitted),
        "accuracy": _missed_accuracy(fitted),
        "order": _falling_accuracy(compared),
        "coding": _below_chance(compared),
        **_allowances(fit),
    }
    return {kind: note for kind, note in found.items() if note}


def _open_values(fit: "ChoiceFit") -> dict[str, str]:
    curves, diffusion = fit.psychometric["estimate"], fit.diffusion
    lacking = diffusion["estimate"].notna() & diffusion["standard_error"].isna()
    # No lapses at all is an ordinary result.
    ordinary = (diffusion.index == "lapse") & (diffusion["estimate"] == 0)
    unsure = [str(name) for name in diffusion.index[lacking & ~ordinary]]
    found = {}
    if math.isnan(curves["threshold"]) and fit.trials["strength"].nunique() > 1:
        found["Weibull"] = (
            "The Weibull curve is not settled: it needs two or more strengths above 0 at which "
            "accuracy lies between chance and perfect."
        )
    if math.isnan(curves.get("bias", 0)):
        found["curve"] = (
            "The signed curve is not settled: it needs choices that follow the stimulus, with "
            "errors on both sides."
        )
    if "rt" not in fit.trials:
        found["untimed"] = (
            "Without 20 or more reaction times, the drift and the bound can be fitted only as "
            "their product, in the log-odds slope."
        )
    if unsure:
        found["errors"] = (
            f"No standard error for {', '.join(unsure)}: the estimate is at a limit of its range, "
            "or the likelihood has no clear peak."
        )
    return found


def _many_lapses(fit: "ChoiceFit", trials: pd.DataFrame) -> str:
    lapse, errors = fit.diffusion["estimate"]["lapse"], 1 - trials["diffusion_accuracy"].mean()
    opening = f"The fit calls {lapse:.0%} of trials lapses"
    if "rt" in fit.trials and lapse > 0.05 and fit.model.lapse / 2 > 0.95 * errors:
        return (
            f"{opening}, and puts nearly every error down to them, as happens when errors are "
            "slow. The drift and the bound then rest on the shape of the times alone."
        )
    return f"{opening}, so the diffusion describes them poorly." if lapse > 0.2 else ""


def _missed_times(trials: pd.DataFrame) -> str:
    misses = (trials["rt"] - trials["diffusion_rt"]).groupby(
        [trials["condition"], trials["level"]], observed=True
    )
    levels = misses.agg(["mean", "sem", "count"])
    # Times are skewed, so few of them need a wider margin than a normal variable does.
    margin = _CLEAR * (1 + _CLEAR / np.sqrt(levels["count"])) * levels["sem"]
    clear = (abs(levels["mean"]) > margin) & (levels["count"] >= _FEWEST_AT_A_LEVEL)
    if not clear.any():
        return ""
    return (
        f"The diffusion misses the mean reaction time by up to "
        f"{1000 * abs(levels['mean'][clear]).max():.0f} ms, which is more than chance. The "
        "standard errors assume that the model is right."
    )


def _missed_accuracy(trials: pd.DataFrame) -> str:
    """Level by level and over all, and on each side, where a bias can hide from the accuracy."""
    clear = []
    for share, keys in (
        ("accuracy", [trials["condition"], trials["level"]]),
        ("accuracy", [trials["strength"] > 0]),
        ("positive", [trials["condition"], trials["signed_level"]]),
    ):
        own = trials[[share, f"diffusion_{share}"]].dropna().groupby(keys, observed=True)
        count, (seen, expected) = own.size().to_numpy(), own.mean().to_numpy().T
        hits, expected = np.rint(seen * count).astype(int), expected.clip(0, 1)
        tail = np.minimum(bdtr(hits, count, expected), bdtr(count - hits, count, 1 - expected))
        rare = tail < _CLEAR_CHANCE
        clear += abs(seen - expected)[rare].tolist()
    if not clear:
        return ""
    return (
        f"The diffusion misses the accuracy by up to {100 * max(clear):.0f} percentage points, "
        "which is more than chance. The standard errors assume that the model is right."
    )


def _falling_accuracy(trials: pd.DataFrame) -> str:
    """Clearly worse at higher strengths, or clearly better than chance where there is none."""
    judged = trials.dropna(subset="accuracy")
    level, hits = (judged[name] - judged[name].mean() for name in ("level", "accuracy"))
    falls = level @ hits < -3 * math.sqrt((level @ level) * hits.var(ddof=0))
    # A subject who knows the likelier side can beat chance at 0, though not by much.
    blank = judged["accuracy"][judged["strength"] == 0]
    if falls or (len(blank) and bdtr(int((1 - blank).sum()), len(blank), 0.3) < 1e-3):
        return (
            "Accuracy does not rise with strength from chance at 0, so the drift is not in "
            "proportion to it. If another value is neutral, give it with --neutral. If the values "
            "only name levels, give their column with --condition."
        )
    return ""


def _below_chance(trials: pd.DataFrame) -> str:
    accuracy = trials["accuracy"][trials["strength"] > 0].mean()
    note = f"Only {accuracy:.0%} of choices are correct. Check how they are coded."
    return note if accuracy < 0.5 else ""


def _allowances(fit: "ChoiceFit") -> dict[str, str]:
    trials, found = fit.trials, {}
    if fit.left_out:
        found["limits"] = (
            f"Left out {fit.left_out} trials beyond the limits on reaction time. The diffusion "
            "allows for their loss."
        )
    if not math.isnan(fit.deadline):
        found["deadline"] = (
            f"The reaction times stop short at {fit.deadline:.3g} s, as at a deadline or "
            "where outliers were cut. The diffusion allows for the slower trials that are lost."
        )
    if "rt" in trials and (slow := (trials["rt"] > fit.lapse_window).sum()):
        found["slow"] = (
            f"{slow} very slow trial(s), after {fit.lapse_window:.3g} s, count as lapses. They "
            "have no other say in the diffusion, and none in the mean times."
        )
    if "group" in trials and (groups := trials["group"].nunique()) > 1:
        found["pooled"] = f"This fit pools {groups} groups. dl.analysis.fit_groups fits each."
    return found
