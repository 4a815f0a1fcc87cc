"""Reading trains from files, and `distal predict`."""

import datetime
import re

import h5py
import numpy as np
import pandas as pd
import pynwb
import pytest
from scipy.io import savemat

import distal as dl
from distal.io import read_trains
from distal.units import Hz, ms, second
from helpers import simulate
from spike_files import A, B, contents, predict, rows, text

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("# rig 2\n0.5\n1.25\n2\n4.5\n\n", {"s": [A]}),
        ("\ufeffMy cell\r\n\r\nTime (ms)\r\n500\r\n1250,0\r\n2000\r\n4500\r\n", {"s": [A]}),
        ("time \uff08ms\uff09\n250\n3000\n", {"s": [B]}),
        ("0.5, 1.25, 2, 4.5\n", {"s": [A]}),
        (",time\n0,0.25\n1,3\n", {"s": [B]}),
        ("Unit;Spike time\n10;0,25\n9;0,5\n10;3\n", {"9": [[0.5]], "10": [B]}),
        ("neuron,trial,t\na,1,0.25\nb,1,1\na,1,3\na,2,1\n", {"a": [B, [1]], "b": [[1], []]}),
        (
            "channel,unit,t\n1,1,2\n2,1,1\n",
            {"channel 1, unit 1": [[2]], "channel 2, unit 1": [[1]]},
        ),
        ("block,trial,time\n1,1,2\n2,1,1\n", {"s": [[2], [1]]}),
        ("a,b\n0.5,0.25\n1.25,3\n2,\n4.5,\n", {"a": [A], "b": [B]}),
        ("0.5 1.25 2 4.5\n0.25 3\n", {"s[0]": [A], "s[1]": [B]}),
        (
            "population node_ids timestamps\nE 0 1\nI 0 2\n",
            {"population E, node_ids 0": [[1]], "population I, node_ids 0": [[2]]},
        ),
        ("# NEST\nsender\ttime_ms\n7\t250\n7\t3000\n", {"7": [B]}),
    ],
)
def test_layouts_of_text(content, expected):
    assert contents(text(content)) == expected


def test_a_repeated_header_starts_a_trial():
    with pytest.warns(UserWarning, match="2 trials.*line 6"):
        found = contents(text("# repetition 0\n0.25\n3\n\n# repetition 1\n4\n5\n"))
    assert found == {"s": [B, [4, 5]]}


def test_an_unknown_column_is_not_passed_over_in_silence():
    with pytest.warns(UserWarning, match="'who'"):
        read_trains(text("who,time\n1,1\n2,2\n"))


def test_a_series_is_not_its_clock():
    assert contents(text("time,v\n1,5\n2,3\n"), series=True) == {"s": [[5, 3]]}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("time\n1\n3\n2\n", {}, "line 4.*not sorted.*2 follows 3.*--series"),
        ("neuron,time\n2,1\n2,1\n", {}, "line 3.*repeated.*--drop-repeats"),
        ("neuron,time\n1,2\n1,1\n2,1\n2,1\n", {}, "line 3.*None of its 2 trains"),
        ("time\n1\nnan\n", {}, "line 3.*'nan'"),
        ("a,b\n1,1\n,2\n3,3\n", {"train": "a"}, "line 3.*empty"),
        ("neuron,time\n1,1\n,2\n", {}, "line 3, column 'neuron' is empty"),
        ("1 1 0.5\n1 1 0.7\n1 2 0.1\n2 1 0.9\n", {}, "no header"),
        ("1\t2\n50\t60\n70\t80\n", {}, "names or values"),
        ("neuron,trial\n1,1\n", {}, "no column called 'time'"),
        ("time (ms)\n1\n", {"unit": "s"}, "in ms, not s"),
        ("time\n1\n", {"unit": "h"}, "unit 'h'"),
        ("time\n1\n", {"train": "x"}, "train 'x'"),
        ("time\n1\n", {"label": "good"}, "--label is for Kilosort"),
        ("time\n1\n", {"sample_rate": 0}, "positive"),
        ("time\n1\n", {"sample_rate": 10, "unit": "s"}, "Give one"),
        ("value\n1\n", {"series": True, "drop_repeats": True}, "not for --series"),
    ],
)
def test_refusals_name_the_cause(content, options, message):
    with pytest.raises(dl.DistalError, match=message):
        read_trains(text(content), **options)


