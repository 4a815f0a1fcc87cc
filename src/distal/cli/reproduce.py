"""`distal reproduce`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from distal import studies
from distal.cli.terminal import DeviceOption, plain_errors, progress_bars

_COLOURS = {"reproduced": "green", "differs": "yellow", "failed": "bold red"}


def reproduce(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[STUDY]...", help=f"{', '.join(studies.NAMES)}. Default: all."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**63 - 1, help="Decides every result.")] = 1,
    out: Annotated[
        Path | None, typer.Option(help="Where to write. Default: a new folder, distal-report.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace earlier output.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the claims as JSON.")] = False,
    device: DeviceOption = "cpu",
) -> None:
    """Run the papers' experiments, check their claims, and write figures, data and report.html.

    The exit status is 1 if a claim failed.
    """
    from distal.simulation import on_device
    from distal.studies import reproduce as job

    with plain_errors(), on_device(device):
        chosen = [studies.load(name) for name in dict.fromkeys(names or studies.NAMES)]
        folder = job.prepare_folder(out, chosen, overwrite)
        with progress_bars() as start_bar:
            findings = job.reproduce(chosen, seed, folder, start_bar)
    claims = [{"study": f.study.name, **asdict(claim)} for f in findings for claim in f.claims]
    if as_json:
        print(json.dumps({"claims": claims}, indent=2))
    else:
        _print_table(claims)
    print(f"Report: {(folder / job.REPORT).absolute()}", file=sys.stderr)
    if any(claim["verdict"] == "failed" for claim in claims):
        raise typer.Exit(1)


def _print_table(claims: list[dict[str, str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    for study in dict.fromkeys(claim["study"] for claim in claims):
        table = Table(title=study, title_justify="left", box=box.HORIZONTALS, show_lines=True)
        table.add_column("Id and verdict", no_wrap=True)
        table.add_column("Claim", overflow="fold")
        # Six columns would leave a few letters each in a narrow terminal.
        for claim in (claim for claim in claims if claim["study"] == study):
            verdict = Text.assemble(
                claim["id"], "\n", (claim["verdict"], _COLOURS[claim["verdict"]])
            )
            details = (
                f"\n{k.capitalize()}: {claim[k]}" for k in ("paper", "measured", "criterion")
            )
            table.add_row(verdict, Text.assemble((claim["claim"], "bold"), *details))
        Console().print(table)
