"""Trains on rows, rasters, and cells of trials."""

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import savemat

import distal as dl
from distal.io import read_trains
from spike_files import A, B, contents, text

pytestmark = [
    pytest.mark.usefixtures("in_scratch_folder"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]
BINS = [[1, 4, 5, 9], [0, 7], [3, 8, 11]]
RASTER = np.array([[int(n in own) for n in range(12)] for own in BINS])


def cells(*values, shape=-1):
    return np.fromiter(map(np.array, values), object).reshape(shape)


def only_trials(path, **options):
    (trials,) = contents(path, **options).values()
    return trials


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("trains", "least", "most"), [(20, 8, 12), (20, 6, 6), (3, 30, 40)])
def test_trains_lie_in_the_direction_in_which_times_rise(seed, trains, least, most):
    random = np.random.default_rng(seed)
    sizes = random.integers(least, most + 1, trains)
    truth = [(0.01 + random.exponential(size=size)).cumsum().round(3).tolist() for size in sizes]
    frame = pd.DataFrame(map(pd.Series, truth))
    text("\n".join(" ".join(map(str, own)) for own in truth), "ragged.txt")
    frame.to_csv("rows.csv", header=False, index=False)
    frame.T.to_csv("columns.csv", header=False, index=False)
    frame.to_csv("pandas.csv")
    np.save("nan.npy", frame)
    np.save("zeros.npy", frame.fillna(0).T)
    for path in ("ragged.txt", "rows.csv", "columns.csv", "pandas.csv", "nan.npy", "zeros.npy"):
        assert list(contents(path).values()) == [[own] for own in truth], path


def test_times_that_rise_both_ways_get_a_note_and_an_option():
    np.save("s.npy", times := np.outer(range(1, 7), range(1, 9)) + 0.5)
    with pytest.warns(UserWarning, match="--layout columns"):
        assert len(read_trains("s.npy")) == 6
    assert contents("s.npy", layout="columns")["s[0]"] == [times[:, 0].tolist()]


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("a,0.5,1.25,2,4.5\nb,0.25,3\n", {}, {"a": [A], "b": [B]}),
        ("Rig 2,,,\n,,,\n0.5,1.25,2,4.5\n0.25,3,,\n", {}, {"s[0]": [A], "s[1]": [B]}),
        ("Spike times,,,\n0.5,1.25,2,4.5\n0.25,3,,\n", {}, {"s[0]": [A], "s[1]": [B]}),
        ("0.5 1.25 2 4.5\n0.25 3\n", {"each": "trial"}, {"s": [A, B]}),
        ("trial 1,trial 2\n0.5,0.25\n1.25,3\n2,\n4.5,\n", {}, {"s": [A, B]}),
        ('unit,spike_times\n4,"[0.25, 3.0]"\n5,[]\n', {}, {"4": [B], "5": [[]]}),
        ("0.25 7\n0.5 8\n1.25 8\n2 8\n3 7\n4.5 8\n", {}, {"7": [B], "8": [A]}),
    ],
)
def test_rows_and_columns_with_labels(content, options, expected):
    assert contents(text(content), **options) == expected


@pytest.mark.parametrize(
    ("content", "words"),
    [("about 0.1\n0.25\n3\n", "'about 0.1' is read as"), ("time,\n0.25,1\n3,2\n", "'number 2'")],
)
def test_no_value_is_passed_over_in_silence(content, words):
    with pytest.warns(UserWarning, match=words):
        assert contents(text(content)) == {"s": [B]}


def test_a_silent_trial_is_a_row_of_nan_and_not_a_blank_line():
    with pytest.warns(UserWarning, match="blank lines are no trials"):
        assert only_trials(text("0.5 1.25 2 4.5\n\nNaN\n0.25 3\n"), each="trial") == [A, [], B]


def test_a_raster_is_trials_of_one_neuron_however_it_is_saved():
    np.save("bool.npy", RASTER.T.astype(bool))
    np.savetxt("s.csv", RASTER, "%d", ",")
    np.savetxt("floats.txt", RASTER.T)
    savemat("s.mat", {"train": RASTER * 1.0})
    savemat("sparse.mat", {"train": sparse.csc_array(RASTER * 1.0)})
    for path in ("bool.npy", "s.csv", "floats.txt", "s.mat", "sparse.mat"):
        with pytest.warns(UserWarning, match="3 trials of one neuron.*--each neuron"):
            assert only_trials(path) == BINS, path
        assert list(contents(path, each="neuron").values()) == [[own] for own in BINS]
    table = dl.analysis.interval_statistics(read_trains("s.mat", sample_rate=1000))
    assert table.rate[0] == pytest.approx(9 / 0.036)
    assert table.fano[0] == pytest.approx(np.var([4, 2, 3]) / 3)


