"""Recorded spikes and trials as Neo objects or an NWB file, for other tools to analyse."""

import datetime
import importlib
import io
import os
import re
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from distal import units
from distal.errors import ArgumentError, require_choice
from distal.storage import free_name, refuse_existing, replacing
from distal.units import Floats

if TYPE_CHECKING:
    import xarray as xr

# NWB insists on a species and an age. These are NCBI's "synthetic construct", and "any age".
_SUBJECT = {
    "species": "http://purl.obolibrary.org/obo/NCBITaxon_32630",
    "sex": "U",
    "age": "P0D/",
    "description": "A simulated network of neurons",
}
# A table's columns share their names with its own datasets and attributes.
_NWB_NAMES = {"id", "start_time", "stop_time", "tags", "timeseries", "meanings_tables"}
_NWB_NAMES |= {"colnames", "description", "namespace", "neurodata_type", "object_id"}


class _Train(NamedTuple):
    population: str
    neuron: int
    times: Floats
    start: float
    stop: float


def to_neo(results: "xr.DataTree", trials: pd.DataFrame | None = None) -> Any:
    """A `neo.Block` with a segment for each replica: a train for each recorded neuron, and trials.

    Args:
        results: From `sim.results()` or `dl.storage.read_results`.
        trials: One row a trial, with its start in seconds as `time`, as the tasks return it. A
            `stop` column ends each; by default a trial lasts until the next, or the run's end.
    """
    neo = _extra("neo", "neo")
    block = neo.Block(description=_description(results), seed=int(results.attrs["seed"]))
    for replica, identity in _replicas(results).items():
        segment, trains = neo.Segment(index=replica, replica_id=identity), _trains(results, replica)
        for each in trains:
            about = {"population": each.population, "neuron": each.neuron}
            span = {"t_start": each.start, "t_stop": each.stop, "units": "s"}
            name = f"{each.population}[{each.neuron}]"
            segment.spiketrains.append(neo.SpikeTrain(each.times, name=name, **span, **about))
        if trials is not None:
            start, stop, columns = _trials(trials, results, replica, trains)
            epoch = neo.Epoch(start, stop - start, units="s", name="trials")
            # Not as keywords, which a column called "self" cannot be.
            epoch.array_annotations.update(columns)
            segment.epochs.append(epoch)
        block.segments.append(segment)
    return block


def write_nwb(
    results: "xr.DataTree",
    path: str | os.PathLike[str],
    *,
    replica: int | None = None,
    trials: pd.DataFrame | None = None,
    descriptions: Mapping[str, str] | None = None,
    subject: Any = None,
    overwrite: bool = False,
    **metadata: Any,
) -> None:
    """One replica's spikes as the file's units, and its trials, which are given as to `to_neo`.

    Args:
        descriptions: What the columns of `trials` mean, by name.
        subject: A `pynwb.file.Subject`, or a dict of its arguments. What a dict leaves out
            describes a simulated network.
        metadata: Arguments of `pynwb.NWBFile`, such as `experimenter`, `institution`, `keywords`
            and `session_start_time`.
    """
    pynwb, replicas = _extra("pynwb", "nwb"), _replicas(results)
    refuse_existing(Path(path), overwrite)
    if replica is None and len(replicas) == 1:
        (replica,) = replicas
    if replica is None or replica not in replicas:
        raise ArgumentError(
            f"An NWB file holds one replica, and replica={replica} does not name a recorded one. "
            f"Give a position from {min(replicas)} to {max(replicas)}."
        )
    about = {
        "session_description": f"{_description(results)}, replica id {replicas[replica]}",
        "experiment_description": "A simulation of a network of spiking neurons",
        "identifier": str(uuid.uuid4()),
        "session_start_time": datetime.datetime.now(datetime.UTC),
        "keywords": ["simulation"],
        "notes": "\n\n".join(f"{name}: {n.attrs['model']}" for name, n in results.children.items()),
    }
    if subject is None or isinstance(subject, Mapping):
        given = dict(subject or {})
        usual = _SUBJECT | {"subject_id": f"seed-{results.attrs['seed']}-id-{replicas[replica]}"}
        if "date_of_birth" in given:
            del usual["age"]
        subject = _built(pynwb.file.Subject, usual | given, "field of the subject")
    file = _built(pynwb.NWBFile, about | metadata | {"subject": subject}, "option")
    trains = _trains(results, replica)
    file.units = _units(pynwb, trains, float(results.attrs["dt"]))
    if trials is not None:
        start, stop, columns = _trials(trials, results, replica, trains)
        for name in descriptions or ():
            require_choice(name, [str(column) for column in trials], "column of the trials")
        if len(start):
            file.trials = _intervals(pynwb, start, stop, columns, descriptions or {})
    content = io.BytesIO()
    with importlib.import_module("h5py").File(content, "w") as target:
        pynwb.NWBHDF5IO(file=target, mode="w").write(file)
    with replacing(Path(path)) as draft:
        draft.write_bytes(content.getvalue())


def _built(kind: Any, arguments: dict[str, Any], what: str) -> Any:
    known = [
        each["name"] for each in importlib.import_module("hdmf.utils").get_docval(kind.__init__)
    ]
    for name in arguments:
        require_choice(name, known, what)
    try:
        return kind(**arguments)
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"NWB does not accept this metadata. {error}") from None


