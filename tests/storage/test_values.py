"""What `save` accepts, `load` returns equal."""

import datetime
import io
import shutil
from collections import Counter, defaultdict, namedtuple
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pint
import pytest
import xarray as xr
from scipy.sparse import csr_array

import distal as dl
from distal.network import Connectivity
from distal.units import Hz, ms, mV
from helpers import simulate

FORMATS = Path(__file__).parents[1] / "formats"
DAYS = pd.date_range("2020-03-28", periods=3)
COLUMNS = [
    np.array([1, 2, 3], np.int8),
    np.array([1.5, np.nan, -0.0], np.float32),
    np.array([1j, 2, 3]),
    ["a", None, "c"],
    pd.Series(["a", "b", "c"], dtype=object),
    pd.Series([(1, 2), (3, 4), (5, 6)]),
    pd.Series([1, "a", 2.5]),
    pd.Series([pd.NA, pd.Timestamp("2020-01-01"), 3], dtype=object),
    pd.array(["a", None, "c"], "string"),
    pd.array([2**62 + 1, None, 3], "Int64"),
    pd.array([1, None, 3], "UInt8"),
    pd.array([0.1, None, 3], "Float32"),
    pd.array([True, None, False]),
    pd.Categorical(["lo", "hi", None], ["lo", "mid", "hi"], ordered=True),
    pd.Categorical([3, 1, 3]),
    pd.cut([0.1, 0.5, 0.9], 2),
    pd.interval_range(0, 3),
    pd.period_range("2020-01", periods=3, freq="M"),
    pd.arrays.SparseArray([0, 0, 2]),
    DAYS,
    DAYS.tz_localize("Europe/Berlin"),
    DAYS.tz_localize("UTC"),
    DAYS.tz_localize(datetime.timezone(datetime.timedelta(hours=5.5))),
    DAYS - DAYS[0],
    pd.RangeIndex(6, 0, -2, name="trial"),
]
LABELS = [pd.Index(c, tupleize_cols=False) for c in COLUMNS if "Sparse" not in type(c).__name__]
LABELS += [
    pd.Index([7, 7, 7], name=("a", 1)),
    pd.MultiIndex.from_arrays([pd.Categorical(list("aba")), [1, np.nan, 2]], names=["cue", None]),
    pd.MultiIndex.from_arrays([[1, 2, 3]]),
]


@pytest.fixture
def reloaded(tmp_path):
    sim = simulate(dl.Model("x : 1"))

    def reload(value):
        sim.state = {"value": value}
        sim.save(tmp_path / "job")
        return dl.Simulation.load(tmp_path / "job").state["value"]

    return reload


def test_tables_keep_their_types_and_labels(reloaded):
    wide = pd.DataFrame({k: pd.Series(column) for k, column in enumerate(COLUMNS)})
    wide.attrs["unit"] = "ms"
    tables = [wide, wide.iloc[:0], wide.iloc[:, :0], pd.DataFrame()]
    tables += [pd.DataFrame(np.eye(3), labels, labels) for labels in LABELS]
    tables += [table.iloc[:0] for table in tables]
    tables.append(pd.read_csv(io.StringIO("a,b\n1,x\n1,y")).value_counts().unstack())
    for found, table in zip(reloaded(tables), tables, strict=True):
        strictly = {"check_index_type": True, "check_column_type": True, "check_exact": True}
        pd.testing.assert_frame_equal(found, table, **strictly)
        assert found.attrs == table.attrs
    series = [column for _, column in wide.items()]
    for found, column in zip(reloaded(series), series, strict=True):
        pd.testing.assert_series_equal(found, column, check_exact=True)


def test_a_loaded_table_can_grow_and_hold_arrays(reloaded):
    table = reloaded(pd.DataFrame({"n": [1, 2], "times": [np.arange(2), np.arange(2)]}))
    table.loc[0, "n"] = 5
    table.loc[2] = [3, None]
    assert table["n"].tolist() == [5, 2, 3] and table["times"][1].tolist() == [0, 1]


def test_plain_values_keep_their_types(reloaded):
    values = [1 + 2j, Fraction(1, 3), b"\0\xff", -(7**9), float("inf"), -0.0, "\ud800", range(2, 9)]
    values += [{(1, "a"): {frozenset({2})}}, Counter("aab"), {"id": 1, "same": 2, "list": [3]}]
    values += [np.float32(0.1), np.str_("a"), np.datetime64("2020-01"), np.zeros((0, 2), "U3")]
    values += [mV / ms**0.5, dl.units.registry.Quantity(20, "degC"), [1, 2] * Hz]
    values += [pd.Timestamp("2020-01-01", tz="UTC"), pd.Timedelta(3), pd.NaT, pd.Interval(0, 1)]
    assert list(map(repr, reloaded(values))) == list(map(repr, values))
    assert reloaded(-(7**9000)) == -(7**9000)
    record = np.ones(2, [(f"field_{k}", "f8") for k in range(900)])
    assert (reloaded(record) == record).all()
    assert (reloaded(csr_array(np.eye(3))).toarray() == np.eye(3)).all()


