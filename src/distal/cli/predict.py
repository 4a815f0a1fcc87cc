"""`distal predict`."""

import json
import math
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from distal.cli.terminal import plain_errors, plot_path, progress_bars, with_nulls

if TYPE_CHECKING:
    import pandas as pd

    from distal.analysis import Train

_RETURN_MAPS = 6
_LONG = 200_000
_STATISTICS = {
    "trials": ("Trials", "d"),
    "intervals": ("Intervals", "d"),
    "rate": ("Rate (Hz)", ".4g"),
    "cv": ("CV", ".3f"),
    "lv": ("LV", ".3f"),
    "fano": ("Fano", ".3f"),
    "serial": ("Serial r", ".3f"),
}
_FORECASTS = {
    "npe": ("Error", ".3f"),
    "chance": ("Chance", ".3f"),
    "shuffled": ("Shuffled", ".3f"),
    "iaaft": ("IAAFT", ".3f"),
    "p": ("p", ".3g"),
    "verdict": ("Verdict", "s"),
}


def predict(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", help="Text, CSV, xlsx, .npy, .mat, NWB or distal's results."
        ),
    ],
    series: Annotated[
        bool, typer.Option("--series", help="The values are intervals or samples, not spike times.")
    ] = False,
    train: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this train. Can be repeated.")
    ] = None,
    dimension: Annotated[int, typer.Option(help="Intervals that describe a moment.")] = 3,
    horizon: Annotated[int, typer.Option(help="How many intervals ahead to forecast.")] = 1,
    neighbours: Annotated[
        int | None, typer.Option(help="Similar moments to average. Default: 1% of them.")
    ] = None,
    theiler: Annotated[
        int | None,
        typer.Option(
            help="Moments this close are no neighbours. Default: dimension + horizon - 1."
        ),
    ] = None,
    surrogates: Annotated[int, typer.Option(help="How many shuffled, and how many IAAFT.")] = 19,
    seed: Annotated[int, typer.Option(min=0, max=2**63 - 1, help="Decides the surrogates.")] = 1,
    unit: Annotated[
        str | None, typer.Option(help="s, ms, us or ns, if the file does not say. For the rate.")
    ] = None,
    window: Annotated[
        float | None,
        typer.Option(help="Seconds to count in, for the Fano factor. Default: trials."),
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="Which sheet of a workbook.")] = None,
    ignore_trials: Annotated[
        bool, typer.Option("--ignore-trials", help="Read an NWB session whole.")
    ] = False,
    plot: Annotated[
        Path | None,
        typer.Option(
            help="A png, pdf or svg file. Default: a new distal-predict.png, or none with --json."
        ),
    ] = None,
    no_plot: Annotated[bool, typer.Option("--no-plot", help="Write no file.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the plot.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the table as JSON.")] = False,
) -> None:
    """Is this recorded spike train predictable?

    Each interval is forecast from similar moments, and the error is compared with chance and with
    surrogates, which hold the same intervals in another order.
    """
    from distal.analysis import predictability
    from distal.io import read_trains

    with plain_errors(), warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: _note(str(message))
        target = plot_path("distal-predict", plot, no_plot, overwrite, as_json)
        trains = read_trains(
            file, series=series, train=train, unit=unit, sheet=sheet, ignore_trials=ignore_trials
        )
        if neighbours is None and any(sum(map(len, own.trials)) > _LONG for own in trains):
            _note("With 1% of so many moments as neighbours, this is slow. Try --neighbours 20.")
        with progress_bars() as start_bar:
            table = predictability(
                trains,
                dimension=dimension,
                horizon=horizon,
                neighbours=neighbours,
                theiler=theiler,
                surrogates=surrogates,
                seed=seed,
                window=window,
                progress=start_bar("Surrogates"),
            )
        if as_json:
            print(json.dumps({"trains": with_nulls(table.to_dict("records"))}, indent=2))
        else:
            _print_tables(table, trains)
        if target:
            _draw(table, trains, target)
            print(f"Plot: {target.absolute()}", file=sys.stderr)


def _note(text: str) -> None:
    print(f"Note: {_printable(text)}", file=sys.stderr)


def _printable(text: str) -> str:
    """Names come from the file, and must not act on the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _print_tables(table: "pd.DataFrame", trains: "list[Train]") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    from distal.analysis.verdicts import LEVEL, MEANINGS

    console = Console(highlight=False)
    for columns in (_STATISTICS, _FORECASTS):
        shown = {key: column for key, column in columns.items() if table[key].notna().any()}
        headings = [
            Column(heading, justify="left" if form == "s" else "right", no_wrap=True)
            for heading, form in shown.values()
        ]
        grid = Table(
            Column("Train", overflow="fold"), *headings, box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0)
        )
        for row in with_nulls(table.to_dict("records")):
            cells = ("-" if row[k] is None else format(row[k], shown[k][1]) for k in shown)
            grid.add_row(Text(_printable(row["name"])), *cells)
        console.print(grid)
    for verdict in table["verdict"].unique():
        console.print(Text.assemble((f"{verdict}: ", "bold"), MEANINGS[verdict]))
    if (tested := int(table["p"].notna().sum())) > 1 and (table["p"] <= LEVEL).any():
        _note(f"One train in 20 reaches p = 0.05 by chance, and {tested} were tested.")
    if not all(train.seconds or train.series for train in trains):
        _note("The file does not give its unit of time. For rates, add --unit s, ms or us.")


def _draw(table: "pd.DataFrame", trains: "list[Train]", path: Path) -> None:
    """All the errors, above the return maps of the most predictable trains."""
    from matplotlib.figure import Figure

    from distal import plot
    from distal.storage import replacing

    best = sorted(table["npe"].dropna().nsmallest(_RETURN_MAPS).index)
    heights = [min(18, 1.3 + 0.35 * len(table)), 3.2 * math.ceil(len(best) / 3) + 0.01]
    figure = Figure(figsize=(10, sum(heights)), layout="constrained")
    halves = figure.add_gridspec(2, 1, height_ratios=heights)
    top, bottom = figure.add_subfigure(halves[0]), figure.add_subfigure(halves[1])
    plot.predictability(table, top.add_subplot())
    for place, row in enumerate(best, start=1):
        ax = bottom.add_subplot(math.ceil(len(best) / 3), min(3, len(best)), place, box_aspect=1)
        plot.return_map(trains[row], ax)
    with replacing(path) as draft:
        figure.savefig(draft, dpi=150)
