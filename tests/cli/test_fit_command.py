"""`distal fit`."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from distal.analysis import fit_choices
from distal.cli import app
from trial_tables import simulated

SIDED = simulated(400, start=0.4)
TRIALS = SIDED[["strength", "correct", "rt"]]
KEYS = {"trials", "psychometric", "diffusion", "levels", "notes"}


@pytest.fixture
def fit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(table, *options):
        table.to_csv("trials.csv", index=False)
        return CliRunner().invoke(app, ["fit", "trials.csv", *options])

    return run


def subjects(*delays):
    tables = [simulated(200, n, non_decision_time=delay) for n, delay in enumerate(delays)]
    return pd.concat(own[list(TRIALS)].assign(subject=n) for n, own in enumerate(tables))


def test_json_of_one_group_counts_what_was_left_out(fit, tmp_path):
    table = TRIALS.rename(columns={"strength": "dots", "rt": "t"})
    table.loc[:2, "t"] = -1
    report = json.loads(fit(table, "--json", "--strength", "dots", "--rt", "t").stdout)
    expected = fit_choices(**TRIALS[3:])
    assert report.pop("groups") == [{"group": {}, **report}]
    assert (set(report), report["trials"]) == (KEYS, 397)
    assert "Left out 3 of 400" in " ".join(report["notes"])
    assert report["psychometric"]["shape"] == expected.psychometric["estimate"]["shape"]
    assert report["diffusion"]["standard_errors"]["bound"] == expected.diffusion.iloc[1, 1]
    assert json.loads(fit(TRIALS, "--json", "--rt", "none").stdout)["diffusion"]["drift"] is None
    assert [path.name for path in tmp_path.iterdir()] == ["trials.csv"]


@pytest.mark.parametrize("sign", [1, -1])
def test_the_start_is_towards_the_positive_strengths(fit, sign):
    choice = np.where(SIDED.choice > 0, "a", "b")
    table = pd.DataFrame({"coh": sign * SIDED.strength * SIDED.side, "choice": choice})
    diffusion = json.loads(fit(table.assign(rt=SIDED.rt), "--json").stdout)["diffusion"]
    assert abs(diffusion["start"] - sign * 0.4) < 4 * diffusion["standard_errors"]["start"] < 0.15


def test_each_subject_gets_a_fit_and_a_small_one_a_reason(fit):
    table = subjects(0.25, 0.6, 0.3)[:405]
    groups = json.loads(fit(table, "--json").stdout)["groups"]
    assert [own["group"] for own in groups] == [{"subject": n} for n in range(3)]
    assert all(set(own) == {"group", *KEYS} for own in groups)
    delays = [own["diffusion"]["non_decision_time"] for own in groups]
    assert delays == [pytest.approx(0.25, abs=0.04), pytest.approx(0.6, abs=0.04), None]
    assert "20 trials or more" in groups[2]["notes"][0]
    assert json.loads(fit(table, "--json", "--by", "none").stdout)["trials"] == 405
    one = json.loads(fit(table, "--json", "--where", "subject=1").stdout)
    assert (one["trials"], one["groups"][0]["group"]) == (200, {"subject": 1})
    assert "200 trials" in fit(table, "--no-plot", "--where", "subject=1").stdout


def test_limits_on_time(fit):
    report = json.loads(fit(TRIALS, "--json", "--min-rt", "0.45", "--max-rt", "1.5").stdout)
    assert report["trials"] == TRIALS.rt.between(0.45, 1.5).sum()


def test_a_table_and_a_plot_are_written_and_nothing_is_overwritten(fit, tmp_path):
    (tmp_path / "distal-fit.png").write_text("mine")
    output = fit(TRIALS.rename(columns={"rt": "[red]t"}), "--rt", "[red]t").stdout
    assert f"{fit_choices(**TRIALS).diffusion['estimate']['drift']:.4g}" in output
    assert "'[red]t'" in output
    assert (tmp_path / "distal-fit-2.png").read_bytes().startswith(b"\x89PNG")
    assert fit(TRIALS, "--plot", "distal-fit.png").exit_code == 2
    assert (tmp_path / "distal-fit.png").read_text() == "mine"


def test_names_from_the_file_stay_text_in_the_summary_and_its_plot(fit, tmp_path):
    table = subjects(*[0.3] * 5)
    table["subject"] = table["subject"].map(dict(enumerate([r"$\bad$", "\x1b[31m", *"abc"])))
    table["difficulty"] = np.where(table.pop("strength") > 0.1, "$^$", "_hard")
    result = fit(table, "--plot", "fit.svg")
    assert result.exit_code == 0
    assert "\x1b" not in result.stdout
    assert all(text in result.stdout for text in ("Across groups", r"$\bad$", "drift[$^$]"))
    assert "drift[_hard]" in (tmp_path / "fit.svg").read_text()


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TRIALS[:5], [], "20 trials or more"),
        (TRIALS.assign(subject=TRIALS.index // 10), [], "--by none"),
        (TRIALS.drop(columns="correct"), [], "--correct or --choice"),
        (TRIALS, ["--min-rt", "200"], "in seconds"),
        (TRIALS, ["--min-rt", "2", "--max-rt", "1"], "the least first"),
    ],
)
def test_bad_input_gives_status_2_and_no_plot(fit, tmp_path, table, options, message):
    result = fit(table, *options)
    assert result.exit_code == 2
    assert message in " ".join(result.stderr.split())
    assert [path.name for path in tmp_path.iterdir()] == ["trials.csv"]
