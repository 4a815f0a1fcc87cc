"""The folders that Kilosort, Phy and NEST write."""

from pathlib import Path

import numpy as np
import pytest

import distal as dl
from distal.io import read_trains
from spike_files import A, B, contents, predict, rows, text

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
NEST_3 = "# NEST version: 3.8.0\n# RecordingBackendASCII version: 2\n"


def phy(units=None, parameters="sample_rate = 20000.\n"):
    units = units or {2: A, 10: B}
    times = np.concatenate(list(units.values()))
    order = np.argsort(times, kind="stable")
    clusters = np.repeat(list(units), list(map(len, units.values())))
    Path("phy").mkdir()
    np.save("phy/spike_times.npy", np.rint(times[order, None] * 20_000).astype(np.uint64))
    np.save("phy/spike_clusters.npy", clusters[order].astype(np.int32))
    if parameters is not None:
        text(parameters, "phy/params.py")
    return "phy"


@pytest.mark.parametrize("name", ["", "spike_times.npy", "spike_clusters.npy", "params.py"])
def test_any_part_of_a_sorting_gives_its_units_in_seconds(name):
    assert contents(Path(phy(), name)) == {"2": [A], "10": [B]}


@pytest.mark.parametrize(
    "line", ["sample_rate=2e4", "sample_rate = 20_000  # Hz\r", "sample_rate = np.float64(20000.0)"]
)
def test_the_parameters_are_searched_and_never_run(line):
    program = f"open('ran', 'w')\ndat_path = 'C:\\Users\\x.bin'\n{line}\n"
    assert contents(phy(parameters=program))["2"] == [A]
    assert not Path("ran").exists()


@pytest.mark.parametrize("parameters", [None, "sample_rate = 2 * 10000\n"])
def test_an_unknown_sample_rate_is_not_guessed(parameters):
    folder = phy(parameters=parameters)
    with pytest.warns(UserWarning, match="in samples"):
        assert not read_trains(folder)[0].seconds
    assert contents(folder, sample_rate=20_000)["2"] == [A]


def test_curation_overrules_the_sorter_and_noise_is_left_out():
    folder = phy({1: A, 2: B, 3: A})
    np.save("phy/spike_templates.npy", np.zeros(10, np.uint32))
    text("cluster_id\tKSLabel\n1\tgood\n2\tmua\n3\tgood\n", "phy/cluster_KSLabel.tsv")
    text("cluster_id\tgroup\n3\tnoise\n", "phy/cluster_group.tsv")
    with pytest.warns(UserWarning, match="noise: '3'"):
        assert {own.name: own.label for own in read_trains(folder)} == {"1": "good", "2": "mua"}
    assert contents(folder, label="good") == {"1": [A]}
    assert contents(folder, train=3) == contents(folder, label="noise") == {"3": [A]}
    assert rows(folder, "--label", "mua")[0]["label"] == "mua"


def test_a_spike_that_was_found_twice_stops_only_its_unit():
    folder = phy({1: A, 2: [0.25, *B]})
    good, bad = rows(folder)
    assert good["intervals"] == 3 and bad["verdict"] == "invalid"
    assert "5000" in bad["reason"] and "--drop-repeats" in bad["reason"]
    assert rows(folder, "--drop-repeats")[1]["intervals"] == 1


def test_a_sorting_that_does_not_fit_together_is_refused():
    folder = phy()
    with pytest.raises(dl.DistalError, match="rate of 20000"):
        read_trains(folder, sample_rate=30_000)
    with pytest.raises(dl.DistalError, match="sorted spikes are in phy"):
        read_trains(".")
    np.save("phy/spike_clusters.npy", [1, 2])
    with pytest.raises(dl.DistalError, match=r"6 spikes, but spike_clusters\.npy has 2"):
        read_trains(folder)
    Path("phy/spike_clusters.npy").unlink()
    with pytest.raises(dl.DistalError, match=r"lacks spike_clusters\.npy"):
        read_trains(folder)


def test_the_alf_names_hold_seconds_and_a_lone_file_is_one_train():
    np.save("spike_times.npy", A)
    assert contents("spike_times.npy") == {"spike_times": [A]}
    np.save("spikes.times.npy", A)
    np.save("spikes.clusters.npy", [0, 1, 0, 1])
    assert contents("spikes.times.npy") == {"0": [A[::2]], "1": [A[1::2]]}


def test_many_units_get_a_summary_and_one_plot():
    random = np.random.default_rng(1)
    units = {n: (0.01 + random.exponential(size=60)).cumsum() for n in range(40)}
    folder = phy(units | {40: [1, 1]})
    result = predict(folder)
    words = " ".join(result.stdout.split())
    assert "10 of 41 trains" in words and "corrected for the 40 trains" in words
    assert "no evidence 40 59" in words and "40: Cluster 40 has 1 repeated" in words
    assert Path("distal-predict.png").exists()
    assert predict(folder, "--all", "--no-plot").stdout.count("no evidence") > 40


@pytest.mark.parametrize(
    ("name", "header"), [("s.gdf", ""), ("s.dat", NEST_3 + "sender\ttime_ms\n")]
)
def test_nest_writes_senders_and_milliseconds_in_the_order_of_delivery(name, header):
    path = text(header + "12\t1250.000\t\n3\t250.000\t\n12\t500.000\t\n3\t3000.000\t\n", name)
    assert contents(path) == {"3": [B], "12": [A[:2]]}
    assert read_trains(path)[0].seconds
    with pytest.raises(dl.DistalError, match="are ms"):
        read_trains(path, unit="s")


def test_a_folder_joins_the_threads_of_a_recorder_and_passes_over_other_devices():
    header = NEST_3 + "sender\ttime_ms"
    text(header + "\n2\t250.000\n2\t3000.000\n", "ex-8-0.dat")
    text(header + "\n1\t500.000\n", "ex-8-1.dat")
    text(header + "\n", "ex-8-2.dat")
    text(header + "\tV_m\n1\t1.000\t-70.000\n", "multimeter-9-0.dat")
    assert contents(".") == {"1": [[0.5]], "2": [B]}
    with pytest.warns(UserWarning, match="one of 3 files"):
        assert contents("ex-8-0.dat") == {"2": [B]}
    with pytest.raises(dl.DistalError, match="'V_m', and no spikes"):
        read_trains("multimeter-9-0.dat")


def test_steps_need_their_length():
    path = text(NEST_3 + "sender\ttime_step\ttime_offset\n1\t2501\t0.100\n1\t30000\t0\n", "s.dat")
    with pytest.raises(dl.DistalError, match="--sample-rate"):
        read_trains(path)
    assert contents(path, sample_rate=10_000)["1"] == [pytest.approx(B)]
    with pytest.warns(UserWarning, match="in steps"):
        assert contents(text("1\t2500\n1\t30000\n", "s.gdf"), sample_rate=10_000) == {"1": [B]}


def test_a_gdf_file_with_other_columns_is_refused():
    with pytest.raises(dl.DistalError, match="a sender and a time"):
        read_trains(text("0.5\t1\n0.7\t1\n", "s.gdf"))