@pytest.mark.parametrize(
    ("bad", "reason"),
    [("1", "line 4.*repeated"), ("0.5", "line 4.*not sorted"), ("x", "line 4.*'x'")],
)
def test_a_bad_unit_keeps_its_row_and_the_others_are_analysed(bad, reason):
    good = np.random.default_rng(1).exponential(size=40).cumsum()
    path = text(f"neuron,time\n1,0\n2,1\n2,{bad}\n" + "".join(f"1,{t}\n" for t in good))
    first, second = rows(path)
    assert (first["intervals"], first["reason"]) == (40, None) and first["npe"] > 0
    assert second["verdict"] == "invalid" and re.search(reason, second["reason"])
    assert "line 4" in " ".join(predict(path, "--no-plot").stdout.split())
    assert list(contents(path, train=1)) == ["1"]


def test_repeats_can_be_dropped_in_every_format():
    twice = [0.25, 0.25, 3.0]
    np.save("s.npy", twice)
    savemat("s.mat", {"s": twice})
    paths = ["s.npy", "s.mat", text("time\n0.25\n0.25\n3\n"), nwb(last=twice)]
    paths += [text("0.25 0.25 3\n", "s.txt"), text("1\t250.0\n1\t250.0\n1\t3000.0\n", "s.gdf")]
    for path in paths:
        assert list(contents(path, drop_repeats=True).values())[-1] == [B], path


def test_a_raw_recording_is_not_taken_for_text():
    with pytest.raises(dl.DistalError, match="does not detect spikes"):
        read_trains(text("ABF2\0", "cell.abf"))


def test_workbook_and_numpy():
    pd.DataFrame({"Time": A}).to_excel("s.xlsx", index=False)
    np.save("s.npy", np.array(A)[:, None] * 1000)
    np.savez("s.npz", a=A, b=B, note="text")
    assert contents("s.xlsx") == contents("s.npy", unit="ms") == {"s": [A]}
    assert contents("s.npz") == {"a": [A], "b": [B]}


def test_a_pickle_is_never_loaded():
    np.save("s.npy", np.array([A, B], dtype=object))
    with pytest.raises(dl.DistalError, match="Python objects"):
        read_trains("s.npy")


def test_matlab_vectors_cells_and_structures():
    cells = np.array([np.array(A), np.array([]), np.array([1.0])], dtype=object)
    savemat("s.mat", {"row": A, "cells": cells, "rig": {"times": B, "who": "me"}})
    expected = {"row": [A], "cells{1}": [A], "cells{2}": [[]], "cells{3}": [[1]], "rig.times": [B]}
    assert contents("s.mat") == expected


def test_matlab_version_7_3():
    with h5py.File("s.mat", "w", userblock_size=512) as file:
        file["row"], file["#refs#/a"], file["#refs#/b"] = np.c_[A], [B], np.zeros(2, np.uint64)
        file["#refs#/b"].attrs["MATLAB_empty"] = 1
        file["note"] = np.array([[104], [105]], np.uint16)
        file["note"].attrs["MATLAB_class"] = np.bytes_("char")
        cells = [[file[f"#refs#/{name}"].ref] for name in "ab"]
        file.create_dataset("cells", data=cells, dtype=h5py.ref_dtype)
    assert contents("s.mat") == {"row": [A], "cells{1}": [B], "cells{2}": [[]]}


def nwb(trials=(), invalid=(), last=B, **unit):
    file = pynwb.NWBFile("test", "1", datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC))
    for name, times in ((7, A), (3, []), (20, last)):
        file.add_unit(id=name, spike_times=times, **unit)
    for start, stop in trials:
        file.add_trial(start, stop)
    for start, stop in invalid:
        file.add_invalid_time_interval(start, stop)
    with pynwb.NWBHDF5IO("s.nwb", "w") as out:
        out.write(file)
    return "s.nwb"


def test_nwb_units_and_trials():
    path = nwb(trials=[(0.0, 2.0), (2.0, 4.0)])
    assert contents(path) == {"7": [[0.5, 1.25], [2]], "3": [[], []], "20": [[0.25], [3]]}
    assert contents(path, ignore_trials=True) == {"7": [A], "3": [[]], "20": [B]}
    with pytest.raises(dl.DistalError, match=r"overlap.*--ignore-trials"):
        read_trains(nwb(trials=[(0.0, 3.0), (2.0, 4.0)]))


def test_nwb_gaps_are_not_intervals():
    path = nwb(invalid=[(1.0, 1.5)], obs_intervals=[[0.0, 3.0], [4.0, 5.0]])
    assert contents(path, train="7") == {"7": [[0.5], [2], [4.5]]}
    assert rows(path, "--train", 7)[0]["rate"] == pytest.approx(3 / 3.5)


@pytest.mark.parametrize("suffix", ["npy", "npz", "mat", "nwb", "nc", "xlsx", "pkl", "txt"])
@pytest.mark.parametrize("content", ["", "not what its name says\n" * 20])
def test_a_damaged_file_gives_status_2(suffix, content):
    result = predict(text(content, f"s.{suffix}"))
    assert result.exit_code == 2 and f"s.{suffix}" in result.stderr


