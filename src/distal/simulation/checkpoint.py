"""What a checkpoint holds. Values go by name, so that it does not depend on a kernel's layout."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from distal import units
from distal.compiler import Plan
from distal.equations import Place
from distal.errors import ArgumentError
from distal.network import describe, is_own_rule, rebuild
from distal.runtime import tiles
from distal.simulation.arguments import Grid
from distal.simulation.devices import Device
from distal.simulation.engine import Engine
from distal.simulation.memory import Memory
from distal.simulation.players import Player
from distal.simulation.recording import Record, SampleRecorder
from distal.simulation.schedule import Events
from distal.simulation.stream import Stream, find_folder
from distal.simulation.wiring import Tables
from distal.storage import (
    digest,
    free_name,
    read_checkpoint,
    read_checkpoint_label,
    write_checkpoint,
)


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
        "failed": memory.counters[:, tiles.STATUS] == tiles.FAILED,
        "unshared": [tuple(place) for place in memory.plan.unshared],
        "wiring": {
            name: tuple(wiring.tables)
            for name, wiring in memory.wiring.items()
            if wiring.is_drawn or is_own_rule(memory.plan.network.projections[name].rule)
        },
        "players": {place[:2]: vars(player) for place, player in engine.players.items()},
        "parameters": {place[:2]: value for place, value in memory.parameters.items()},
        "variables": {place[:2]: np.asarray(memory.view(place)) for place in _stored(memory)},
        "in_flight": {name: engine.queues.in_flight(name) for name in engine.queues.rings},
        "scheduled": [vars(each) | {"place": each.place[:2]} for each in engine.schedule.pending()],
        "recorders": _recorders(engine),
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
    drawn = {name: Tables(*tables) for name, tables in saved["wiring"].items()}
    counts = {name: tables.starts[:, -1] for name, tables in drawn.items()}
    memory = Memory(
        Plan(rebuild(saved["network"], counts), saved["precision"], unshared),
        Grid(units.attach(saved["dt"], units.SECOND)),
        saved["initial_seed"],
        saved["replicas"],
        device,
        drawn,
    )
    memory.seed, memory.clocks[:] = saved["seed"], saved["clocks"]
    memory.counters[saved["failed"], tiles.STATUS] = tiles.FAILED
    memory.parameters = {Place(*name): value for name, value in saved["parameters"].items()}
    for place in _stored(memory):
        memory.view(place)[:] = saved["variables"][place[:2]]
    engine = Engine(memory, threads)
    engine.players = {Place(*name): Player(**parts) for name, parts in saved["players"].items()}
    engine.queues.resume(saved["in_flight"])
    for events in saved["scheduled"]:
        engine.schedule.add(Events(**events | {"place": Place(*events["place"])}))
    _restore_recorders(engine, saved["recorders"])
    if saved["stream"]:
        place, last = saved["stream"]
        folder = folder or find_folder(path, Path(place), last, saved.get("stream_from_job"))
        engine.stream = Stream(memory, engine.recorders, folder, last)
    elif folder:
        raise ArgumentError(f"The simulation in {path} does not stream. Leave stream= out.")
    return engine, saved["draw_calls"], saved["state"]


def _stored(memory: Memory) -> list[Place]:
    columns = [(name, c) for name, plan in memory.plan.projections.items() for c in plan.columns]
    return [Place(*name) for name in (*memory.layout.fields, *columns)]


def _recorders(engine: Engine) -> dict[str, Any]:
    recorders, cells = engine.recorders, engine.memory.layout.neurons
    logged = recorders.logged()
    return {
        "spikes": {
            group: (
                began,
                recorders.listen[:, cells[group].cells],
                *recorders.spikes(group, logged),
            )
            for group, began in recorders.spiking.items()
        },
        "samples": [
            (each.place[:2], _options(each), each.every, each.cursors, each.used())
            for each in recorders.samplers
        ],
    }


def _options(recorder: SampleRecorder) -> dict[str, Any]:
    sampler = recorder.sampler
    average = (recorder.axis,) * sampler.sums_elements + ("time",) * sampler.sums_steps
    picks = {"replicas": recorder.rows, f"{recorder.axis}s": recorder.picked}
    return picks | {"average": average, "label": recorder.label}


def _restore_recorders(engine: Engine, saved: dict[str, Any]) -> None:
    recorders, layout, entries = engine.recorders, engine.memory.layout, []
    for group, (began, listen, rows, neurons, steps) in saved["spikes"].items():
        recorders.spiking[group] = began
        recorders.listen[:, layout.neurons[group].cells] = listen
        cells = rows * layout.neuron_count + layout.neurons[group].offset + neurons
        entries.append(np.stack([steps, cells], axis=1))
    recorders.refill(np.concatenate([recorders.logged(), *entries]))
    for name, options, every, cursors, samples in saved["samples"]:
        period = units.attach(engine.memory.grid.seconds(every), units.SECOND)
        # Format 1 let a recorder have a name that the results need.
        options["label"] = free_name(options["label"], recorders.taken(name[0]))
        recorders.add_samples(Place(*name), Record(".".join(name), every=period, **options))
        recorder = recorders.samplers[-1]
        recorder.cursors, recorder.samples = cursors, np.ascontiguousarray(samples)
