"""A store gives no result of older code, and an unchanged job goes on."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import distal as dl
from distal.sweeps import origins

FORMATS = Path(__file__).parents[1] / "formats"
# The gain takes the place of each $.
MINE = """
import dataclasses, enum, functools, re, collections
GAIN = $
def gain(): return $
class Private: _gain = $
class Static:
    @classmethod
    def _get(cls): return $
class Lazy:
    @functools.cached_property
    def gain(self): return $
class Level(enum.Enum): HIGH = $
@dataclasses.dataclass(frozen=True, slots=True)
class Options: gain: int = $
class Pair(collections.namedtuple("Pair", "a b")):
    def gain(self): return $
TABLE = collections.defaultdict(lambda: $)
PATTERN = re.compile("$")
@functools.singledispatch
def dispatched(x): return 0
dispatched.register(int, lambda x: $)
def marked(): return marked.gain
marked.gain = $
class Scaled:
    def __init__(self, f): functools.update_wrapper(self, f); self.gain = $
    def __call__(self): return self.gain
scaled = Scaled(len)
class Base: pass
class Child(Base): gain = $
UNRELATED = 0
"""
FILES = {
    "mine.py": MINE,
    "profile.py": "GAIN = $",
    "kit/__init__.py": "",
    "kit/inner.py": "GAIN = $",
    "kit/outer.py": "def gain():\n    from .inner import GAIN\n    return GAIN",
    "hidden/far.py": "GAIN = $",
    "gain.json": "$",
}
# What comes before the function, and the function's way to the gain.
WAYS = [
    ("", "import mine; y = mine.GAIN"),
    ("", "from mine import gain; y = gain()"),
    ("", "import kit.inner; y = kit.inner.GAIN"),
    ("", "from kit import outer; y = outer.gain()"),
    ("import profile", "y = profile.GAIN"),
    ("import mine\ndef read(p): return p.GAIN", "y = read(mine)"),
    ("import mine\nALL = {'a': [mine]}", "y = ALL['a'][0].GAIN"),
    ("import mine", "y = getattr(mine, 'GA' + 'IN'.upper())"),
    ("import mine", "y = vars(mine)['gain'.upper()]"),
    ("import mine", "y = int('{0.GAIN}'.format(mine))"),
    ("import mine, operator\nget = operator.attrgetter('gain'.upper())", "y = get(mine)"),
    ("from mine import GAIN", "y = globals()['gain'.upper()]"),
    ("from mine import GAIN", "y = eval('GAIN')"),
    ("import importlib, mine", "y = importlib.import_module('mine').GAIN"),
    ("import sys", "sys.path.append('hidden'); import far; y = far.GAIN"),
    ("import runpy", "y = runpy.run_path('hidden/far.py')['GAIN']"),
    ("from mine import Private", "y = Private._gain"),
    ("from mine import Static", "y = Static._get()"),
    ("from mine import Lazy", "y = Lazy().gain"),
    ("from mine import Level", "y = Level.HIGH.value"),
    ("from mine import Options", "y = Options().gain"),
    ("from mine import Pair\nPAIR = Pair(1, 2)", "y = PAIR.gain()"),
    ("from mine import TABLE", "y = TABLE.default_factory()"),
    ("from mine import PATTERN", "y = int(PATTERN.pattern)"),
    ("from mine import dispatched", "y = dispatched(0)"),
    ("from mine import marked", "y = marked()"),
    ("from mine import scaled", "y = scaled()"),
    ("from mine import Base", "y = Base.__subclasses__()[0].gain"),
    ("import mine, numpy\nu = numpy.frompyfunc(lambda _: mine.GAIN, 1, 1)", "y = u(0)"),
    ("import mine, numpy\nu = numpy.vectorize(lambda _: mine.GAIN)", "y = u(0)"),
    ("import mine, sympy\nu = sympy.lambdify([], sympy.S(mine.GAIN))", "y = u()"),
    (
        "import mine\nf1, f2 = lambda: 1, lambda: 2\nF = [f1, f2, [f1, f2][mine.GAIN - 1]]",
        "y = F[2]()",
    ),
    ("import mine\nS = {(mine.gain,), len, abs}", "y = [e for e in S if type(e) is tuple][0][0]()"),
    (
        "import h5py, mine\nwith h5py.File('y.h5', 'w') as file: file['y'] = mine.GAIN",
        "y = h5py.File('y.h5')['y'][()]",
    ),
    ("import mine, scipy.stats\nprior = scipy.stats.norm(mine.GAIN)", "y = prior.mean()"),
    (
        "import mine, xarray as xr\nname = f'lazy-{mine.GAIN}.nc'\n"
        "import os; os.path.exists(name) or xr.DataArray([mine.GAIN]).to_netcdf(name)\n"
        "data = xr.open_dataarray(name)",
        "y = data.values[0]",
    ),
    (
        "import mine, numpy as np\nnp.savez('y', y=mine.GAIN); data = np.load('y.npz')",
        "y = data['y']",
    ),
    (
        "import h5py, mine, os\nif not os.path.exists(name := f'{mine.GAIN}.h5'):\n"
        "    with h5py.File(name, 'w') as file: file['y'] = mine.GAIN\n"
        "data = h5py.File(name)['y']",
        "y = data[()]",
    ),
    ("file = open('gain.json')", "y = int(file.read())"),
    ("import mine\nfrom numpy.random import rand", "y = mine.GAIN + 0 * rand()"),
    ("import json", "y = json.load(open('gain.json'))"),
    ("import pandas", "y = pandas.read_csv('gain.json', header=None).iat[0, 0]"),
]
SIMULATION = """
import distal as dl, mine
net = dl.Network(); net.add("cell", dl.Model("x : 1"))
sim = dl.Simulation(net, dt=1 * dl.units.ms, seed=1); sim["cell.x"] = mine.GAIN
sim.run(1 * dl.units.ms)
"""
WAYS += [
    (SIMULATION, "y = sim.copy()['cell.x'].item()"),
    (SIMULATION + "sim.save('trained')", "y = dl.Simulation.load('trained')['cell.x'].item()"),
    (
        "import distal as dl, xarray, mine\n"
        "dl.storage.write_results(xarray.Dataset({'y': mine.GAIN}), 'y.nc', overwrite=True)",
        "y = dl.storage.read_results('y.nc')['y'].item()",
    ),
]


def write_files(gain, comment=""):
    for name, text in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        text = text.replace("$", str(gain))
        Path(name).write_text(comment + text if name.endswith(".py") else text)


def source(before, way):
    return f"{before}\ndef f(s, r):\n    print('ran'); {way}\n    return {{'y': y * s['a']}}\n"


@pytest.fixture
def job(tmp_path, monkeypatch, capsys):
    """Runs a script as a new process would. It gives the result, and whether it had to work."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(script, store="store", **options):
        with monkeypatch.context() as patch:
            patch.syspath_prepend(Path.cwd())
            patch.delitem(sys.modules, "profile", raising=False)
            try:
                exec(script, namespace := {"__name__": "__main__"})
                found = dl.sweep(namespace["f"], {"a": [1]}, store=store, **options)
            finally:
                for name in ("mine", "profile", "far", "kit", "kit.inner", "kit.outer", "lab"):
                    sys.modules.pop(name, None)
        return found["y"].item(), "ran" in capsys.readouterr().out

    return run


