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
    from rich.console import Console

    from distal.analysis import Train

_RETURN_MAPS = 6
_LONG = 200_000
_MOST_ROWS, _FIRST_ROWS, _FIRST_REASONS = 30, 10, 5
_STATISTICS = {
    "label": ("Label", "s"),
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
    "p": ("p", ".2g"),
    "q": ("q", ".2g"),
    "verdict": ("Verdict", "s"),
}
_MEDIANS = {
    "intervals": ("Intervals", ".0f"),
    **{key: (_STATISTICS | _FORECASTS)[key] for key in ("rate", "cv", "npe", "iaaft")},
}
_Columns = dict[str, tuple[str, str]]
"""For a column of the table, its heading and the format of its values."""


def predict(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="Text, CSV, xlsx, .npy, .mat, NWB, a Kilosort or Phy folder, NEST's files or "
            "their folder, or distal's results.",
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
    surrogates: Annotated[
        int | None,
        typer.Option(help="How many shuffled, and how many IAAFT. Default: as the verdict needs."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**63 - 1, help="Decides the surrogates.")] = 1,
    unit: Annotated[
        str | None, typer.Option(help="s, ms, us or ns, if the file does not say. For the rate.")
    ] = None,
    sample_rate: Annotated[
        float | None,
        typer.Option(help="Samples, steps or bins in a second, if the times count those."),
    ] = None,
    layout: Annotated[
        str | None, typer.Option(help="rows or columns: where the trains of a matrix lie.")
    ] = None,
    each: Annotated[
        str | None, typer.Option(help="neuron or trial: what each row, column or cell holds.")
    ] = None,
    label: Annotated[
        str | None, typer.Option(help="Only the clusters with this label in Phy, such as good.")
    ] = None,
    drop_repeats: Annotated[
        bool, typer.Option("--drop-repeats", help="Count once a spike time that is repeated.")
    ] = False,
    window: Annotated[
        float | None,
        typer.Option(help="Seconds to count in, for the Fano factor. Default: trials."),
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="Which sheet of a workbook.")] = None,
    ignore_trials: Annotated[
        bool, typer.Option("--ignore-trials", help="Read an NWB session whole.")
    ] = False,
    show_all: Annotated[
        bool, typer.Option("--all", help=f"Print every train, even beyond {_MOST_ROWS}.")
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
            file,
            series=series,
            train=train,
            unit=unit,
            sample_rate=sample_rate,
            layout=layout,
            each=each,
            label=label,
            drop_repeats=drop_repeats,
            sheet=sheet,
            ignore_trials=ignore_trials,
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
            _print_report(table, trains, show_all)
        if target:
            _draw(table, trains, target)
            print(f"Plot: {target.absolute()}", file=sys.stderr)


def _note(text: str) -> None:
    print(f"Note: {_printable(text)}", file=sys.stderr)


def _printable(text: str) -> str:
    """Names come from the file, and must not act on the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _print_report(table: "pd.DataFrame", trains: "list[Train]", show_all: bool) -> None:
    from rich.console import Console
    from rich.text import Text

    from distal.analysis.verdicts import FEW_TRAINS, MEANINGS

    console, tested = Console(highlight=False), int(table["p"].notna().sum())
    shown, invalid = table, table[table["reason"].notna()]
    if len(table) > _MOST_ROWS and not show_all:
        shown, invalid = _clearest(table, _FIRST_ROWS), invalid.head(_FIRST_REASONS)
        console.print(f"{len(shown)} of {len(table)} trains. For the rest, add --all or --json.")
    _print_rows(console, shown, _STATISTICS)
    _print_rows(console, shown, {k: c for k, c in _FORECASTS.items() if k != "q" or tested > 1})
    for name, reason in zip(invalid["name"], invalid["reason"], strict=True):
        console.print(Text(_printable(f"{name}: {reason}")))
    if more := table["reason"].notna().sum() - len(invalid):
        console.print(f"{more} more trains are invalid.")
    if len(table) > FEW_TRAINS:
        _print_summary(console, table)
    for verdict in filter(set(table["verdict"]).__contains__, MEANINGS):
        console.print(Text.assemble((f"{verdict}: ", "bold"), MEANINGS[verdict]))
    if tested > 1:
        console.print(
            f"The verdicts follow q, which is p corrected for the {tested} trains tested: on "
            "average, at most 1 finding in 20 is false."
        )
    if not all(train.seconds or train.series for train in trains):
        _note(
            "The file does not give its unit of time. For rates, add --unit s, ms or us, or "
            "--sample-rate if it counts samples or bins."
        )


def _clearest(table: "pd.DataFrame", count: int) -> "pd.DataFrame":
    """The trains with the strongest verdicts, and among those the lowest errors."""
    from distal.analysis.verdicts import MEANINGS

    strength = table["verdict"].map(list(MEANINGS).index)
    return table.assign(strength=strength).sort_values(["strength", "npe"]).head(count)


def _print_summary(console: "Console", table: "pd.DataFrame") -> None:
    from distal.analysis.verdicts import MEANINGS

    groups = table.groupby("verdict")
    summary = groups[list(_MEDIANS)].median().assign(trains=groups.size())
    summary = summary.loc[[verdict for verdict in MEANINGS if verdict in summary.index]]
    summary.loc[summary.index == "invalid", "intervals"] = math.nan
    console.print(f"\nAll {len(table)} trains, with the medians of each verdict:")
    columns = {"trains": ("Trains", "d")} | _MEDIANS
    _print_rows(console, summary.reset_index(names="name"), columns, first="Verdict")


def _print_rows(
    console: "Console", table: "pd.DataFrame", columns: _Columns, first: str = "Train"
) -> None:
    from rich import box
    from rich.table import Column, Table
    from rich.text import Text

    shown = {key: own for key, own in columns.items() if key in table and table[key].notna().any()}
    headings = [
        Column(heading, justify="left" if form == "s" else "right", no_wrap=True)
        for heading, form in shown.values()
    ]
    grid = Table(
        Column(first, overflow="fold"), *headings, box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0)
    )
    for row in with_nulls(table.to_dict("records")):
        cells = ["-" if row[k] is None else format(row[k], shown[k][1]) for k in shown]
        grid.add_row(*(Text(_printable(cell)) for cell in (row["name"], *cells)))
    console.print(grid)


def _draw(table: "pd.DataFrame", trains: "list[Train]", path: Path) -> None:
    """All the errors, above the return maps of the most predictable trains."""
    from matplotlib.figure import Figure

    from distal import plot
    from distal.plot.prediction import MOST_NAMES
    from distal.storage import replacing

    best = _clearest(table.dropna(subset="npe"), _RETURN_MAPS).index
    errors = 1.3 + 0.35 * len(table) if len(table) <= MOST_NAMES else 5
    heights = [errors, 3.2 * math.ceil(len(best) / 3) + 0.01]
    figure = Figure(figsize=(10, sum(heights)), layout="constrained")
    halves = figure.add_gridspec(2, 1, height_ratios=heights)
    top, bottom = figure.add_subfigure(halves[0]), figure.add_subfigure(halves[1])
    plot.predictability(table, top.add_subplot())
    for place, row in enumerate(best, start=1):
        ax = bottom.add_subplot(math.ceil(len(best) / 3), min(3, len(best)), place, box_aspect=1)
        plot.return_map(trains[row], ax)
    with replacing(path) as draft:
        figure.savefig(draft, dpi=150)
