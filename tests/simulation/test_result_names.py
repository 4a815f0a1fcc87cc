"""No recorder's name takes the place of a coordinate, and no coordinate that of a recorder."""

import numpy as np
import pytest
import xarray as xr

import distal as dl
from distal.units import ms
from helpers import simulate

COUNTER = dl.Model("x : 1", update="x += 1 + i", threshold="x > 2")
APART = {"replicas": [2, 0], "neurons": [[1], [2]], "every": 2 * ms}


def recorded(*records, **options):
    return simulate(COUNTER, 3, dt=1 * ms, replicas=[5, 6, 7], record=records, **options)


def test_the_names_of_the_layout_are_refused_in_either_order():
    sim = recorded("cell.spikes", "cell.x")
    names = set(sim.results()["cell"].variables) | set(sim.results()["cell"].dims)
    assert len(names) == 15
    for name in names:
        clashing = dl.Record("cell.x", label=name)
        for records in (("cell.spikes", clashing), (clashing, "cell.spikes")):
            with pytest.raises(dl.ArgumentError, match=f"'{name}'.*label="):
                recorded("cell.x", *records)


@pytest.mark.parametrize(
    "labels",
    [
        ("time_b", "b", "replica_b"),
        ("neuron_of_b", "b", "replica_b_id"),
        ("spike", "id", "of_id"),
        ("neuron_b", "b", "b_id"),
    ],
)
def test_names_made_from_labels_give_way(labels, tmp_path):
    first, *others = labels
    records = [dl.Record("cell.x", label=first)]
    records += [dl.Record("cell.x", label=label, **APART) for label in others]
    kept, streamed = recorded(*records), recorded(*records, stream=tmp_path / "out")
    for sim in (kept, streamed):
        sim.run(2 * ms), sim.flush(), sim.run(2 * ms)
    xr.testing.assert_identical(streamed.results(), kept.results())
    cell = kept.results()["cell"]
    assert set(cell.data_vars) == set(labels) and cell["replica_id"].values.tolist() == [5, 6, 7]
    np.testing.assert_array_equal(cell[first][0], np.outer([1, 2, 3, 4], [1, 2, 3]))
    for label in others:
        assert cell[label].values.tolist() == [[[6], [12]], [[4], [8]]]
        coordinates = sorted(str(each.values.tolist()) for each in cell[label].coords.values())
        assert coordinates == ["[0, 2]", "[0.002, 0.004]", "[5, 7]", "[[2], [1]]"]
