"""`distal fit`."""

import json
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from distal.cli.terminal import plain_errors, plot_path, with_nulls

if TYPE_CHECKING:
    from distal.analysis import ChoiceFit

_MEANINGS = {
    "threshold": "Weibull: 81.6% correct here",
    "shape": "Weibull: exponent",
    "drift": "at strength 1, with noise 1",
    "bound": "either side of the start",
    "non_decision_time": "seconds",
    "lapse": "share of random responses",
    "log_odds_slope": "2 * drift * bound",
}
_HEADINGS = {
    "strength": "Strength",
    "trials": "Trials",
    "accuracy": "Correct",
    "weibull_accuracy": "Weibull",
    "diffusion_accuracy": "Diffusion",
    "rt": "RT (s)",
    "diffusion_rt": "Diffusion",
}


def _column(holding: str) -> Any:
    return typer.Option(metavar="COLUMN", help=f"The column of {holding}.")


def fit(
    file: Annotated[Path, typer.Argument(help="CSV or other delimited text, or xlsx.")],
    strength: Annotated[str | None, _column("stimulus strengths")] = None,
    correct: Annotated[str | None, _column("correctness: 1 or 0, true or false")] = None,
    choice: Annotated[str | None, _column("choices, if strengths are signed")] = None,
    rt: Annotated[str | None, _column("reaction times, or 'none' to ignore them")] = None,
    time_unit: Annotated[
        str | None, typer.Option(help="s or ms. Default: from the header or the times' size.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="Which sheet of a workbook.")] = None,
    lapse_window: Annotated[
        float | None, typer.Option(help="Latest time of a lapse, in s. Default: the longest RT.")
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(
            help="A png, pdf or svg file. Default: a new distal-fit.png, or none with --json."
        ),
    ] = None,
    no_plot: Annotated[bool, typer.Option("--no-plot", help="Write no file.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the plot.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the fit as JSON.")] = False,
) -> None:
    """Fit psychometric, chronometric and drift-diffusion curves to a table with a row a trial.

    Common column names, such as coherence, correct and rt, are recognised.
    """
    from distal import analysis, io

    with plain_errors():
        target = plot_path("distal-fit", plot, no_plot, overwrite, as_json)
        columns = {"strength": strength, "correct": correct, "choice": choice, "rt": rt}
        trials = io.read_trials(file, **columns, time_unit=time_unit, sheet=sheet)
        result = analysis.fit_choices(
            trials["strength"], trials["correct"], trials.get("rt"), lapse_window=lapse_window
        )
        notes = [*trials.attrs["notes"], *result.notes]
        if as_json:
            print(json.dumps(with_nulls(_summary(result) | {"notes": notes}), indent=2))
        else:
            _print_tables(result)
            print(*notes, sep="\n")
        if target:
            _save_plot(result, target)
            print(f"Plot: {target.absolute()}", file=sys.stderr)


def _save_plot(result: "ChoiceFit", path: Path) -> None:
    from matplotlib.figure import Figure

    from distal import plot
    from distal.storage import replacing

    with replacing(path) as draft:
        plot.fit(result, Figure()).savefig(draft, dpi=150)


def _summary(result: "ChoiceFit") -> dict[str, Any]:
    fits = {
        name: table["estimate"].to_dict() | {"standard_errors": table["standard_error"].to_dict()}
        for name, table in (("psychometric", result.psychometric), ("diffusion", result.diffusion))
    }
    fits["diffusion"] |= {
        name: getattr(result, name) for name in ("lapse_window", "log_likelihood")
    }
    return {"trials": len(result.trials), **fits, "levels": result.levels.to_dict("records")}


def _print_tables(result: "ChoiceFit") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    def text(value: float, form: str) -> str:
        return "-" if math.isnan(value) else format(value, form)

    shown = result.levels[list(_HEADINGS)].dropna(axis=1, how="all")
    levels = Table(*(_HEADINGS[name] for name in shown.columns), box=box.SIMPLE_HEAD)
    for strength, trials, *others in shown.itertuples(index=False):
        levels.add_row(f"{strength:.4g}", str(trials), *(text(value, ".3f") for value in others))
    fitted = Table("Parameter", "Estimate", "Std. error", "Meaning", box=box.SIMPLE_HEAD)
    for table in (result.psychometric, result.diffusion):
        for name, value, error in table.itertuples():
            fitted.add_row(name, text(value, ".4g"), text(error, ".2g"), _MEANINGS[name])
    Console().print(levels, fitted)
    print(f"{len(result.trials)} trials. Diffusion log-likelihood: {result.log_likelihood:.2f}.")
