"""Recorded spikes and trials as Neo objects or an NWB file, for other tools to analyse."""

import datetime
import importlib
import io
import os
import uuid
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from distal.errors import ArgumentError
from distal.storage import refuse_existing, replacing
from distal.units import Floats

if TYPE_CHECKING:
    import xarray as xr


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
            segment.epochs.append(
                neo.Epoch(start, stop - start, units="s", name="trials", array_annotations=columns)
            )
        block.segments.append(segment)
    return block


def write_nwb(
    results: "xr.DataTree",
    path: str | os.PathLike[str],
    *,
    replica: int | None = None,
    trials: pd.DataFrame | None = None,
    overwrite: bool = False,
) -> None:
    """One replica's spikes as the file's units, and its trials. The arguments are `to_neo`'s."""
    pynwb, replicas = _extra("pynwb", "nwb"), _replicas(results)
    refuse_existing(Path(path), overwrite)
    if replica is None and len(replicas) == 1:
        (replica,) = replicas
    if replica is None or replica not in replicas:
        raise ArgumentError(
            f"An NWB file holds one replica, and replica={replica} does not name a recorded one. "
            f"Give a position from {min(replicas)} to {max(replicas)}."
        )
    file = pynwb.NWBFile(
        session_description=f"{_description(results)}, replica id {replicas[replica]}",
        identifier=str(uuid.uuid4()),
        session_start_time=datetime.datetime.now(datetime.UTC),
        notes="\n\n".join(
            f"{name}: {node.attrs['model']}" for name, node in results.children.items()
        ),
    )
    trains = _trains(results, replica)
    file.units = _units(pynwb, trains, float(results.attrs["dt"]))
    if trials is not None:
        start, stop, columns = _trials(trials, results, replica, trains)
        table = pd.DataFrame({"start_time": start, "stop_time": stop} | columns)
        if len(table):
            file.trials = pynwb.epoch.TimeIntervals.from_dataframe(table, "trials")
    content = io.BytesIO()
    with importlib.import_module("h5py").File(content, "w") as target:
        pynwb.NWBHDF5IO(file=target, mode="w").write(file)
    with replacing(Path(path)) as draft:
        draft.write_bytes(content.getvalue())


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
    return pynwb.misc.Units(name="units", id=ids, columns=columns, resolution=dt)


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
    needed = {"time"} | ({"replica"} if len(_replicas(results)) > 1 else set())
    if missing := needed - set(getattr(trials, "columns", ())):
        raise ArgumentError(f"trials must be a DataFrame with the column {missing.pop()!r}.")
    own = trials[trials["replica"] == replica] if "replica" in trials else trials
    own = own.sort_values("time", kind="stable")
    start = own["time"].to_numpy(float)
    stop = own["stop"].to_numpy(float) if "stop" in own else np.append(start, trains[0].stop)[1:]
    if not (stop >= start).all():
        raise ArgumentError("A trial's time is missing, or lies after its end. Give seconds.")
    others = own.drop(columns=["replica", "time", "stop"], errors="ignore")
    numeric = others.select_dtypes(["number", "bool"]).columns
    return (
        start,
        stop,
        {
            str(name): values.to_numpy()
            if name in numeric
            else values.astype("string").to_numpy(str, na_value="")
            for name, values in others.items()
        },
    )