def test_a_raster_takes_its_times_from_a_clock_and_labels_are_no_trains():
    clock = np.arange(-6.0, 6)
    savemat("s.mat", {"train": RASTER, "t": clock, "direction": [0, 1, 1]})
    assert contents("s.mat") == {"train": [clock[own].tolist() for own in BINS]}
    pd.DataFrame({"time (s)": clock, "a": RASTER[0], "b": RASTER[1]}).to_csv("s.csv")
    assert contents("s.csv") == {"a": [[-5, -2, -1, 3]], "b": [[-6, 1]]}


def test_counts_are_not_spikes_and_neither_is_their_clock():
    counts = RASTER[0] + RASTER[0] * (np.arange(12) == 4)
    np.save("s.npy", counts)
    pd.DataFrame({"time": np.arange(12) / 10, "a": counts}).to_csv("s.csv")
    for path in ("s.npy", "s.csv"):
        with pytest.raises(dl.DistalError, match=r"bin 5 holds 2.*--series"):
            read_trains(path)
        assert only_trials(path, series=True) == [counts.tolist()]


def test_a_raster_of_neurons_and_trials_needs_their_order():
    np.save("s.npy", [RASTER, RASTER[::-1]])
    with pytest.raises(dl.DistalError, match="--layout rows"):
        read_trains("s.npy")
    assert contents("s.npy", layout="rows") == {"s[0]": BINS, "s[1]": BINS[::-1]}
    assert contents("s.npy", layout="columns")["s[0]"] == [BINS[0], BINS[2]]


@pytest.mark.parametrize(
    ("variables", "options", "expected"),
    [
        ({"trials": cells(A, [], B)}, {}, {"trials": [A, [], B]}),
        ({"x": cells(A, [], B)}, {"each": "trial"}, {"x": [A, [], B]}),
        ({"x": cells(A, [], B), "stimulus": [2, 1, 2]}, {}, {"x": [A, [], B]}),
        ({"x": cells([-1, 2.0], [-0.5, 1])}, {}, {"x": [[-1, 2], [-0.5, 1]]}),
        ({"units": cells(A, B)}, {}, {"units{1}": [A], "units{2}": [B]}),
        (
            {"units": cells(cells(A, B), cells(B, []))},
            {},
            {"units{1}": [A, B], "units{2}": [B, []]},
        ),
        (
            {"x": cells(A, B, [], B, A, A, shape=(2, 3))},
            {"layout": "rows"},
            {"x{1,:}": [A, B, []], "x{2,:}": [B, A, A]},
        ),
        (
            {"trial": np.array([(A, 1), (B, 2)], [("spikes", object), ("side", object)])},
            {},
            {"trial.spikes": [A, B]},
        ),
        ({"times": cells(A, B), "UID": [1, 2]}, {}, {"times{1}": [A], "times{2}": [B]}),
        ({"t": [0.25, 0.5, 1.25, 3], "i": [0, 1, 1, 0]}, {}, {"0": [B], "1": [A[:2]]}),
    ],
)
def test_cells_and_structures(variables, options, expected):
    savemat("s.mat", variables)
    assert contents("s.mat", **options) == expected


def test_cells_that_may_be_trials_get_a_note():
    savemat("s.mat", {"x": cells(A, B)})
    with pytest.warns(UserWarning, match="--each trial"):
        assert contents("s.mat") == {"x{1}": [A], "x{2}": [B]}


def test_a_sparse_raster_in_matlab_version_7_3():
    matrix = sparse.csc_array(RASTER * 1.0)
    with h5py.File("s.mat", "w", userblock_size=512) as file:
        group = file.create_group("train")
        group.attrs["MATLAB_sparse"] = len(RASTER)
        group["data"], group["ir"], group["jc"] = matrix.data, matrix.indices, matrix.indptr
    assert only_trials("s.mat") == BINS


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_a_raster_that_scipy_saved_as_sparse(form):
    sparse.save_npz("s.npz", form(RASTER))
    assert contents("s.npz") == {"s": BINS}


@pytest.mark.parametrize(
    ("turned", "options"),
    [(False, {}), (False, {"header": False}), (True, {}), (True, {"index": False})],
)
def test_the_numbers_of_units_are_not_their_first_spikes(turned, options):
    truth = (40 + np.random.default_rng(1).exponential(50, (3, 30)).cumsum(axis=1)).round(1)
    frame = pd.DataFrame(truth, index=[12, 15, 31])
    (frame.T if turned else frame).to_csv("s.csv", **options)
    assert list(contents("s.csv").values()) == [[own] for own in truth.tolist()]


def test_first_spikes_that_are_whole_like_the_others_stay():
    truth = np.random.default_rng(1).integers(1, 50, (3, 30)).cumsum(axis=1)
    np.savetxt("s.csv", truth, "%d", ",")
    assert list(contents("s.csv").values()) == [[own] for own in truth.tolist()]