@pytest.mark.parametrize(("before", "way"), WAYS, ids=[way for _, way in WAYS])
def test_every_way_to_a_value_counts(before, way, job):
    write_files(1)
    assert job(source(before, way)) == (1, True)
    write_files(1, "# A comment\n")
    assert job(source(before, way)) == (1, False)
    write_files(2)
    with pytest.raises(dl.ArgumentError, match=r"other code.*version='\w+'") as refusal:
        job(source(before, way))
    assert job(source(before, way), version=str(refusal.value).split("'")[-2]) == (1, False)


def test_unrelated_edits_do_not_count_and_a_refusal_names_the_cause(job):
    script = source("import numpy as np\nreal = 1", "import mine; y = np.array(mine.GAIN).real")
    write_files(1), job(script)
    Path("mine.py").write_text("GAIN = 1\nUNRELATED = 5")
    assert job(script.replace("real = 1", "real = 2")) == (1, False)
    write_files(2)
    with pytest.raises(dl.ArgumentError, match=r"another mine\.GAIN"):
        job(script)


@pytest.mark.parametrize("read", ["os.environ[{!r}]", "os.getenv({!r})"])
def test_the_environment_counts_but_for_what_a_scheduler_sets(read, job, monkeypatch):
    script = source("import os", f"{read.format('SLURM_JOB_ID')}; y = int({read.format('GAIN')})")
    for number, works in ((1, True), (2, False)):
        monkeypatch.setenv("GAIN", "1"), monkeypatch.setenv("SLURM_JOB_ID", str(number))
        assert job(script) == (1, works)
    monkeypatch.setenv("GAIN", "2")
    with pytest.raises(dl.ArgumentError, match=r"another \$GAIN"):
        job(script)


