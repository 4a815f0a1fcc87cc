"""The main job, on its quickest real experiment. CI runs a whole study from the wheel."""

import json
import re
import subprocess
import sys
from dataclasses import replace

import pytest
import xarray as xr
from typer.testing import CliRunner

from distal.cli import app
from distal.studies.decision import STUDY, choice_curve


@pytest.fixture
def reproduce(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, **changes):
        study = replace(STUDY, experiments=(replace(choice_curve.EXPERIMENT, **changes),))
        monkeypatch.setattr("distal.studies.decision.STUDY", study)
        return CliRunner().invoke(app, ["reproduce", *arguments])

    return invoke


def test_it_writes_claims_data_figures_and_one_page(reproduce, tmp_path):
    result = reproduce("decision", "--json", "--seed", "5", title="<b>Choice</b>")
    assert result.exit_code == 0 and "100%" in result.stderr
    (claim,) = json.loads(result.stdout)["claims"]
    assert " ".join(claim) == "study id claim paper measured criterion verdict origin"
    assert (claim["verdict"], claim["origin"]) == ("reproduced", "paper")
    folder = tmp_path / "distal-report"
    with xr.open_dataset(folder / "decision" / "choice-curve.nc") as data:
        assert data.attrs["seed"] == 5
        assert choice_curve.claims(data)[0].measured == claim["measured"]
    assert (folder / "decision" / "choice-curve.png").read_bytes().startswith(b"\x89PNG")
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert claim["measured"] in page and "&lt;b&gt;Choice" in page
    assert {link[:5] for link in re.findall(r'(?:src|href)="([^#"]+)', page)} == {"data:"}


def test_a_failed_claim_gives_status_1(reproduce):
    def coin_flips(seed, progress):
        data = choice_curve.run(seed, progress)
        return data.assign(chose_a=data.chose_a.roll(dw=6))

    result = reproduce("decision", run=coin_flips)
    assert result.exit_code == 1 and "failed" in result.stdout


def test_added_claims_are_not_counted_as_reproduced(reproduce, tmp_path):
    def mixed(data):
        (claim,) = choice_curve.claims(data)
        added = replace(claim, origin="added")
        return [claim, added, added, replace(added, verdict="differs")]

    assert reproduce("decision", claims=mixed).stdout.splitlines()[-2:] == [
        "Results that the papers report: 1 reproduced, 0 differs, 0 failed",
        "Our additions, and what the papers never tested: 2 holds, 1 differs, 0 failed",
    ]
    page = (tmp_path / "distal-report" / "report.html").read_text(encoding="utf-8")
    assert re.findall(r'class="verdict \w+">([^<]+)', page) == [
        *("1 reproduced", "0 differs", "0 failed", "2 holds", "1 differs", "0 failed"),
        *("reproduced", "holds", "holds", "differs"),
    ]
    claims = json.loads(reproduce("decision", "--json", claims=mixed).stdout)["claims"]
    assert [claim["origin"] for claim in claims] == ["paper", "added", "added", "added"]
    assert claims[1]["verdict"] == "reproduced"


def test_earlier_output_is_kept_unless_asked(reproduce, tmp_path):
    page = tmp_path / "distal-report" / "report.html"
    page.parent.mkdir()
    page.write_text("mine")
    refused = reproduce("decision", "--out", "distal-report")
    assert refused.exit_code == 2 and "--overwrite" in refused.stderr
    assert reproduce("decision").exit_code == 0
    assert page.read_text() == "mine" and (tmp_path / "distal-report-2" / "report.html").exists()
    assert reproduce("decision", "--out", "distal-report", "--overwrite").exit_code == 0
    assert page.read_text(encoding="utf-8") != "mine"


def test_bad_input_gives_status_2_and_a_message(reproduce, tmp_path):
    (tmp_path / "file").touch()
    for arguments, phrase in (
        (["decison"], "Did you mean 'decision'"),
        (["decision", "--out", "file"], "Cannot write to file"),
        (["--seed", "-1"], "--seed"),
    ):
        result = reproduce(*arguments)
        assert result.exit_code == 2 and phrase in result.stderr


def test_the_command_starts_without_the_heavy_libraries():
    code = "import sys, distal.cli; print({'numba', 'numpy', 'sympy', 'pint'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
