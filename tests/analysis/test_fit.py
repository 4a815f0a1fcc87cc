import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from typer.testing import CliRunner

import distal as dl
from distal.analysis import fit_choices, logistic_weights
from distal.cli import app
from distal.io import read_trials
from distal.units import ms

TRUTH = {"drift": 10.0, "bound": 0.7, "non_decision_time": 0.3, "lapse": 0.04}
LEVELS, WINDOW = [0, 0.03, 0.06, 0.12, 0.25, 0.5], 6.0


def simulated(count, seed=1, lapse=TRUTH["lapse"], step=1e-3):
    """Walks taken step by step. Bounds are drawn in by the mean overshoot of a Gaussian step."""
    random = np.random.default_rng(seed)
    strength = random.choice(LEVELS, count)
    y, rt, going = np.zeros(count), np.full(count, TRUTH["non_decision_time"]), np.arange(count)
    while len(going):
        y[going] += random.normal(TRUTH["drift"] * strength[going] * step, step**0.5)
        rt[going] += step
        going = going[abs(y[going]) < TRUTH["bound"] - 0.5826 * step**0.5]
    lapsed = random.random(count) < lapse
    correct = np.where(lapsed, random.random(count) < 0.5, y > 0)
    rt = np.where(lapsed, random.uniform(0.001, WINDOW, count), rt).round(3)
    return pd.DataFrame({"strength": strength, "correct": correct, "rt": rt})


@pytest.fixture(scope="module")
def trials():
    return simulated(400)


@pytest.fixture
def fit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(table, *options):
        table.to_csv("trials.csv", index=False)
        return CliRunner().invoke(app, ["fit", "trials.csv", *options])

    return run


def test_known_parameters_are_recovered_with_honest_errors():
    runs, size = 40, 1500
    table, truth = simulated(runs * size), pd.Series(TRUTH | {"log_odds_slope": 14.0})
    fits = [fit_choices(**table[k::runs], lapse_window=WINDOW).diffusion for k in range(runs)]
    scores = np.array([(fit["estimate"] - truth) / fit["standard_error"] for fit in fits])
    assert abs(scores.mean(axis=0)).max() < 4 / np.sqrt(runs)
    assert scores.std(axis=0, ddof=1) == pytest.approx(1, abs=4 / np.sqrt(2 * runs))


def test_a_weibull_curve_is_recovered():
    random = np.random.default_rng(1)
    strength = random.uniform(0, 30, 20_000)
    result = fit_choices(strength, random.random(20_000) > np.exp(-((strength / 8) ** 1.7)) / 2)
    estimate, error = result.psychometric.to_numpy().T
    assert (abs(estimate - [8, 1.7]) < 4 * error).all()
    assert (error < 0.05 * estimate).all()
    assert result.levels["trials"].tolist() == [2000] * 10


def test_choices_alone_give_the_slope_and_the_lapses():
    diffusion = fit_choices(**simulated(20_000).drop(columns="rt")).diffusion.dropna()
    assert diffusion.index.tolist() == ["lapse", "log_odds_slope"]
    assert (abs(diffusion["estimate"] - [0.04, 14]) < 4 * diffusion["standard_error"]).all()


def test_the_fit_is_the_same_in_any_units(trials):
    plain = fit_choices(**trials)
    scaled = fit_choices(100 * trials.strength, trials.correct, 1000 * trials.rt.to_numpy() * ms)
    expected = plain.diffusion.mul([0.01, 1, 1, 1, 0.01], axis=0).to_numpy()
    assert scaled.diffusion.to_numpy() == pytest.approx(expected, rel=1e-4)


def test_fitted_curves_and_densities_describe_the_trials():
    table = simulated(6000)
    result = fit_choices(**table)
    levels, densities = result.levels, result.densities(np.linspace(0, 8, 8001))
    assert (abs(levels["rt"] - levels["diffusion_rt"]) < 4 * levels["rt_error"]).all()
    shares = [table["correct"].mean(), 1 - table["correct"].mean()]
    assert densities[["correct", "error"]].sum().tolist() == pytest.approx(
        np.multiply(shares, 1000), abs=20
    )
    assert result.notes == []


def test_what_the_trials_cannot_settle_is_nan_with_a_reason(trials):
    result = fit_choices(trials.strength, np.ones(len(trials)), trials.rt)
    assert result.psychometric.isna().all(axis=None)
    assert "Weibull curve is not settled" in result.notes[0]


def test_logistic_weights():
    random = np.random.default_rng(1)
    evidence = random.normal(size=(40_000, 2)) * [1, 100]
    chose = random.random(40_000) < expit(evidence @ [1, -0.005])
    assert logistic_weights(evidence, chose) == pytest.approx([1, -0.005], rel=0.1)
    with pytest.raises(dl.ArgumentError, match="infinite"):
        logistic_weights([-1, 1], [0, 1])
    (weight,) = logistic_weights([-1, 1], [0, 1], prior=3)
    assert 2 * expit(-weight) == pytest.approx(weight / 9)