def test_what_cannot_be_looked_into_needs_a_version(job):
    script = source("deep = []\nfor _ in range(5000): deep = [deep]", "y = len(deep)")
    with pytest.raises(dl.ArgumentError, match=r"cannot be checked.*version="):
        job(script)
    assert job(script, version="1") == (1, True)


def test_the_names_of_arguments_count(job):
    job(source("def g(a, b): return a - b", "y = g(a=3, b=1)"))
    with pytest.raises(dl.ArgumentError, match="another g"):
        job(source("def g(b, a): return b - a", "y = g(a=3, b=1)"))


def test_logs_and_temporary_files_are_no_inputs(job):
    way = "open('log', 'a').write('.'); y = len(open('log').read()); warnings.warn('quoted')"
    with pytest.warns(UserWarning):
        assert job(source("import warnings", way)) == (1, True)
    Path("log").write_text("more")
    assert job(source("import warnings", way)) == (1, False)


def test_a_copied_job_checks_its_own_files(job, monkeypatch):
    script = source("", "y = int(open('gain.json').read())")
    Path("a").mkdir(), monkeypatch.chdir("a"), write_files(1), job(script)
    shutil.copytree(".", "../b"), monkeypatch.chdir("../b")
    assert job(script) == (1, False)
    write_files(2)
    with pytest.raises(dl.ArgumentError, match=r"other contents in gain\.json"):
        job(script)


@pytest.mark.parametrize("from_a_folder", [False, True])
def test_an_installed_package_counts_by_its_release(from_a_folder, job, monkeypatch):
    def install(gain):
        (about := Path("site-packages", "lab-1.dist-info")).mkdir(parents=True, exist_ok=True)
        (about / "METADATA").write_text(f"Name: lab\nVersion: {1 if from_a_folder else gain}")
        (about / "RECORD").write_text(f"lab.py,sha256={gain if from_a_folder else 0},8")
        (about / "direct_url.json").write_text("{}" if from_a_folder else "")
        (about.parent / "lab.py").write_text(f"GAIN = {gain}")
        monkeypatch.syspath_prepend(about.parent.absolute())
        origins.release.cache_clear(), origins._distributions.cache_clear()

    install(1), job(source("import lab", "y = lab.GAIN")), install(2)
    with pytest.raises(dl.ArgumentError, match="another version of lab"):
        job(source("import lab", "y = lab.GAIN"))


