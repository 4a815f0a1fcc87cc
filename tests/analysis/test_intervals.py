"""Interval statistics, and the forms in which Python callers hold spikes."""

import neo
import numpy as np
import pandas as pd
import pytest
import quantities as pq
from elephant import statistics as elephant

import distal as dl
from distal.analysis import Train, interval_statistics
from distal.units import ms, second


def gamma_train(random, name=None):
    times = random.gamma(2, 25, 400).cumsum()
    return neo.SpikeTrain(times[times < 10_000], units="ms", t_stop=10_000, name=name)


def test_one_train_agrees_with_elephant():
    train = gamma_train(np.random.default_rng(1), "unit a")
    (row,) = interval_statistics(train, window=500 * ms).itertuples()
    intervals = elephant.isi(train).magnitude
    counts = elephant.time_histogram([train], 500 * pq.ms).magnitude
    assert row.name == "unit a"
    assert row.rate == pytest.approx(float(elephant.mean_firing_rate(train).rescale("Hz")))
    assert row.cv == pytest.approx(elephant.cv(intervals))
    assert row.lv == pytest.approx(elephant.lv(intervals))
    assert row.fano == pytest.approx(counts.var() / counts.mean())
    assert row.serial == pytest.approx(pd.Series(intervals).autocorr())


def test_the_segments_of_a_block_are_trials():
    random, block = np.random.default_rng(1), neo.Block()
    for _ in range(6):
        block.segments.append(segment := neo.Segment())
        segment.spiketrains.extend([gamma_train(random, "a"), gamma_train(random, "b")])
    table = interval_statistics(block)
    assert list(table["name"]) == ["a", "b"] and list(table.trials) == [6, 6]
    trials = [segment.spiketrains[1] for segment in block.segments]
    assert table.fano[1] == pytest.approx(elephant.fanofactor(trials))
    assert table.intervals[1] == sum(len(trial) - 1 for trial in trials)
    assert list(interval_statistics(block.segments[0].spiketrains)["name"]) == ["a", "b"]


def test_short_trains_keep_their_rows():
    trains = {"none": [], "one": [5.0], "three": [0, 10, 30], "trials": [[0, 10], [50, 70]]}
    table = interval_statistics(trains).set_index("name")
    assert list(table.intervals) == [0, 0, 2, 2]
    assert table.loc[["none", "one"], "rate":].isna().all(axis=None)
    assert table.loc["three", ["rate", "cv", "lv"]].tolist() == pytest.approx(
        [1 / 15, 1 / 3, 1 / 3]
    )
    assert table.cv["trials"] == pytest.approx(1 / 3) and np.isnan(table.lv["trials"])
    assert list(dl.analysis.predictability(trains).verdict) == ["too short"] * 4


def test_trials_of_unequal_length_have_no_fano_factor():
    trials = [[1, 2], [1, 2, 3, 4]]
    assert interval_statistics(Train("a", trials, [(0, 5), (0, 5)])).fano[0] == pytest.approx(1 / 3)
    assert np.isnan(interval_statistics(Train("a", trials, [(0, 5), (0, 10)])).fano[0])


@pytest.mark.parametrize(
    "form",
    [
        [0, 0.01, 0.03],
        [0, 10, 30] * ms,
        [0 * ms, 10 * ms, 0.03 * second],
        np.array([[0], [0.01], [0.03]]),
        pd.Series([0, 0.01, 0.03]),
        pd.DataFrame({"neuron": 4, "trial": 1, "time": [0, 0.01, 0.03]}),
        [0, 10, 30] * pq.ms,
    ],
)
def test_forms_of_one_train(form):
    assert interval_statistics(form).rate.tolist() == pytest.approx([1 / 0.015])


@pytest.mark.parametrize(
    ("trains", "message"),
    [
        ([0, 2, 1], "spike 3.*not sorted"),
        ({"a": [[0, 1], [0, 1, 1]]}, "'a', trial 2, spike 3.*repeated"),
        ([0, 1, np.inf], "not finite"),
        (np.ma.masked_equal([0, 1, 2], 1), "not finite"),
        ([1, 2] * dl.units.mV, "mV"),
        ([1, 2] * pq.mV, "mV"),
        ("spikes.csv", "read_trains"),
        (pd.DataFrame({"t": [1]}), "column 'time'"),
        ({}, "no trains"),
        (None, "None"),
    ],
)
def test_refusals(trains, message):
    with pytest.raises(dl.DistalError, match=message):
        interval_statistics(trains)


@pytest.mark.parametrize("days", [0, 1, 30])
def test_spikes_on_the_edges_of_windows_stay_in_them_late_in_a_recording(days):
    ticks = days * 86_400 * 25_000 + 50 * np.arange(3001)
    train = dl.analysis.Train("a", [ticks[:-1] / 25_000], spans=[ticks[[0, -1]] / 25_000])
    assert dl.analysis.interval_statistics(train, window=0.002)["fano"][0] == 0
