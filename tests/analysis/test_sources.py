"""Spikes in memory: pynapple's objects, NEST's events, rasters, and trains with faults."""

import numpy as np
import pynapple as nap
import pytest

import distal as dl
from distal.analysis.sources import as_trains

TIMES = np.array([0.5, 1.25, 2.0, 4.5, 4.75, 6.0])
EPOCHS = nap.IntervalSet([0, 4], [3, 7])
IN_EPOCHS = [[0.5, 1.25, 2], [4.5, 4.75, 6]]


def contents(data, series=False):
    return {own.name: [t.tolist() for t in own.trials] for own in as_trains(data, series)}


def group():
    units = {3: nap.Ts(TIMES), 8: nap.Ts(TIMES[:2])}
    return nap.TsGroup(units, time_support=EPOCHS)


def test_the_epochs_of_pynapple_are_trials():
    assert contents(nap.Ts(TIMES * 1000, time_units="ms")) == {"train": [TIMES.tolist()]}
    assert contents(nap.Ts(TIMES).restrict(EPOCHS)) == {"train": IN_EPOCHS}
    assert contents(group()) == {"3": IN_EPOCHS, "8": [[0.5, 1.25], []]}
    assert list(dl.analysis.interval_statistics(group()).rate) == [1, 2 / 6]
    assert contents({"a": [nap.Ts(TIMES[:3]), nap.Ts(TIMES[3:])]}) == {"a": IN_EPOCHS}


def test_a_saved_group_reads_as_the_group_does(tmp_path):
    group().save(tmp_path / "units.npz")
    assert contents(dl.io.read_trains(tmp_path / "units.npz")) == contents(group())


def test_the_values_of_a_tsd_are_never_read_as_times():
    amplitudes = nap.Tsd(TIMES, TIMES + 10.1, time_support=EPOCHS)
    assert contents(amplitudes) == {"train": IN_EPOCHS}
    assert contents(amplitudes, series=True)["train"][0] == pytest.approx([10.6, 11.35, 12.1])
    for data, advice in (
        (group()[3].count(0.5), "series=True"),
        (group().to_tsd(), "to_tsgroup"),
        (EPOCHS, "Pass a Ts"),
    ):
        with pytest.raises(dl.DistalError, match=advice):
            as_trains(data)


def test_the_events_of_nest_are_in_milliseconds():
    events = {"senders": np.array([2, 1, 2]), "times": np.array([750.0, 500, 250])}
    assert contents(events) == {"1": [[0.5]], "2": [[0.25, 0.75]]}


def test_a_raster_is_trials_and_a_list_of_its_rows_is_neurons():
    raster = np.array([[0, 1, 0, 1, 0], [1, 0, 0, 0, 1]], bool)
    with pytest.warns(UserWarning, match="2 trials of one neuron. If not, pass a list"):
        assert contents(raster) == {"train": [[1, 3], [0, 4]]}
    assert contents(list(raster)) == {"0": [[1, 3]], "1": [[0, 4]]}


def test_a_bad_train_keeps_its_row_unless_it_is_alone():
    with pytest.warns(UserWarning, match="1 of 2 trains"):
        table = dl.analysis.predictability({"bad": [1, np.nan], "good": TIMES})
    assert list(table.verdict) == ["invalid", "too short"] and "not finite" in table.reason[0]
    with pytest.raises(dl.DistalError, match="not finite"):
        dl.analysis.predictability([1, np.nan])


def test_a_saved_tsd_reads_as_the_tsd_does(tmp_path):
    def read(data, series=False):
        data.save(tmp_path / "saved.npz")
        return contents(dl.io.read_trains(tmp_path / "saved.npz", series=series))

    marked = nap.Tsd(TIMES, TIMES + 10.5, time_support=EPOCHS)
    assert read(marked) == {"train": IN_EPOCHS}
    assert read(marked, series=True) == {"train": [[11, 11.75, 12.5], [15, 15.25, 16.5]]}
    frame = nap.TsdFrame(TIMES, np.outer(TIMES, [1, 2]), time_support=EPOCHS, columns=[3, 8])
    assert read(frame, series=True) == {"3": IN_EPOCHS, "8": [[1, 2.5, 4], [9, 9.5, 12]]}
    with pytest.raises(dl.ArgumentError, match="numbers of units"):
        read(nap.Tsd(TIMES, np.array([3, 8, 3, 3, 8, 8])))
    with pytest.raises(dl.ArgumentError, match="even steps"):
        read(group().count(0.1))


@pytest.mark.parametrize("other", ["offsets", "V_m"])
def test_events_of_nest_that_are_no_spikes_in_milliseconds_are_refused(other):
    events = {"senders": [2, 1, 2], "times": [2500, 5000, 7500], other: [0.01, 0.02, 0.03]}
    with pytest.raises(dl.ArgumentError, match=f"also have '{other}'"):
        as_trains(events)
