"""What `distal fit` prints: tables for people, and JSON for programs."""

import math
from typing import Any

import pandas as pd

from distal.analysis import ChoiceFit, GroupFits
from distal.analysis.choice_groups import kind_of

_MOST_IN_FULL = 4
_MEANINGS = {
    "threshold": "Weibull: 81.6% correct here",
    "shape": "Weibull: exponent",
    "bias": "signed curve: its midpoint",
    "spread": "signed curve: its standard deviation",
    "lapse_negative": "signed curve: errors at the far negative",
    "lapse_positive": "signed curve: errors at the far positive",
    "drift": "at strength 1, with noise 1",
    "bound": "either side of the middle",
    "non_decision_time": "seconds",
    "lapse": "share of random responses",
    "log_odds_slope": "2 * drift * bound",
    "start": "from -1 to 1, towards the positive side",
}
_HEADINGS = {
    "condition": "Condition",
    "strength": "Strength",
    "trials": "Trials",
    "accuracy": "Correct",
    "weibull_accuracy": "Weibull",
    "diffusion_accuracy": "Diffusion",
    "positive": "Positive",
    "curve_positive": "Curve",
    "diffusion_positive": "Diffusion",
    "rt": "RT (s)",
    "diffusion_rt": "Diffusion",
}
_KEYS = {
    "psychometric": ("threshold", "shape"),
    "diffusion": ("drift", "bound", "non_decision_time", "lapse", "log_odds_slope"),
}


def as_json(fits: GroupFits, trials: pd.DataFrame) -> dict[str, Any]:
    """`trials` is the table of `read_trials`."""
    groups = []
    for name, values in trials.attrs["groups"].items():
        if name in fits.fits:
            groups.append({"group": values, **_one_fit(fits.fits[name])})
        else:
            count = int((trials["group"] == name).sum())
            groups.append({"group": values, **_no_fit(count, fits.failures[name])})
    notes = trials.attrs["notes"]
    if len(groups) > 1:
        return {"groups": groups, "summary": fits.summary.to_dict("index"), "notes": notes}
    only = groups[0] | {"notes": [*notes, *groups[0]["notes"]]}
    return {key: value for key, value in only.items() if key != "group"} | {"groups": [only]}


def _no_fit(trials: int, *notes: str) -> dict[str, Any]:
    """The keys that every group has."""
    fits: dict[str, Any] = {
        fit: dict.fromkeys(names) | {"standard_errors": dict.fromkeys(names)}
        for fit, names in _KEYS.items()
    }
    fits["diffusion"] |= dict.fromkeys(("lapse_window", "log_likelihood", "deadline"))
    return {"trials": trials, **fits, "levels": [], "notes": list(notes)}


def _one_fit(fit: ChoiceFit) -> dict[str, Any]:
    report = _no_fit(len(fit.trials), *fit.notes)
    for name in _KEYS:
        table = getattr(fit, name)
        report[name] |= table["estimate"].to_dict()
        report[name]["standard_errors"] |= table["standard_error"].to_dict()
    for name in ("lapse_window", "log_likelihood", "deadline"):
        report["diffusion"][name] = getattr(fit, name)
    report["levels"] = fit.levels.to_dict("records")
    if "side" in fit.trials:
        report["signed_levels"] = fit.signed_levels.to_dict("records")
    return report


def as_text(fits: GroupFits, trials: pd.DataFrame) -> str:
    parts, several = ["\n".join(trials.attrs["notes"])], len(trials.attrs["groups"]) > 1
    in_full = len(fits.fits) <= _MOST_IN_FULL
    for name, fit in fits.fits.items() if in_full else ():
        values = ", ".join(f"{key} {value}" for key, value in trials.attrs["groups"][name].items())
        parts += [f"== {values} =="] * several + _in_full(fit)
    if several:
        parts += _across(fits, with_notes=not in_full)
    if fits.failures:
        parts.append("\n".join(f"No fit for {name}. {why}" for name, why in fits.failures.items()))
    # Names come from the file, and must not act on the terminal.
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in "\n\n".join(parts))


def _number(value: float, form: str) -> str:
    return "-" if math.isnan(value) else format(value, form)


def _laid_out(headings: list[str], rows: list[list[str]], words: set[int]) -> str:
    """The columns at `words` are set to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    lines = [
        "  ".join(
            cell.ljust(width) if n in words else cell.rjust(width)
            for n, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in (headings, ["-" * width for width in widths], *rows)
    ]
    return "\n".join(line.rstrip() for line in lines)


def _levels(levels: pd.DataFrame) -> str:
    shown = levels.filter(list(_HEADINGS)).dropna(axis=1, how="all")
    forms = {"strength": ".4g", "trials": "d"}
    columns = [
        [str(v)[:40] if name == "condition" else _number(v, forms.get(name, ".3f")) for v in own]
        for name, own in zip(shown.columns, shown.to_dict("list").values(), strict=True)
    ]
    rows = [list(row) for row in zip(*columns, strict=True)]
    return _laid_out(
        [_HEADINGS[n] for n in shown.columns], rows, {0} if "condition" in shown else set()
    )


def _in_full(fit: ChoiceFit) -> list[str]:
    levels = [fit.levels, fit.signed_levels] if "side" in fit.trials else [fit.levels]
    settled = pd.concat([fit.psychometric, fit.diffusion]).dropna(subset="estimate")
    rows = [
        [name, _number(value, ".4g"), _number(error, ".2g"), _MEANINGS[kind_of(name)]]
        for name, value, error in settled.itertuples()
    ]
    total = f"{len(fit.trials)} trials. Diffusion log-likelihood: {fit.log_likelihood:.2f}."
    return [
        *map(_levels, levels),
        _laid_out(["Parameter", "Estimate", "Std. error", "Meaning"], rows, {0, 3}),
        "\n".join([total, *fit.notes]),
    ]


def _across(fits: GroupFits, with_notes: bool) -> list[str]:
    shown, summary = fits.headline, fits.summary.query("groups > 0")
    rows = [
        [name, str(len(fit.trials)), *(_number(v, ".3g") for v in values), ", ".join(fit.doubts)]
        for (name, fit), values in zip(fits.fits.items(), fits.estimates[shown].values, strict=True)
    ]
    means = [
        [name, _number(mean, ".4g"), _number(error, ".2g"), _number(median, ".4g"), str(count)]
        for name, mean, error, median, count in summary.itertuples()
    ]
    parts = [
        _laid_out(["Group", "Trials", *shown, "Notes"], rows, {0, len(shown) + 2}),
        _laid_out(["Across groups", "Mean", "Std. error", "Median", "Groups"], means, {0}),
    ]
    notes: dict[str, list[str]] = {}
    for name, fit in fits.fits.items() if with_notes else ():
        for kind, note in fit.doubts.items():
            notes.setdefault(kind, []).append(f"as for {name}: {note}")
    lines = [f"{kind} ({len(own)} of {len(rows)}), {own[0]}" for kind, own in notes.items()]
    hint = "--json gives every fit in full, and --where picks one."
    return [*parts, "\n".join([*lines, hint])] if with_notes else parts