def _intervals(
    pynwb: Any, start: Floats, stop: Floats, columns: dict[str, Any], meanings: Mapping[str, str]
) -> Any:
    """A column whose name NWB needs or forbids gets one like it, and its description says so."""
    column = pynwb.core.VectorData
    found = [
        column(name="start_time", description="In seconds", data=start),
        column(name="stop_time", description="In seconds", data=stop),
    ]
    # A name that ends in _index marks the ends of another column's rows.
    taken = _NWB_NAMES | set(dir(pynwb.epoch.TimeIntervals))
    taken |= {f"{name}_index" for name in (*taken, *columns)}
    for name, values in columns.items():
        stored = re.sub(r"[/:\\\0]|^\.*$", "_", name)
        stored = free_name(stored, taken | (columns.keys() - {name}))
        taken |= {stored, f"{stored}_index"}
        meaning = meanings.get(name, "From the table of trials")
        meaning += f" (its own name is {name!r})" if stored != name else ""
        found.append(column(name=stored, description=meaning, data=values))
    return pynwb.epoch.TimeIntervals(
        name="trials", description="The task's trials", id=np.arange(len(start)), columns=found
    )


def _units(pynwb: Any, trains: list[_Train], dt: float) -> Any:
    # Whole columns at once: adding units one by one takes time that grows with their square.
    columns = []
    for name, description, data, lengths in (
        (
            "spike_times",
            "In seconds",
            np.concatenate([t.times for t in trains]),
            [len(t.times) for t in trains],
        ),
        (
            "obs_intervals",
            "When recorded",
            np.array([(t.start, t.stop) for t in trains]),
            [1] * len(trains),
        ),
        ("population", "The population's name", [t.population for t in trains], None),
        ("neuron", "The index within the population", [t.neuron for t in trains], None),
    ):
        columns.append(
            values := pynwb.core.VectorData(name=name, description=description, data=data)
        )
        if lengths:
            ends = np.cumsum(lengths)
            columns.append(pynwb.core.VectorIndex(name=f"{name}_index", data=ends, target=values))
    ids = list(range(len(trains)))
    return pynwb.misc.Units(
        name="units", description="The recorded neurons", id=ids, columns=columns, resolution=dt
    )


def _extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise ArgumentError(
            f"This needs {module}. Install distal with its '{extra}' extra."
        ) from None


def _description(results: "xr.DataTree") -> str:
    return f"Simulated by distal {results.attrs['distal_version']}, seed {results.attrs['seed']}"


def _spiking(results: "xr.DataTree") -> dict[str, Any]:
    nodes = {name: n for name, n in getattr(results, "children", {}).items() if "spikes" in n}
    if not nodes:
        raise ArgumentError("Give sim.results() of a simulation with record=['name.spikes'].")
    return nodes


def _replicas(results: "xr.DataTree") -> dict[int, int]:
    """The id at each recorded position."""
    found: dict[int, int] = {}
    for node in _spiking(results).values():
        found |= node["spiking_id"].to_series().to_dict()
    return dict(sorted(found.items()))


def _trains(results: "xr.DataTree", replica: int) -> list[_Train]:
    trains = []
    for name, node in _spiking(results).items():
        if replica not in node["spiking_replica"]:
            continue
        about = node.to_dataset().sel(spiking_replica=replica)
        own = slice(*node["spike_replica"].values.searchsorted([replica, replica + 1]))
        neurons = node["spike_neuron"].values[own]
        order = np.argsort(neurons, kind="stable")
        recorded = about["spiking_neuron"].values[about["spiking_recorded"].values]
        times = np.split(
            node["spikes"].values[own][order], neurons[order].searchsorted(recorded[1:])
        )
        span = float(about["spiking_start"]), float(about["spiking_stop"])
        trains += [
            _Train(name, int(k), each, *span) for k, each in zip(recorded, times, strict=True)
        ]
    return trains


def _trials(
    trials: pd.DataFrame, results: "xr.DataTree", replica: int, trains: list[_Train]
) -> tuple[Floats, Floats, dict[str, Any]]:
    if isinstance(trials, pd.DataFrame):
        levels = [n for n in trials.index.names if n is not None and n not in trials.columns]
        trials = (trials.reset_index(levels) if levels else trials).reset_index(drop=True)
        trials = trials.set_axis([str(name) for name in trials.columns], axis="columns")
        if not trials.columns.is_unique:
            repeated = trials.columns[trials.columns.duplicated()][0]
            raise ArgumentError(f"trials has several columns called {repeated!r}. Rename one.")
    needed = {"time"} | ({"replica"} if len(_replicas(results)) > 1 else set())
    if missing := needed - set(getattr(trials, "columns", ())):
        raise ArgumentError(f"trials must be a DataFrame with the column {missing.pop()!r}.")
    own = trials[trials["replica"] == replica] if "replica" in trials else trials
    own = own.sort_values("time", kind="stable")
    start = _seconds(own["time"])
    stop = _seconds(own["stop"]) if "stop" in own else np.append(start, trains[0].stop)[1:]
    if not (stop >= start).all():
        raise ArgumentError("A trial's time is missing, or lies after its end. Give seconds.")
    others = own.drop(columns=["replica", "time", "stop"], errors="ignore")
    return start, stop, {str(name): _plain(values) for name, values in others.items()}


def _seconds(column: "pd.Series[Any]") -> Floats:
    if any(hasattr(value, "units") for value in column.head(1)):
        return units.magnitude(list(column), units.SECOND, f"The trials' {column.name}")
    if column.dtype.kind == "m":
        return np.asarray(column.dt.total_seconds())
    return pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)


def _plain(column: "pd.Series[Any]") -> Any:
    """Numbers, with NaN where one is missing, or else text."""
    if column.dtype.kind not in "biuf":
        return column.astype("string").to_numpy(str, na_value="")
    return column.to_numpy(float, na_value=np.nan) if column.hasnans else column.to_numpy()
