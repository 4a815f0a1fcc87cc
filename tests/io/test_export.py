"""Spikes and trials, opened by the tools that they are exported for."""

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
