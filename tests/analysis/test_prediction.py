"""The prediction error, surrogates and verdicts."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

import distal as dl
from distal.analysis import neighbours, predictability, prediction_error, surrogates
from distal.analysis.fourier import transforms
from distal.units import ms

DIGITS = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3, 2, 3, 8, 4]


def by_definition(trials, m, h, k, w):
    moments = [(n, i) for n, own in enumerate(trials) for i in range(m - 1, len(own) - h)]
    vectors = np.array([trials[n][i - m + 1 : i + 1] for n, i in moments])
    targets = np.array([trials[n][i + h] for n, i in moments])
    values, (trial, index) = np.concatenate(trials), np.transpose(moments)
    forecasts = []
    for vector, (n, i) in zip(vectors, moments, strict=True):
        distances = np.linalg.norm(vectors - vector, axis=1)
        distances[(trial == n) & (abs(index - i) <= w)] = np.inf
        forecasts.append(
            targets[distances <= np.sort(distances)[k - 1] + 1e-9 * values.std()].mean()
        )
    return np.sqrt(np.mean((forecasts - targets) ** 2) / np.mean((values.mean() - targets) ** 2))


def logistic(size):
    values = [0.3]
    for _ in range(size - 1):
        values.append(3.99 * values[-1] * (1 - values[-1]))
    return np.array(values)


SERIES = {
    "exponential": lambda r, n: r.exponential(size=n),
    "heavy tail": lambda r, n: r.lognormal(0, 3, n),
    "clock grid": lambda r, n: np.diff(np.cumsum(r.geometric(0.2, n + 1)) * 1e-3),
    "two values": lambda r, n: r.permutation(np.arange(n) % 2) * 1.0,
    "rare events": lambda r, n: (np.arange(n) % 37 == 20) * r.random(n),
    "walk": lambda r, n: r.normal(size=n).cumsum(),
    "chaos": lambda r, n: logistic(n),
}


@pytest.mark.parametrize("kind", SERIES)
def test_it_equals_the_definition(kind):
    random = np.random.default_rng(1)
    for size in (40, 41, 67, 70, 135, 300, 700, 1500):
        m, h, w = (int(random.integers(*span)) for span in ((1, 7), (1, 4), (0, size // 5)))
        most = size - (m + h - 1) - (2 * w + 1)
        series = SERIES[kind](random, size)
        for k in (1, 2, int(random.integers(3, most // 2)), most):
            expected = by_definition([series], m, h, k, w)
            assert prediction_error(series, m, h, k, w) == pytest.approx(expected, abs=1e-11)


def test_a_long_series_is_searched_in_parts_with_the_same_result(monkeypatch):
    series = np.random.default_rng(1).exponential(size=3000)
    monkeypatch.setattr(neighbours, "_LEAVES_A_CALL", 3)
    assert prediction_error(series) == pytest.approx(
        by_definition([series], 3, 1, 29, 3), abs=1e-12
    )


@pytest.mark.parametrize(
    ("window", "expected", "within"),
    [(2, 1.2019839383170796, 1e-12), (1, 1.3267, 1e-4), (3, 1.1546, 1e-4)],
)
def test_worked_example(window, expected, within):
    assert prediction_error(DIGITS, 2, 1, 3, window) == pytest.approx(expected, abs=within)


@pytest.mark.parametrize("scale", [1e-6, 0.1, 1e-200, 1e200, ms])
def test_the_unit_does_not_matter(scale):
    series = np.random.default_rng(1).geometric(0.2, 500)
    assert prediction_error(series * scale) == pytest.approx(prediction_error(series), abs=1e-12)


def test_memory_grows_linearly():
    peaks = []
    prediction_error(DIGITS)
    for size in (5000, 20_000):
        series = np.random.default_rng(1).random(size)
        tracemalloc.start()
        prediction_error(series)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 4.5 * peaks[0]


@pytest.mark.parametrize(
    ("series", "options", "message"),
    [
        ([], {}, "0 values.*at least 11"),
        (DIGITS[:10], {}, "10 values.*at least 11"),
        (DIGITS, {"neighbours": 11}, "at least 21"),
        ([2.0] * 50, {}, "constant"),
        (np.diff(np.arange(500) * 0.1), {}, "constant"),
        ([*DIGITS, np.nan], {}, "not finite.*21"),
        ([DIGITS, DIGITS], {}, "flat"),
        (DIGITS, {"dimension": 0}, "dimension"),
        (DIGITS, {"horizon": 1.5}, "horizon"),
        (DIGITS, {"theiler": -1}, "theiler"),
    ],
)
def test_refusals(series, options, message):
    with pytest.raises(dl.DistalError, match=message):
        prediction_error(series, **options)


def test_no_interval_or_vector_spans_two_trials():
    random = np.random.default_rng(1)
    trials = [random.exponential(size=n).cumsum() for n in (60, 0, 1, 3, 5, 90, 40)]
    (row,) = predictability({"a": trials}, neighbours=4, surrogates=0).itertuples()
    assert row.intervals == 59 + 2 + 4 + 89 + 39
    expected = by_definition([np.diff(trial) for trial in trials], 3, 1, 4, 3)
    assert row.npe == pytest.approx(expected, abs=1e-12)


def correlated(size, seed=1):
    return signal.lfilter([1], [1, -0.8], np.random.default_rng(seed).normal(size=size))


@pytest.mark.parametrize(("kind", "kept"), [("iaaft", 1), ("shuffled", 0)])
def test_surrogates_keep_the_values_and_only_iaaft_the_correlation(kind, kept):
    series = correlated(2001)
    made = surrogates(series, 3, kind)
    assert (np.sort(made) == np.sort(series)).all()
    lag_one = [np.corrcoef(own[1:], own[:-1])[0, 1] for own in (series, *made)]
    assert lag_one[1:] == pytest.approx(
        [kept * lag_one[0]] * 3, abs=0.01 if kept else 4 / 2001**0.5
    )
    assert abs(np.corrcoef([series, *made]) - np.eye(4)).max() < 0.25


def test_a_surrogate_does_not_depend_on_those_made_with_it():
    series = correlated(300)
    together = surrogates(series, 12)
    for count in (1, 4, 11):
        np.testing.assert_array_equal(surrogates(series, count), together[:count])
    assert len(np.unique(together, axis=0)) == 12


@pytest.mark.parametrize("length", [10_007, 2 * 10_007])
def test_transforms_of_awkward_lengths_agree_with_numpy(length):
    forward, inverse = transforms(length)
    rows = np.random.default_rng(1).normal(size=(2, length))
    np.testing.assert_allclose(forward(rows), np.fft.rfft(rows), rtol=0, atol=1e-11)
    np.testing.assert_allclose(inverse(np.fft.rfft(rows)), rows, rtol=0, atol=1e-13)


def test_verdicts():
    trains = {
        "chaos": logistic(500),
        "linear": correlated(500),
        "independent": np.random.default_rng(1).random(500),
        "flat": np.ones(500),
        "brief": DIGITS[:10],
    }
    table = predictability(trains, series=True).set_index("name")
    assert list(table.verdict) == [
        "predictable",
        "linear only",
        "no evidence",
        "constant",
        "too short",
    ]
    assert table.p["chaos"] < 1e-6 and table.chance["chaos"] == (1 + 1 / 4) ** 0.5
    row = table.loc["independent"]
    assert row.p == (1 + sum(error <= row.npe for error in row.iaaft_errors)) / 20
    assert table.loc[["flat", "brief"], ["npe", "chance", "p"]].isna().all(axis=None)
    assert predictability(logistic(500), series=True, surrogates=5).verdict[0] == "not tested"


def test_rounding_in_a_regular_train_is_no_finding():
    assert predictability(1e6 + np.arange(500) * 0.001).verdict[0] == "constant"


@pytest.mark.parametrize("trials", [1, 12])
def test_false_alarms_are_one_in_twenty(trials):
    """With several trials, their rates differ, which pooled surrogates would take for structure."""
    random, seeds, alarms = np.random.default_rng(1), 200, 0
    for seed in range(seeds):
        own = [random.exponential(1 + n, 120 // trials).cumsum() for n in range(trials)]
        alarms += "predictable" in predictability({"a": own}, seed=seed, threads=1).verdict[0]
    low, high = stats.binom.interval(0.995, seeds, 0.05)
    assert 0 < low <= alarms <= high


def test_the_seed_alone_decides_and_progress_reaches_one():
    times, steps = np.random.default_rng(1).exponential(size=(2, 200)).cumsum(axis=1), []
    table = predictability(times, threads=3, progress=steps.append)
    pd.testing.assert_frame_equal(table, predictability(times, threads=1))
    assert predictability(times[1]).iaaft_errors[0] == table.iaaft_errors[1]
    assert predictability(times, seed=2).iaaft_errors[1] != table.iaaft_errors[1]
    assert steps == sorted(steps) and len(steps) > 10 and steps[-1] == 1


def test_spike_times_given_as_a_series_get_a_warning():
    with pytest.warns(UserWarning, match="only ever rise"):
        predictability(np.arange(50.0) ** 2, series=True, surrogates=0)


def test_plain_numbers_are_read_and_judged_without_pint_or_xarray(tmp_path):
    np.savetxt(path := tmp_path / "times.txt", logistic(100).cumsum())
    code = "import sys, distal as dl; dl.analysis.predictability(dl.io.read_trains(sys.argv[1]));"
    code += "print({'pint', 'sympy', 'xarray'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True).strip() == "set()"


def test_importing_the_analysis_is_light():
    heavy = {"numba", "pandas", "pint", "scipy", "sympy", "xarray"}
    code = f"import sys, distal.analysis; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