def test_our_own_results_keep_silent_neurons():
    records = ["cell.spikes", dl.Record("cell.rate", neurons=[1], every=1 * second)]
    sim = simulate(dl.models.poisson(), 2, dt=1 * ms, replicas=2, record=records)
    sim["cell.rate"] = [[0, 50]] * Hz
    counts = sim.run(4 * second).counts("cell").ravel()
    dl.storage.write_results(sim.results(), "s.nc")
    found = rows("s.nc", "--surrogates", 0)
    assert [row["name"] for row in found] == ["cell[0,0]", "cell[0,1]", "cell[1,0]", "cell[1,1]"]
    assert [row["rate"] for row in found] == list(counts / 4)
    table = dl.analysis.predictability(sim.spikes("cell"), surrogates=0)
    assert [row["npe"] for row in found] == [None, table.npe[0], None, table.npe[1]]
    assert contents("s.nc", series=True)["cell.rate[1,1]"] == [[50] * 4]


@pytest.fixture
def two_neurons():
    times = np.random.default_rng(1).exponential(size=200).cumsum()
    names = ["[red]$\\x$"] * 200 + ["\x1b[2Jbrief"]
    pd.DataFrame({"neuron": names, "time": [*times, 1]}).to_csv("s.csv", index=False)
    return times


def test_the_command_passes_its_options_on(two_neurons):
    options = "--dimension 2 --horizon 3 --neighbours 5 --theiler 0 --surrogates 4"
    brief, long = rows("s.csv", *options.split())
    assert long["npe"] == pytest.approx(
        dl.analysis.prediction_error(np.diff(two_neurons), 2, 3, 5, 0)
    )
    assert (long["intervals"], long["chance"], len(long["iaaft_errors"])) == (199, 1.2**0.5, 4)
    assert long["rate"] is None and rows("s.csv", "--unit", "ms")[1]["rate"] > 500
    assert [brief[key] for key in ("npe", "chance", "p", "verdict")] == [None] * 3 + ["too short"]


@pytest.mark.filterwarnings("ignore:Glyph")
def test_names_stay_text_and_a_plot_is_not_overwritten(two_neurons, tmp_path):
    result = predict("s.csv")
    assert result.exit_code == 0 and "100%" in result.stderr and "too short" in result.stdout
    assert "[red]$\\x$" in result.stdout and "\x1b[2J" not in result.stdout
    assert (tmp_path / "distal-predict.png").read_bytes().startswith(b"\x89PNG")
    again = predict("s.csv", "--plot", "distal-predict.png")
    assert again.exit_code == 2 and "--overwrite" in again.stderr


def test_grasshopper(recordings):
    path = recordings / "grasshopper_spike_times1.txt"
    for unit in ((), ("--unit", "us")):
        (row,) = rows(path, *unit)
        assert row["npe"] == pytest.approx(1.0419144278730, abs=1e-9)
    assert (row["intervals"], round(row["rate"]), row["verdict"]) == (928, 93, "no evidence")


def test_laser(recordings):
    (row,) = rows(recordings / "santafe_laser.dat", "--series")
    assert row["npe"] == pytest.approx(0.1741078896465, abs=1e-9)
    assert row["iaaft"] == pytest.approx(0.51, abs=0.02) and row["verdict"] == "predictable"
    assert "--series" in predict(recordings / "santafe_laser.dat").stderr


def test_retina_and_sorted_units(recordings):
    def sizes(name):
        return {row["name"]: row["intervals"] for row in rows(recordings / name, "--surrogates", 0)}

    assert sizes("retina_08_spikes-1.mat") == {"SpikesLow": 749, "SpikesHigh": 968}
    assert sizes("A8604-211122.nwb") == {"6": 11019, "191": 4689, "206": 5643}


def test_a_raster_of_trials_beside_its_clock(recordings):
    with pytest.warns(UserWarning):
        (train,) = read_trains(recordings / "subthalamic_10_spikes-1.mat", unit="ms")
    assert (len(train.trials), sum(map(len, train.trials))) == (50, 4696)
    assert train.spans[0].tolist() == [-1, 1]


def test_a_matlab_file_with_a_wrong_type_code_is_refused(tmp_path):
    path = tmp_path / "spikes.mat"
    savemat(path, {"t": np.arange(1.0, 30)})
    content = bytearray(path.read_bytes())
    content[content.index(np.float64(1).tobytes()) - 8] = 200
    path.write_bytes(content)
    with pytest.raises(dl.DistalError, match="cannot be read as a MATLAB file"):
        dl.io.read_trains(path)
