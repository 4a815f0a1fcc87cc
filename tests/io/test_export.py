"""Spikes and trials, opened by the tools that they are exported for."""

import datetime

import numpy as np
import pandas as pd
import pynapple
import pynwb
import pytest

import distal as dl
from distal.units import Hz, ms, second
from helpers import simulate

TRIALS = pd.DataFrame(
    {
        "replica": [0, 1, 1],
        "time": [0, 0.1, 0.5],
        "answer": ["A", None, "=B"],
        "ok": [True, False, True],
    }
)


@pytest.fixture(scope="module")
def sim():
    record = dl.Record("cell.spikes", neurons=[[0, 1, 2], [3, 0, 2]])
    sim = simulate(
        dl.models.poisson([0, 20, 30, 40] * Hz), 4, dt=1 * ms, replicas=[8, 9], record=record
    )
    sim.run([1, 2] * second)
    return sim


def times(sim, replica, neuron):
    return sim.spikes("cell").query(f"replica == {replica} and neuron == {neuron}").time.to_numpy()


@pytest.mark.filterwarnings("ignore")
def test_nwb_is_valid_and_pynapple_opens_it(sim, tmp_path):
    path = tmp_path / "run.nwb"
    dl.io.write_nwb(sim.results(), path, replica=1, trials=TRIALS)
    assert pynwb.validate(path=str(path)) == []
    opened = pynapple.load_file(str(path))
    units, trials = opened["units"], opened["trials"]
    assert list(units.get_info("neuron")) == [0, 2, 3] and len(units[0]) == 0 < len(units[2])
    for unit, neuron in enumerate([0, 2, 3]):
        np.testing.assert_allclose(units[unit].t, times(sim, 1, neuron))
    np.testing.assert_allclose(trials.values, [[0.1, 0.5], [0.5, 2]], atol=1e-5)
    assert list(trials.get_info("answer")) == ["", "=B"]
    opened.close()
    with pytest.raises(dl.DistalError, match="already exists"):
        dl.io.write_nwb(sim.results(), path, replica=1)
    with pytest.raises(dl.DistalError, match="one replica"):
        dl.io.write_nwb(sim.results(), tmp_path / "other.nwb")


def test_neo_has_a_segment_a_replica(sim):
    block = dl.io.to_neo(sim.results(), TRIALS)
    assert [segment.annotations["replica_id"] for segment in block.segments] == [8, 9]
    for replica, (segment, neurons) in enumerate(
        zip(block.segments, ([0, 1, 2], [0, 2, 3]), strict=True)
    ):
        for train, neuron in zip(segment.spiketrains, neurons, strict=True):
            np.testing.assert_array_equal(train.magnitude, times(sim, replica, neuron))
            assert train.annotations["neuron"] == neuron and train.t_stop.item() == replica + 1
    epoch = block.segments[1].epochs[0]
    assert epoch.durations.magnitude.tolist() == [0.4, 1.5]
    assert epoch.array_annotations["ok"].tolist() == [False, True]
    with pytest.raises(dl.DistalError, match="column 'time'"):
        dl.io.to_neo(sim.results(), TRIALS.drop(columns="time"))
    with pytest.raises(dl.DistalError, match="record="):
        dl.io.to_neo(simulate(dl.Model()).results())


def complaints(path, least="BEST_PRACTICE_SUGGESTION"):
    from nwbinspector import inspect_nwbfile

    found = inspect_nwbfile(nwbfile_path=path, importance_threshold=least)
    return [(each.check_function_name, each.message) for each in found]


