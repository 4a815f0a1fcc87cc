"""Verdicts among many trains, and which of them get further surrogates."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

from distal.analysis import predictability, surrogate_data
from distal.analysis.significance import LOOKS, Contest, corrected, still_open


def independent(seed, trains, size=120):
    return list(np.random.default_rng(seed).gamma(2, size=(trains, size)))


def chaos(size):
    values = [0.3]
    for _ in range(size - 1):
        values.append(3.9 * values[-1] * (1 - values[-1]))
    return np.array(values)


def test_the_correction_agrees_with_scipy():
    p = np.random.default_rng(1).random(50).round(1) ** 4
    np.testing.assert_allclose(corrected(p.tolist()), stats.false_discovery_control(p))


def test_few_sessions_without_structure_have_any_finding():
    """Uncorrected, 4 in 5 of these sessions would have one."""
    sessions, alarms = 30, 0
    for seed in range(sessions):
        table = predictability(independent(seed, 30), series=True, seed=seed, threads=1)
        alarms += table.verdict.str.contains("predictable").any()
    assert alarms <= stats.binom.ppf(0.995, sessions, 0.05)


def test_one_finding_among_many_is_found_with_few_surrogates():
    trains = [chaos(500), *independent(1, 199, 500)]
    table = predictability(trains, series=True)
    assert table.verdict[0] == "predictable" and table.p[0] < 0.05 / 200
    assert (table.verdict[1:] != "no evidence").sum() <= 1
    assert table.iaaft_errors.map(len).mean() < 4
    pd.testing.assert_frame_equal(table, predictability(trains, series=True, threads=1))


def test_a_number_of_surrogates_that_is_asked_for_is_given_to_all():
    table = predictability([chaos(120), *independent(1, 11)], series=True, surrogates=20)
    assert set(table.iaaft_errors.map(len)) == set(table.shuffled_errors.map(len)) == {20}
    assert table.verdict[0] == "predictable"


def test_trains_that_cannot_be_tested_do_not_count_in_the_correction():
    table = predictability([chaos(120), [1.0, 2.0], np.ones(50)], series=True)
    assert table.p[0] == table.q[0] == 0.05 and table.verdict[0] == "predictable"


def test_only_a_case_that_could_still_pass_is_open():
    others = list(1 + 0.01 * stats.norm.ppf(np.linspace(0.1, 0.9, 5)))
    passed, close, lost = (Contest(error, False, 0, others) for error in (0.5, 0.97, 1.0))
    spent = Contest(0.98, False, 0, others * 20)
    assert still_open([passed, close, spent, *[lost] * 97]) == [1]


@pytest.mark.parametrize("level", [0.01, 0.002])
def test_an_estimated_p_is_no_smaller_than_chance_allows_at_any_look(level):
    draws = np.random.default_rng(1).normal(1, 0.01, (2000, LOOKS[-1] + 1)).tolist()
    least = [
        min(Contest(own[0], False, 0, own[1 : n + 1]).p(10**6) for n in LOOKS) for own in draws
    ]
    assert sum(p <= level for p in least) <= stats.binom.ppf(0.995, len(draws), level)


def test_the_quick_surrogates_of_long_trains_keep_values_and_correlations():
    values = np.exp(
        0.3 * signal.lfilter([1], [1, -0.7], np.random.default_rng(1).normal(size=5003))
    )
    ((own,),) = surrogate_data.reorderings([values], "iaaft", 1, range(1), pad=True)
    assert np.array_equal(np.sort(own), np.sort(values))
    assert abs(np.corrcoef(own, values)[0, 1]) < 0.1
    for lag in (1, 2, 5):
        wanted, got = (np.corrcoef(x[:-lag], x[lag:])[0, 1] for x in (values, own))
        assert got == pytest.approx(wanted, abs=0.01)
