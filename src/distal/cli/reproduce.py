"""`distal reproduce`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from distal import studies
from distal.cli.terminal import DeviceOption, plain_errors, progress_bars
from distal.studies.experiment import ORIGINS, Claim, tally

_COLOURS = {"reproduced": "green", "holds": "cyan", "differs": "yellow", "failed": "bold red"}
_JSON_KEYS = ("id", "claim", "paper", "measured", "criterion", "verdict", "origin")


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
    claims = [(finding.study.name, claim) for finding in findings for claim in finding.claims]
    if as_json:
        rows = [{"study": study} | {k: getattr(c, k) for k in _JSON_KEYS} for study, c in claims]
        print(json.dumps({"claims": rows}, indent=2))
    else:
        for study in chosen:
            _print_table(study.name, [claim for name, claim in claims if name == study.name])
        for origin, outcomes in tally([claim for _, claim in claims]).items():
            counts = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
            print(f"{ORIGINS[origin]}: {counts}")
    print(f"Report: {(folder / job.REPORT).absolute()}", file=sys.stderr)
    if any(claim.verdict == "failed" for _, claim in claims):
        raise typer.Exit(1)


def _print_table(study: str, claims: list[Claim]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(title=study, title_justify="left", box=box.HORIZONTALS, show_lines=True)
    table.add_column("Id and verdict", no_wrap=True)
    table.add_column("Claim", overflow="fold")
    # Seven columns would leave a few letters each in a narrow terminal.
    for claim in claims:
        verdict = Text.assemble(
            f"{claim.id}\n", (claim.outcome, _COLOURS[claim.outcome]), f"\norigin: {claim.origin}"
        )
        details = (
            f"\n{k.capitalize()}: {getattr(claim, k)}" for k in ("paper", "measured", "criterion")
        )
        table.add_row(verdict, Text.assemble((claim.claim, "bold"), *details))
    Console().print(table)