def test_nwb_passes_the_inspector_with_and_without_metadata(sim, tmp_path):
    dl.io.write_nwb(sim.results(), tmp_path / "plain.nwb", replica=1, trials=TRIALS)
    assert complaints(tmp_path / "plain.nwb", "BEST_PRACTICE_VIOLATION") == []
    began = datetime.datetime(2020, 1, 2, tzinfo=datetime.UTC)
    dl.io.write_nwb(
        sim.results(),
        tmp_path / "full.nwb",
        replica=1,
        trials=TRIALS,
        descriptions={"ok": "Whether it was rewarded"},
        subject={"species": "Mus musculus", "age": "P90D"},
        experimenter=["Surname, Name"],
        institution="A university",
        session_start_time=began,
    )
    assert complaints(tmp_path / "full.nwb") == []
    with pynwb.NWBHDF5IO(tmp_path / "full.nwb") as opened:
        file = opened.read()
        assert (file.subject.species, file.subject.subject_id) == ("Mus musculus", "seed-1-id-9")
        assert (file.institution, file.session_start_time) == ("A university", began)
        assert file.trials["ok"].description == "Whether it was rewarded"
    own = pynwb.file.Subject(subject_id="m1")
    dl.io.write_nwb(sim.results(), tmp_path / "own.nwb", replica=1, subject=own)
    assert "check_subject_sex" in dict(complaints(tmp_path / "own.nwb", "CRITICAL"))


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"institutoin": "X"}, "Did you mean 'institution'"),
        ({"subject": {"specie": "X"}}, "Did you mean 'species'"),
        ({"subject": "mouse"}, "incorrect type for 'subject'"),
        ({"session_start_time": "today"}, "session_start_time"),
        ({"trials": TRIALS, "descriptions": {"okay": "X"}}, "Did you mean 'ok'"),
        ({"trials": TRIALS.rename(columns={"ok": "answer"})}, "several columns called 'answer'"),
    ],
)
def test_wrong_metadata_writes_nothing(sim, tmp_path, options, phrase):
    with pytest.raises(dl.ArgumentError, match=phrase):
        dl.io.write_nwb(sim.results(), tmp_path / "run.nwb", replica=1, **options)
    assert not any(tmp_path.iterdir())


@pytest.mark.filterwarnings("error::UserWarning")
def test_no_column_of_the_trials_captures_a_name(sim, tmp_path):
    names = ["id", "id_", "start_time", "stop_time", "description", "name", "tags", "timeseries"]
    names += ["rate (1/s)", "rate (1_s)", "a:b", "cue_index", "cue", "tags_index", "self", "", "."]
    names += ["colnames", "namespace", "neurodata_type", "object_id", "columns", "labels", "µ", 3]
    columns = {name: [k, k + 0.5] for k, name in enumerate(names)}
    trials = pd.DataFrame({"replica": 1, "time": [0.0, 0.5]} | columns)
    dl.io.write_nwb(sim.results(), tmp_path / "run.nwb", replica=1, trials=trials)
    assert complaints(tmp_path / "run.nwb", "BEST_PRACTICE_VIOLATION") == []
    with pynwb.NWBHDF5IO(tmp_path / "run.nwb") as opened:
        stored = opened.read().trials
        table = stored.to_dataframe()
        assert "'rate (1/s)'" in stored["rate (1_s)_"].description
    assert table.values.T.tolist() == [[0, 0.5], [0.5, 2], *columns.values()]
    assert table["id_"].tolist() == columns["id_"] and table.index.tolist() == [0, 1]
    epoch = dl.io.to_neo(sim.results(), trials).segments[1].epochs[0]
    assert [epoch.array_annotations[str(name)].tolist() for name in names] == [*columns.values()]


def test_trials_as_people_keep_them(sim, tmp_path):
    trials = pd.DataFrame(
        {
            "replica": 1,
            "trial": [1, 2],
            "time": [0 * ms, 500 * ms],
            "stop": pd.to_timedelta([400, 900], "ms"),
            "ok": pd.array([True, None]),
            "cue": pd.Categorical(["A", "B"]),
        }
    ).set_index(["replica", "trial"])
    dl.io.write_nwb(sim.results(), tmp_path / "run.nwb", replica=1, trials=trials)
    with pynwb.NWBHDF5IO(tmp_path / "run.nwb") as opened:
        table = opened.read().trials.to_dataframe().fillna(-1)
    assert table.values.tolist() == [[0, 0.4, 1, 1, "A"], [0.5, 0.9, 2, -1, "B"]]
