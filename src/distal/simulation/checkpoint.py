"""What a checkpoint holds. Values go by name, so that it does not depend on a kernel's layout."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from distal import units
from distal.compiler import Plan
from distal.compiler.layout import DETAIL, FAILED, REASON, STATUS, UNCHECKED
from distal.devices import Device
from distal.equations import Place
from distal.errors import ArgumentError
from distal.network import describe, is_own_rule, rebuild
from distal.runtime.basics import NOT_A_COUNT
from distal.simulation.arguments import Grid
from distal.simulation.buffers import frozen
from distal.simulation.engine import Engine
from distal.simulation.memory import Memory
from distal.simulation.stream import Stream, find_folder
from distal.simulation.wiring import Tables
from distal.storage import (
    digest,
    read_checkpoint,
    read_checkpoint_label,
    write_checkpoint,
)

_CHECKS = [REASON, DETAIL, UNCHECKED]


def save(
    engine: Engine, draw_calls: Counter[str], state: dict[str, Any], path: Path, overwrite: bool
) -> None:
    memory, stream = engine.memory, engine.stream
    definition = {
        "network": describe(memory.plan.network),
        "dt": memory.grid.dt,
        "precision": memory.plan.precision,
        "seed": memory.seed,
        "initial_seed": memory.initial_seed,
        "replicas": memory.identities,
    }
    label = digest(definition, "The network")
    if path.exists() and not overwrite and read_checkpoint_label(path) != label:
        raise ArgumentError(
            f"{path} exists, and is not a checkpoint of this network, seed and replicas. Choose "
            "another name, or pass overwrite=True."
        )
    running = {
        "clocks": memory.clocks,
        "failed": memory.counters[:, STATUS] == FAILED,
        "checks": memory.counters[:, _CHECKS],
        "unshared": [tuple(place) for place in memory.plan.unshared],
        "wiring": {
            name: tuple(wiring.tables)
            for name, wiring in memory.wiring.items()
            if wiring.is_drawn or is_own_rule(memory.plan.network.projections[name].rule)
        },
        "parameters": {place[:2]: value for place, value in memory.parameters.items()},
        "variables": {
            place[:2]: np.asarray(memory.view(place)) for place in memory.stored_places()
        },
        **{name: part.saved() for name, part in engine.parts.items()},
        "stream": stream and (str(stream.folder), stream.last),
        "stream_from_job": stream and stream.whereabouts(path),
        "draw_calls": draw_calls,
        "state": state,
    }
    write_checkpoint(definition | running, label, path)
    if stream:
        stream.settle()


def load(
    path: Path, threads: int, device: Device, folder: Path | None
) -> tuple[Engine, Counter[str], dict[str, Any]]:
    saved = read_checkpoint(path)
    unshared = [Place(*place) for place in saved["unshared"]]
    drawn = {name: Tables(*map(_frozen, tables)) for name, tables in saved["wiring"].items()}
    counts = {name: tables.starts[:, -1] for name, tables in drawn.items()}
    memory = Memory(
        Plan(rebuild(saved["network"], counts), saved["precision"], saved["dt"], unshared),
        Grid(units.attach(saved["dt"], units.SECOND)),
        saved["initial_seed"],
        saved["replicas"],
        device,
        drawn,
    )
    memory.seed, memory.clocks[:] = saved["seed"], saved["clocks"]
    memory.counters[saved["failed"], STATUS] = FAILED
    memory.counters[:, _CHECKS] = saved.get("checks", [0, 0, 1])
    for name, values in saved["parameters"].items():
        memory.parameters[Place(*name)] = np.ascontiguousarray(values, np.float64)
    _restore_variables(memory, saved["variables"])
    engine = Engine(memory, threads)
    for name, part in engine.parts.items():
        part.restore(saved[name])
    if saved["stream"]:
        place, last = saved["stream"]
        folder = folder or find_folder(path, Path(place), last, saved.get("stream_from_job"))
        engine.stream = Stream(memory, engine.recorders, folder, last)
    elif folder:
        raise ArgumentError(f"The simulation in {path} does not stream. Leave stream= out.")
    return engine, saved["draw_calls"], saved["state"]


def _frozen(table: Any) -> Any:
    return None if table is None else frozen(table)


def _restore_variables(memory: Memory, saved: dict[tuple[str, str], Any]) -> None:
    """Format 1 held every variable as a real number, and had other hidden ones for some models."""
    for place in memory.stored_places():
        view, values = memory.view(place), saved.get(place[:2])
        if values is None:
            values = np.array(memory.plan.populations[place.group].hidden[place.name])
        if memory.plan.names.number_type(place.symbol) == "boolean":
            values = values != 0
        elif view.dtype == np.int64 and values.dtype != np.int64:
            fits = abs(values) < 2.0**63
            values = np.where(fits, np.where(fits, values, 0).astype(np.int64), NOT_A_COUNT)
        view[:] = values