@pytest.mark.parametrize("kind", ["PCG64", "PCG64DXSM", "Philox", "MT19937", "SFC64"])
def test_generators_draw_and_spawn_alike(kind, reloaded):
    generator = np.random.Generator(getattr(np.random, kind)([5, 2**70])).spawn(2)[1]
    generator.spawn(3), generator.integers(9, dtype=np.uint32)
    pair = reloaded(generator), generator
    assert len({(g.integers(2**32, dtype=np.uint32), g.spawn(1)[0].random()) for g in pair}) == 1


def test_what_was_one_object_stays_one(reloaded):
    log, generator, weights = [], np.random.default_rng(1), np.zeros(2)
    found = reloaded([log, generator, weights, {"again": (log, generator, weights)}, []])
    assert all(a is b for a, b in zip(found[:3], found[3]["again"], strict=True))
    assert found[4] is not found[0]


def test_what_would_not_come_back_is_refused(reloaded, tmp_path):
    loop, deep, registry = [], {}, pint.UnitRegistry(None)
    loop.append(loop)
    for _ in range(150):
        deep = {"in": deep}
    registry.define("pellet = [food]")
    holidays = pd.bdate_range("2020-01-01", periods=3, freq="C", holidays=["2020-01-02"])
    subclasses = [defaultdict(list), namedtuple("Pair", "a b")(1, 2), np.ma.masked_array([1])]
    for value in (loop, deep, 2 * registry.pellet, holidays, pd.Series([print]), *subclasses):
        with pytest.raises(dl.ArgumentError, match=r"sim\.state\['value'\].* cannot be stored"):
            reloaded(value)
    assert not any(tmp_path.iterdir())


class Nearby(Connectivity):
    random = True

    def __init__(self, width):
        self.width, self.chance = width, lambda distance: np.exp(-distance / width)

    def expected_count(self, ends):
        return 2 * self.width * len(ends.sources)

    def pairs(self, ends, generator):
        distances = abs(ends.sources[:, None] - ends.targets)
        yield np.nonzero(generator.random(distances.shape) < self.chance(distances))


class Backwards(dl.Pairs):
    def __init__(self, size):
        super().__init__(np.arange(size)[::-1].repeat(2), np.arange(size).repeat(2))
        self.size = size


class OneToOne(dl.OneToOne):
    """It has a ready rule's name, and other wiring."""

    def pairs(self, ends, generator):
        yield np.arange(len(ends.sources))[::-1], np.arange(len(ends.targets))


def wired(rule):
    net = dl.Network()
    net.add("cell", dl.Model("x : 1", threshold="rand() < 0.3"), size=6)
    synapse = dl.Synapse("w : 1", initial={"w": "rand()"}, on_pre="x_post += w")
    net.connect("link", "cell", "cell", synapse, rule, delay="(1 + i)*ms")
    return dl.Simulation(net, dt=1 * ms, seed=2, replicas=3)


@pytest.mark.parametrize("rule", [Nearby(2), Backwards(6), OneToOne()], ids=type)
def test_a_users_own_wiring_loads_without_its_code(rule, tmp_path):
    sim, path = wired(rule), tmp_path / "job"
    sim.run(5 * ms), sim.save(path)
    dl.Simulation.load(path).save(path)
    loaded = dl.Simulation.load(path)
    pd.testing.assert_frame_equal(loaded.synapses("link"), sim.synapses("link"))
    for each in (sim, loaded):
        each.run(20 * ms), each.reset(replicas=[1]), each.run(20 * ms)
    assert sim["cell.x"].any() and (loaded["cell.x"] == sim["cell.x"]).all()
    sim.save(path)
    with pytest.raises(dl.ArgumentError, match="overwrite=True"):
        wired(Nearby(3)).save(path)


def test_checkpoints_of_format_1_go_on_and_are_replaced_unasked(tmp_path):
    """The job has a wiring rule of its own, and a recorder with a name that spikes need."""
    shutil.copytree(FORMATS / "job-1", tmp_path / "job")
    sim = dl.Simulation.load(path := tmp_path / "job" / "job.checkpoint")
    assert sim.synapses("ring")["post"].tolist() == [1, 2, 0]
    assert sim.state["rng"].random() == np.random.default_rng(5).random()
    assert sim.state["empty"].index.names == ["replica", "trial"]
    assert sim.state["table"]["n"].to_dict() == {4: 1, 9: 2}
    sim.run(2 * ms), sim.save(path)
    cell = dl.storage.read_results(tmp_path / "job" / "recording")["cell"]
    assert cell["spike_neuron_"][0, :, 0].values.tolist() == [3, 4]
    assert cell["spike_neuron"].values[:3].tolist() == [0, 1, 2]
    shutil.copy(FORMATS / "checkpoint-1.zip", path)
    dl.Simulation.load(path).save(path)


def test_a_name_that_netcdf_cannot_hold_is_refused(tmp_path):
    for name in ("E/I", 3, ""):
        with pytest.raises(dl.ArgumentError, match="cannot hold the name"):
            dl.storage.write_results(xr.Dataset({name: ("x", [1])}), tmp_path / "out.nc")