def test_every_way_gives_the_same_hash_in_another_process(job):
    """With another order of sets and another environment, and with the kernels' cache deleted."""
    write_files(1)
    ways = [*WAYS, ("from os import environ", "y = len(environ['PATH'])")]
    ways.append((SIMULATION, "y = 1; sim.copy().run(1 * dl.units.ms, until='cell.x > 5')"))
    Path("jobs.json").write_text(json.dumps([source(*each) for each in ways]))
    code = (
        "import json, distal as dl\n"
        "for k, script in enumerate(json.load(open('jobs.json'))):\n"
        "    exec(script, namespace := {'__name__': '__main__'})\n"
        "    dl.sweep(namespace['f'], {'a': [1]}, store=f'store-{k}')"
    )
    for k, each in enumerate(ways):
        assert job(source(*each), f"store-{k}")[1]
    variables = os.environ | {"PYTHONHASHSEED": "2", "DISTAL_CACHE_DIR": "empty-cache"}
    done = subprocess.run([sys.executable, "-c", code], env=variables, capture_output=True)
    assert (done.stderr, done.stdout) == (b"", b"")


def test_parts_of_a_job_that_lost_the_folder_are_not_used(tmp_path):
    def old(settings, replicas):
        with pytest.raises(dl.SweepError):
            dl.sweep(lambda s, r: 1 / 0, {"a": [1]}, store=tmp_path, version="new")
        return {"y": settings["a"]}

    dl.sweep(old, {"a": [1]}, store=tmp_path, version="old")
    assert dl.sweep(lambda s, r: {"y": -s["a"]}, {"a": [1]}, store=tmp_path, version="new").y == -1


def test_a_store_of_format_1_goes_on_once_it_is_vouched_for(tmp_path):
    """It holds the member with a = 1, which gave y = 10."""
    shutil.copytree(FORMATS / "sweep-hashed-1", store := tmp_path / "store")
    arguments = lambda s, r: {"y": -s["a"]}, {"a": [1, 2]}
    with pytest.raises(dl.ArgumentError, match=r"distal 0\.1.*version='48370b") as refusal:
        dl.sweep(*arguments, store=store)
    for _ in range(2):
        found = dl.sweep(*arguments, store=store, version=str(refusal.value).split("'")[-2])
        assert found["y"].values.ravel().tolist() == [10, -2]
    assert json.loads((store / "sweep.json").read_text())["format"] == 2


def test_a_store_gives_back_any_output_as_it_was(tmp_path):
    def outputs(settings, replicas):
        ones = np.ones((len(replicas), 2))
        about = {"fitted": True, "by": None, "scale_factor": 2, "units": "days since 2020-01-01"}
        labels = {"E/I": ["e", "i"], "day": pd.date_range("2020", periods=2), "on": [False, True]}
        labels["mixed"] = np.array(["a", None], object)
        named = {
            f"by {axis}": xr.DataArray(ones, {axis: ticks}, ["run", axis], attrs=about)
            for axis, ticks in labels.items()
        }
        return named | dict.fromkeys(["rate (1/s)", "#0", "", ".", 3, "3", ("a", 1), "µ"], ones)

    plain = dl.sweep(outputs, {"a": [1, 2]}, batch_size=1)
    for _ in range(2):
        stored = dl.sweep(outputs, {"a": [1, 2]}, batch_size=1, store=tmp_path)
        xr.testing.assert_identical(stored, plain)


@pytest.mark.parametrize(
    "outputs",
    [
        {"member": [1]},
        {"replica": [1]},
        {"y": [[1, 2]], "y_1": [3]},
        {"time": [1], "y": xr.DataArray([[1, 2]], dims=["run", "time"])},
        {"y": xr.DataArray([[1, 2]], dims=["run", "member"])},
        {"y": xr.DataArray([[1, 2]], dims=["run", "a"])},
        pd.DataFrame([[1, 2]], columns=["y", "y"]),
    ],
)
def test_no_output_captures_a_coordinate(outputs):
    with pytest.raises(dl.ArgumentError, match="name"):
        dl.sweep(lambda s, r: outputs, {"a": [1]})
