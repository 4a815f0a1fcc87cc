"""Runs studies, and writes their data, figures and report into one folder."""

import base64
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import jinja2

from distal.errors import ArgumentError
from distal.storage import contents, replacing, unused_name, write_results
from distal.studies.experiment import ORIGINS, Claim, Experiment, Progress, Study, tally

REPORT = "report.html"
_DEFAULT_FOLDER = Path("distal-report")


@dataclass(frozen=True)
class Finding:
    study: Study
    experiment: Experiment
    claims: list[Claim]
    png: bytes


def prepare_folder(folder: Path | None, studies: Sequence[Study], overwrite: bool) -> Path:
    """Settle where to write before any work is done. By default, that is a new folder."""
    if folder is None:
        folder = _DEFAULT_FOLDER if overwrite else unused_name(_DEFAULT_FOLDER)
    paths = [folder / REPORT, *(p for study in studies for p in contents(folder / study.name))]
    if not overwrite and (existing := next((path for path in paths if path.exists()), None)):
        raise ArgumentError(f"{existing} already exists. Choose another --out, or add --overwrite.")
    try:
        for study in studies:
            (folder / study.name).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ArgumentError(
            f"Cannot write to {folder}: {error.strerror}. Choose another --out."
        ) from None
    return folder


def reproduce(
    studies: Sequence[Study], seed: int, folder: Path, progress_for: Callable[[str], Progress]
) -> list[Finding]:
    """Each experiment's files, and the report so far, are written as soon as it finishes."""
    findings, planned = [], sum(len(study.experiments) for study in studies)
    for study in studies:
        for experiment in study.experiments:
            progress, stem = progress_for(f"{study.name}: {experiment.name}"), experiment.name
            data = experiment.run(seed, progress)
            data.attrs |= {"seed": seed, "title": experiment.title, "protocol": experiment.method}
            write_results(data, folder / study.name / f"{stem}.nc", overwrite=True)
            with replacing(folder / study.name / f"{stem}.png") as draft:
                experiment.draw(data).savefig(draft, dpi=150)
                findings.append(
                    Finding(study, experiment, experiment.claims(data), draft.read_bytes())
                )
            with replacing(folder / REPORT) as draft:
                draft.write_text(render(findings, seed, planned), encoding="utf-8")
            progress(1.0)
    return findings


def render(findings: Sequence[Finding], seed: int, planned: int) -> str:
    """One page that needs no other file and no network."""
    loader = jinja2.PackageLoader("distal.studies", ".")
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    pages.filters["base64"] = lambda data: base64.b64encode(data).decode()
    return pages.get_template("report.html.jinja").render(
        sections=[(s, list(own)) for s, own in itertools.groupby(findings, lambda f: f.study)],
        counts=tally([claim for finding in findings for claim in finding.claims]),
        origins=ORIGINS,
        missing=planned - len(findings),
        seed=seed,
        version=version("distal"),
    )
