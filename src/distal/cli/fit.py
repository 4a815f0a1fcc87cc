"""`distal fit`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from distal.cli.terminal import plain_errors, plot_path, progress_bars, with_nulls

if TYPE_CHECKING:
    from distal.analysis import GroupFits

_GROUPS_WORTH_A_BAR = 20


def _column(holding: str) -> Any:
    return typer.Option(metavar="COLUMN", help=holding, rich_help_panel="Columns, or 'none'")


def _rows(metavar: str, meaning: str) -> Any:
    return typer.Option(metavar=metavar, help=meaning, rich_help_panel="Trials")


def fit(
    file: Annotated[Path, typer.Argument(help="CSV or other delimited text, or xlsx.")],
    strength: Annotated[str | None, _column("Stimulus strengths, signed or not.")] = None,
    side: Annotated[str | None, _column("Which of two sides was correct.")] = None,
    condition: Annotated[str | None, _column("Names that each get their own drift.")] = None,
    correct: Annotated[str | None, _column("Correctness: 1 or 0, true or false.")] = None,
    choice: Annotated[str | None, _column("The choices.")] = None,
    rt: Annotated[str | None, _column("Reaction times.")] = None,
    onset: Annotated[str | None, _column("What to take from --rt, if that is a clock.")] = None,
    deadline: Annotated[str | None, _column("Deadlines, if they differ by trial.")] = None,
    by: Annotated[
        list[str] | None,
        _rows("COLUMNS", "A fit for each value, as in subject,session. 'none' pools the subjects."),
    ] = None,
    where: Annotated[
        list[str] | None, _rows("FILTER", "Keep these rows, as in 'session>2' or 'task=a,b'.")
    ] = None,
    min_rt: Annotated[float | None, _rows("SECONDS", "Leave out faster trials.")] = None,
    max_rt: Annotated[float | None, _rows("SECONDS", "Leave out slower trials.")] = None,
    missing: Annotated[list[str] | None, _rows("CODE", "Marks a missed response.")] = None,
    practice: Annotated[
        bool, typer.Option("--practice", help="Keep practice trials.", rich_help_panel="Trials")
    ] = False,
    neutral: Annotated[
        float | None, typer.Option(help="The strength that favours neither side. Default: 0.")
    ] = None,
    time_unit: Annotated[
        str | None, typer.Option(help="s or ms. Default: from the header or the times' size.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="Which sheet of a workbook.")] = None,
    lapse_window: Annotated[
        float | None,
        typer.Option(help="Latest time of a lapse, in s. Default: the longest ordinary RT."),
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

    Files of HDDM, HSSM, the IBL, the Confidence Database, PsychoPy and jsPsych are read as they
    are, as are common column names such as coherence, correct and rt. Each subject gets a fit.
    """
    from distal import analysis, io
    from distal.cli import fit_report

    with plain_errors():
        target = plot_path("distal-fit", plot, no_plot, overwrite, as_json)
        trials = io.read_trials(
            file,
            strength=strength,
            side=side,
            condition=condition,
            correct=correct,
            choice=choice,
            rt=rt,
            onset=onset,
            deadline=deadline,
            by=by or None,
            where=where or (),
            missing=missing or (),
            neutral=neutral,
            practice=practice,
            time_unit=time_unit,
            sheet=sheet,
        )
        options: dict[str, Any] = {"min_rt": min_rt, "max_rt": max_rt, "lapse_window": lapse_window}
        with progress_bars() as start_bar:
            if len(trials.attrs["groups"]) > _GROUPS_WORTH_A_BAR:
                options["progress"] = start_bar("fit")
            fits = analysis.fit_groups(trials, **options)
        if as_json:
            print(json.dumps(with_nulls(fit_report.as_json(fits, trials)), indent=2))
        else:
            print(fit_report.as_text(fits, trials))
        if target:
            _save_plot(fits, target)
            print(f"Plot: {target.absolute()}", file=sys.stderr)


def _save_plot(fits: "GroupFits", path: Path) -> None:
    from matplotlib.figure import Figure

    from distal import plot
    from distal.storage import replacing

    with replacing(path) as draft:
        plot.fit(fits, Figure()).savefig(draft, dpi=150)
