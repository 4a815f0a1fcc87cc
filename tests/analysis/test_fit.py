import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit, ndtr

import distal as dl
import recovery
from distal.analysis import fit_choices, fit_groups, logistic_weights
from distal.analysis.choice_fit import responses, stimuli
from distal.analysis.choice_model import ChoiceModel
from distal.analysis.diffusion_likelihood import TimedLikelihood
from distal.io import read_trials
from distal.units import ms
from trial_tables import TRUTH, simulated

LAPSE, WINDOW = 0.04, 6.0


def unsided(count, seed=1, **changes):
    """With lapses, and without sides."""
    table = simulated(count, seed, **{"lapse": LAPSE, "window": WINDOW} | changes)
    return table[["strength", "correct", "rt"]]


def sided(count, seed=1, **changes):
    return simulated(count, seed, **changes).drop(columns="choice")


def scores(table, truth):
    """How far each estimate is from the truth, in standard errors."""
    found = table.loc[list(truth)]
    return ((found["estimate"] - pd.Series(truth)) / found["standard_error"]).to_numpy()


def assert_standard_normal(runs):
    assert abs(np.mean(runs, axis=0)).max() < 4 / np.sqrt(len(runs))
    assert np.std(runs, axis=0, ddof=1) == pytest.approx(1, abs=4 / np.sqrt(2 * len(runs)))


@pytest.fixture(scope="module")
def trials():
    return unsided(400)


def test_known_parameters_are_recovered_with_honest_errors():
    runs, truth = 30, TRUTH | {"lapse": LAPSE, "log_odds_slope": 16.0}
    table = unsided(runs * 1500)
    fits = [fit_choices(**table[k::runs], lapse_window=WINDOW) for k in range(runs)]
    assert_standard_normal([scores(fit.diffusion, truth) for fit in fits])


@pytest.mark.parametrize("layout", ["hddm", "ibl"])
def test_saved_tables_with_a_deadline_are_recovered_with_honest_errors(layout, tmp_path):
    """`recovery.py` does this for every layout, with enough tables to judge the coverage."""
    assert_standard_normal(recovery.scores(layout, 20, 600, 1, 1.2, tmp_path).to_numpy())


def test_a_deadline_is_found_and_does_not_bias_the_fit(monkeypatch):
    truth = TRUTH | {"drift": 6.0, "bound": 1.0}
    table = unsided(4000, lapse=0, **truth)
    table = table[table.rt < table.rt.quantile(0.85)]
    result = fit_choices(**table)
    assert abs(scores(result.diffusion, truth)).max() < 4
    assert (result.deadline, list(result.doubts)) == (table.rt.max(), ["deadline"])
    monkeypatch.setattr("distal.analysis.diffusion_fit._DEADLINE_GAIN", np.inf)
    assert abs(scores(fit_choices(**table).diffusion, truth)).max() > 10


def test_limits_and_deadlines_that_differ_by_trial_do_not_bias_the_fit():
    table = sided(4000, start=-0.3).assign(deadline=np.tile([0.7, 1.0, 1.5, np.nan], 1000))
    result = fit_choices(**table, min_rt=450 * ms, max_rt=2)
    assert result.left_out == ((table.rt > table.deadline) | ~table.rt.between(0.45, 2)).sum()
    assert abs(scores(result.diffusion, TRUTH | {"start": -0.3})).max() < 4


@pytest.mark.parametrize("deadline", [np.inf, 1.2])
def test_a_few_very_slow_trials_do_not_move_the_fit(deadline):
    table = unsided(1000, lapse=0).query("rt < @deadline")
    plain, slow = (fit_choices(**own) for own in (table, _with_stragglers(table)))
    assert abs(scores(slow.diffusion, plain.diffusion["estimate"][:3].to_dict())).max() < 0.01
    assert slow.levels["diffusion_rt"].to_numpy() == pytest.approx(plain.levels["diffusion_rt"])
    assert "4 very slow" in slow.doubts["slow"]


def _with_stragglers(table):
    return pd.concat([table, table[:4].assign(rt=[9.0, 20, 60, 300])])


def test_choices_without_times_count_for_the_curves_alone(trials):
    gaps = trials.assign(rt=trials.rt.mask(trials.index < 100))
    result = fit_choices(**gaps)
    pd.testing.assert_frame_equal(result.psychometric, fit_choices(**trials).psychometric)
    pd.testing.assert_frame_equal(result.diffusion, fit_choices(**trials[100:]).diffusion)


def test_the_gradient_is_that_of_the_likelihood():
    table = fit_choices(**sided(300), condition=np.arange(300) % 2).trials.query("0.4 < rt < 2")
    frame = ChoiceModel(np.zeros(2), 1, 0, 0, 0, lapse_window=2, earliest=0.4, latest=2)
    function = TimedLikelihood(stimuli(table), responses(table), table.rt.to_numpy(), frame, True)
    values = np.array([3.0, 4.0, 0.1, 0.4, 0.2, -0.2])
    expected = approx_fprime(values, lambda own: function(own)[0])
    assert function(values)[1] == pytest.approx(expected, rel=1e-3, abs=1e-3)