def test_monkeys(recordings):
    from distal.studies.decision import reaction_time

    result = fit_choices(**read_trials(recordings / "roitman_rts.csv"), lapse_window=2)
    threshold, shape = result.psychometric["estimate"]
    assert (len(result.trials), round(100 * threshold, 2), round(shape, 2)) == (6149, 7.39, 1.29)
    # What PyDDM 0.9 finds for the same model in benchmarks/fit.py.
    assert result.diffusion["estimate"][:3].tolist() == pytest.approx(
        [8.857, 0.865, 0.2093], rel=0.01
    )
    assert "misses the mean reaction time" in result.notes[0]
    assert result.levels["accuracy"].round(3).tolist() == reaction_time.MONKEY_ACCURACY.tolist()
    assert (1000 * result.levels["rt"]).round().tolist() == reaction_time.MONKEY_MS.tolist()


def _with_choices(table):
    side = np.where((table.index % 2 == 0) | (table.strength == 0), 1, -1)
    choice = np.where(table.correct == (side > 0), "A", "B")
    return pd.DataFrame({"contrast": side * table.strength, "response": choice, "rt": table.rt})


FORMS = {
    "semicolons.csv": lambda t, path: t.to_csv(path, sep=";", decimal=",", index=False),
    "title.csv": lambda t, path: path.write_text("Monkey N, day 3\n\n" + t.to_csv(index=False)),
    "names.tsv": lambda t, path: t.set_axis(["COH", "Acc", "Reaction Time"], axis=1).to_csv(
        path, sep="\t"
    ),
    "bare_ms.csv": lambda t, path: t.assign(rt=(1000 * t.rt).round()).to_csv(path),
    "ms.csv": lambda t, path: t.assign(**{"RT (ms)": 1000 * t.rt}).drop(columns="rt").to_csv(path),
    "words.csv": lambda t, path: t.assign(correct=np.where(t.correct, "Correct", "Error")).to_csv(
        path
    ),
    "choices.csv": lambda t, path: _with_choices(t).to_csv(path),
    "book.xlsx": lambda t, path: t.to_excel(path, startrow=2),
}


@pytest.mark.parametrize("name", FORMS)
def test_tables_as_people_save_them(name, trials, tmp_path):
    FORMS[name](trials, tmp_path / name)
    pd.testing.assert_frame_equal(read_trials(tmp_path / name), trials)


def test_the_command_prints_json_and_counts_what_it_left_out(fit, trials, tmp_path):
    table = trials.rename(columns={"strength": "dots", "rt": "t"})
    table.loc[:2, "t"] = np.nan
    report = json.loads(fit(table, "--json", "--strength", "dots", "--rt", "t").stdout)
    expected = fit_choices(**trials[3:])
    assert report["trials"] == 397
    assert "Left out 3 of 400" in " ".join(report["notes"])
    assert report["psychometric"]["shape"] == expected.psychometric["estimate"]["shape"]
    assert report["diffusion"]["standard_errors"]["bound"] == expected.diffusion.iloc[1, 1]
    assert json.loads(fit(trials, "--json", "--rt", "none").stdout)["diffusion"]["drift"] is None
    assert [path.name for path in tmp_path.iterdir()] == ["trials.csv"]


def test_the_command_writes_a_table_and_a_plot_and_overwrites_nothing(fit, trials, tmp_path):
    (tmp_path / "distal-fit.png").write_text("mine")
    output = fit(trials.rename(columns={"rt": "[red]t"}), "--rt", "[red]t").stdout
    assert f"{fit_choices(**trials).diffusion['estimate']['drift']:.4g}" in output
    assert "'[red]t'" in output
    assert (tmp_path / "distal-fit-2.png").read_bytes().startswith(b"\x89PNG")
    assert fit(trials, "--plot", "distal-fit.png").exit_code == 2
    assert (tmp_path / "distal-fit.png").read_text() == "mine"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.rename(columns={"strength": "dots"}), "Name it with --strength"),
        (lambda t: t.drop(columns="correct"), "--correct or --choice"),
        (lambda t: t.assign(correct=t.correct + 1), "expected 1 or 0"),
        (lambda t: t.assign(rt=t.rt.mask(t.index == 5, -999)), "line 7, column 'rt'"),
        (lambda t: t.assign(rt=50 * t.rt), "--time-unit"),
        (lambda t: t.rename(columns={"rt": "rt_ms"}), "--time-unit"),
        (lambda t: t.rename(columns={"correct": "choice"}), "strengths have one sign"),
        (lambda t: _with_choices(t).assign(response=t.correct), "does not follow the sign"),
        (lambda t: _with_choices(t).assign(response=t.index % 3), "must hold two choices"),
        (lambda t: t[:5], "20 trials or more"),
    ],
)
def test_bad_tables_get_a_message(change, message, fit, trials):
    result = fit(change(trials))
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: {"rt": 1000 * t.rt}, "plain numbers are seconds"),
        (lambda t: {"rt": t.rt[:-1]}, "each of 400 trials"),
        (lambda t: {"correct": t.correct - 0.5}, "true or false"),
        (lambda t: {"lapse_window": 0.5}, "must reach the longest"),
    ],
)
def test_bad_arrays_get_a_message(change, message, trials):
    with pytest.raises(dl.ArgumentError, match=message):
        fit_choices(**dict(trials) | change(trials))
