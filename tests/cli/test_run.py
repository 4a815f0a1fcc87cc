"""`distal list` and `distal run`, and the shipped experiments as sweeps."""

import re

import numpy as np
import pytest
import xarray as xr
from typer.testing import CliRunner

import distal as dl
from distal.cli import app
from distal.studies.runnable import protocols
from distal.units import nA


@pytest.fixture
def distal(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(app, line.split())


def test_a_sweep_with_units_equals_the_python_form_and_can_be_repeated(distal, tmp_path):
    line = "run choice-curve --vary dw=-0.1,0,0.1 --vary sigma=10pA,0.03nA"
    line += " --set mean_w=0.4 --replicas 40"
    result = distal(line)
    assert result.exit_code == 0 and "100%" in result.stderr and "sigma (nA)" in result.stdout
    data = xr.load_dataset(tmp_path / "distal-run" / "results.nc")
    grid = {"dw": [-0.1, 0, 0.1], "sigma": [0.01, 0.03] * nA}
    expected = dl.sweep(dl.studies.protocol("choice-curve", mean_w=0.4), grid, replicas=40)
    xr.testing.assert_equal(data, expected)
    assert (np.diff(data["chose_a"].mean("replica"), axis=0) > 0.2).all()
    assert (tmp_path / "distal-run" / "plot.png").read_bytes().startswith(b"\x89PNG")
    parts = set(tmp_path.glob("distal-run/store/*"))
    assert distal(line + " --out distal-run").stdout == result.stdout
    assert set(tmp_path.glob("distal-run/store/*")) == parts
    for change in ("--seed 2", "--replicas 3"):
        refused = distal(f"{line} --out distal-run {change}")
        assert refused.exit_code == 2 and "new folder" in refused.stderr


def test_failed_members_give_status_1_and_the_rest_is_kept(distal):
    result = distal("run choice-curve --vary dw=0,3")
    assert result.exit_code == 1 and "4 member(s) failed" in result.stderr
    failed = xr.load_dataset("distal-run/results.nc")["failed"]
    assert failed.all("replica").values.tolist() == [False, True]


@pytest.mark.parametrize(
    ("line", "phrase"),
    [
        ("run choice-curv", "Did you mean 'choice-curve'"),
        ("run choice-curve --set sigm=1nA", "Did you mean 'sigma'"),
        ("run choice-curve --set sigma=0.02", "must be a quantity in nA"),
        ("run choice-curve --set sigma=2ms", "has the unit ms"),
        ("run choice-curve --set sigma=2nanoo", "is not a value"),
        ("run choice-curve --set dw=0,5", "decimal point"),
        ("run choice-curve --set dw", "NAME=VALUE"),
        ("run choice-curve --set dw=0 --vary dw=1,2", "once"),
        ("run choice-curve --vary dw=0,0", "repeats"),
        ("run learning-curve --set trials=2.5", "a count"),
        ("run reaction-time --set coherence=6.4", "For 6.4 percent, give 0.064"),
        ("run reaction-time --vary coherence=0,-51.2,1", "For -51.2 percent, give -0.512"),
    ],
)
def test_bad_input_gives_status_2_and_writes_nothing(distal, tmp_path, line, phrase):
    result = distal(line)
    assert result.exit_code == 2 and phrase in result.stderr
    assert list(tmp_path.iterdir()) == []


SHORT = {"trials": 4, "seconds": 3, "intervals": 50}


@pytest.mark.parametrize("name", protocols())
def test_each_experiment_takes_its_listed_defaults_and_keeps_replicas_apart(distal, name):
    listing = next(part for part in distal("list").stdout.split("\n\n") if part.startswith(name))
    defaults = dict(re.findall(r"^    (\w+)=(\S+)", listing, re.MULTILINE))
    short = {key: value for key, value in SHORT.items() if key in defaults}
    options = " ".join(f"--set {key}={value}" for key, value in (defaults | short).items())
    result = distal(f"run {name} {options} --replicas 3")
    assert result.exit_code == 0, result.stderr
    data = xr.load_dataset("distal-run/results.nc").drop_vars("error")
    alone = dl.sweep(dl.studies.protocol(name, **short), {}, replicas=[2]).drop_vars("error")
    assert data.notnull().all().to_array().all()
    xr.testing.assert_equal(data.sel(replica=[2]), alone)