def test_a_signed_curve_is_recovered():
    random = np.random.default_rng(1)
    signed = random.choice([-100, -25, -12, -6, 0, 6, 12, 25, 100], 20_000)
    positive = random.random(20_000) < 0.03 + 0.87 * ndtr((signed - 4) / 10)
    result = fit_choices(signed, positive == (signed >= 0), side=np.sign(signed))
    truth = {"bias": 4, "spread": 10, "lapse_negative": 0.03, "lapse_positive": 0.1}
    assert abs(scores(result.psychometric, truth)).max() < 4
    assert np.isnan(result.levels["accuracy"][0])


def test_missed_accuracies_are_reported_and_a_drift_for_each_level_mends_them():
    table = unsided(3000, lapse=0, levels=(0.05, 0.1, 0.15))
    stated = table.strength.map({0.05: 1, 0.1: 2, 0.15: 30})
    assert "misses the accuracy" in fit_choices(stated, table.correct, table.rt).doubts["accuracy"]
    result = fit_choices(None, table.correct, table.rt, condition=stated)
    assert abs(scores(result.diffusion, {"drift[1]": 0.5, "drift[30]": 1.5})).max() < 4
    assert not {"accuracy", "times"} & set(result.doubts)


def test_errors_that_are_all_put_down_to_lapses_are_reported():
    result = fit_choices(**unsided(600, levels=(0.5,), lapse=0.12, window=2))
    assert "nearly every error" in result.doubts["lapses"]


def test_a_few_dozen_trials_are_not_put_down_to_lapses():
    table = unsided(30 * 30, lapse=0, levels=(0.1,))
    assert fit_groups(table.assign(group=table.index % 30)).estimates["lapse"].max() < 0.2


def test_groups_are_summarised(trials):
    fits = fit_groups(trials.assign(group=np.repeat(["b", "a", "c"], [200, 195, 5])))
    drifts = [fit_choices(**own).diffusion.iloc[0, 0] for own in (trials[200:395], trials[:200])]
    assert fits.estimates["drift"].to_dict() == dict(zip("ab", drifts, strict=True))
    expected = [np.mean(drifts), np.ptp(drifts) / 2, np.mean(drifts), 2]
    assert fits.summary.loc["drift"].tolist() == pytest.approx(expected)
    assert list(fits.failures) == ["c"]


def test_a_weibull_curve_is_recovered():
    random = np.random.default_rng(1)
    strength = random.uniform(0, 30, 20_000)
    result = fit_choices(strength, random.random(20_000) > np.exp(-((strength / 8) ** 1.7)) / 2)
    estimate, error = result.psychometric.to_numpy().T
    assert (abs(estimate - [8, 1.7]) < 4 * error).all()
    assert (error < 0.05 * estimate).all()
    assert result.levels["trials"].tolist() == [2000] * 10


def test_choices_alone_give_the_slope_and_the_lapses():
    diffusion = fit_choices(**unsided(20_000).drop(columns="rt")).diffusion.dropna()
    assert diffusion.index.tolist() == ["lapse", "log_odds_slope"]
    assert (abs(diffusion["estimate"] - [LAPSE, 16]) < 4 * diffusion["standard_error"]).all()


def test_the_fit_is_the_same_in_any_units(trials):
    plain = fit_choices(**trials)
    scaled = fit_choices(100 * trials.strength, trials.correct, 1000 * trials.rt.to_numpy() * ms)
    expected = plain.diffusion.mul([0.01, 1, 1, 1, 0.01], axis=0).to_numpy()
    assert scaled.diffusion.to_numpy() == pytest.approx(expected, rel=1e-4)


def test_fitted_curves_and_densities_describe_the_trials():
    table = unsided(6000)
    result = fit_choices(**table, lapse_window=WINDOW)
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


def test_the_search_finds_the_peak_that_allows_for_a_deadline(recordings):
    """Without the deadline, this patient's peak calls 38% of trials lapses."""
    trials = read_trials(recordings / "cavanagh_theta_nn.csv", where="subj_idx=11")
    assert fit_choices(**trials).log_likelihood > -457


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


def test_a_non_decision_time_at_its_limit_gets_a_note():
    table = unsided(600)
    result = fit_choices(**table.assign(rt=table.rt**3))
    assert result.diffusion["estimate"]["non_decision_time"] == 0
    assert "No standard error for non_decision_time" in str(result.notes)


def test_a_lapse_window_need_not_reach_very_slow_trials():
    table = unsided(600)
    slow = table.assign(rt=table.rt.mask(table.index < 3, 60))
    found, expected = (fit_choices(**own, lapse_window=6).diffusion for own in (slow, table[3:]))
    pd.testing.assert_frame_equal(found.drop("lapse"), expected.drop("lapse"))
