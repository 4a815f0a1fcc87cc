"""`Simulation`: the public face of a running network."""

import copy
import os
import secrets
from collections import Counter
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from distal import units
from distal.compiler import FIRING_RATE, Plan
from distal.compiler.layout import FAILED, RUNNING, STATUS
from distal.equations import Place
from distal.errors import ArgumentError, require_choice, suggest
from distal.network import Network, refuse_ambiguities
from distal.simulation import access, checkpoint, failures, options
from distal.simulation.arguments import Integers, one_each, pick_rows, table
from distal.simulation.draws import Draws
from distal.simulation.engine import Engine
from distal.simulation.explanation import account
from distal.simulation.initial import InitialValues
from distal.simulation.memory import Memory
from distal.simulation.results import labelled, synapse_table
from distal.simulation.run import Run, spiking_population
from distal.simulation.schedule import Events
from distal.simulation.selection import Record, element_axis, pick
from distal.simulation.stream import Stream
from distal.storage import merged

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


class Simulation:
    """Replicas of a network, each with its own wiring, noise and clock. See docs/simulation.md.

    Args:
        dt: The time step.
        seed: Decides every random number. By default one is drawn, and kept in `seed`.
        replicas: A count, or a list of ids. A replica's wiring and noise follow from its id.
            Everywhere else, replicas are counted by their position in this list.
        record: Names such as ``"cells.spikes"`` and ``"cells.v"``, or `Record` objects.
        precision: "float64" or "float32".
        threads: By default, the cores available. Results do not depend on it.
        device: "cpu", the default, or "cuda" for an NVIDIA GPU.
        stream: A new folder to write recordings to as they come, so that memory stays flat.
    """

    state: dict[str, Any]
    """Free for the task's own use. `copy` copies it."""

    def __init__(
        self,
        network: Network,
        *,
        dt: Any = None,
        seed: int | None = None,
        replicas: int | Iterable[int] = 1,
        record: str | Record | Iterable[str | Record] | None = None,
        precision: str = "float64",
        threads: int | None = None,
        device: str | None = None,
        stream: str | os.PathLike[str] | None = None,
        **unknown: Any,
    ) -> None:
        for name in unknown:
            known = ("dt", "seed", "replicas", "record", "precision", "threads", "device", "stream")
            advice = "It belongs to dl.Model." if name == "method" else suggest(name, known)
            raise ArgumentError(f"Simulation has no option {name!r}. {advice}")
        if not isinstance(network, Network) or not network.populations:
            raise ArgumentError(
                "A Simulation needs a dl.Network with a population: net = dl.Network(); "
                f"net.add('cells', model). It got {network!r}."
            )
        refuse_ambiguities(network)
        require_choice(precision, ("float64", "float32"), "precision")
        threads, grid = options.check_threads(threads), options.check_step(network, dt)
        seed = secrets.randbits(32) if seed is None else options.check_seed(seed)
        identities, where = options.check_replicas(replicas), options.check_device(device)
        memory = Memory(Plan(network, precision, grid.dt), grid, seed, identities, where)
        for group in network.models:
            access.check_parameters(memory, group)
        self._start(Engine(memory, threads), Counter(), {})
        self._initial.restore(memory, memory.all_rows)
        self.record(*options.listed(record))
        if stream is not None:
            self._stream_to(
                Stream.new(memory, self._engine.recorders, options.check_path(stream, "stream"))
            )

    def _start(self, engine: Engine, draw_calls: Counter[str], state: dict[str, Any]) -> None:
        self._engine, self._memory = engine, engine.memory
        self._initial = InitialValues(engine.memory.plan)
        self._draw_calls, self.state = draw_calls, state

    def _stream_to(self, stream: Stream) -> None:
        self._engine.stream = stream
        stream.flush_at_the_end_of(self)

    @property
    def t(self) -> Any:
        """Each replica's time."""
        return units.attach(self._memory.grid.seconds(self._memory.clocks), units.SECOND)

    @property
    def dt(self) -> Any:
        return units.attach(self._memory.grid.dt, units.SECOND)

    @property
    def seed(self) -> int:
        return self._memory.seed

    @property
    def replicas(self) -> Integers:
        """The replicas' ids."""
        return self._memory.identities.copy()

    def run(
        self,
        duration: Any,
        until: str | None = None,
        *,
        progress: Callable[[float], object] | None = None,
    ) -> Run:
        """Advance by one duration, or by one for each replica.

        Args:
            until: A condition on populations of size 1. A replica stops as soon as it holds.
            progress: Called now and then with the fraction done, ending with 1.

        Raises:
            NumericalError: If replicas turned non-finite or unstable. The others finish first.
        """
        memory, engine = self._memory, self._engine
        steps = memory.grid.steps(duration, "The duration")
        steps = one_each(steps, len(memory.identities), "The duration", "a replica")
        status = memory.counters[:, STATUS]
        if status.any():
            frozen = failures.still_broken(memory, np.flatnonzero(status == FAILED))
            status[:], status[frozen] = RUNNING, FAILED
        run = Run(engine, lambda: engine.advance(memory.clocks + steps, until, progress))
        if len(failed := np.flatnonzero(status == FAILED)):
            raise failures.report(memory, failed, run)
        return run

    def __getitem__(self, name: str) -> Any:
        return self.read(name)

    def __setitem__(self, name: str, value: Any) -> None:
        self.write(name, value)

    def read(
        self, name: str, *, neurons: Any = None, synapses: Any = None, replicas: Any = None
    ) -> Any:
        """A read-only snapshot, shaped (replica, element). Only what is picked is computed.

        `neurons` or `synapses` is one list of indices, or one row for each replica.
        """
        memory, (place, unit) = self._memory, self._find(name)
        if memory.plan.is_random(place.group, place.name):
            raise ArgumentError(f"{name} is drawn afresh in each step. Record it to see it.")
        if memory.plan.summed and memory.plan.reads_sums(memory.plan.reading(*place[:2])):
            self._engine.update_sums()
        rows = pick_rows(replicas, len(memory.identities))
        elements = pick(memory, place, rows, neurons, synapses)
        values = access.read(memory, place, memory.select(place, rows, elements))
        values.flags.writeable = False
        return units.attach(values, unit)

    def write(
        self,
        name: str,
        value: Any,
        *,
        neurons: Any = None,
        synapses: Any = None,
        replicas: Any = None,
    ) -> None:
        """Set a variable or parameter now. The elements are picked as in `read`."""
        memory, (place, unit) = self._memory, self._find(name, writing=True)
        rows, what = pick_rows(replicas, len(memory.identities)), f"The value for {name}"
        elements = pick(memory, place, rows, neurons, synapses)
        shape = len(rows), self._width(place, elements)
        axes = "replica", element_axis(memory, place.group)
        values = table(units.magnitude(value, unit, what), shape, what, axes)
        access.write(memory, place, memory.select(place, rows, elements), values, what)

    def schedule(
        self,
        name: str,
        *,
        add: Any = None,
        set: Any = None,
        after: Any = 0,
        neurons: Any = None,
        synapses: Any = None,
        replicas: Any = None,
    ) -> None:
        """Change a variable or parameter at the start of the step that begins `after` from now.

        By default there is one event for each replica. With `replicas`, there is one for each of
        its entries. `after` has one entry an event, and `neurons` and the value one row an event;
        each can also be given once for all.
        """
        memory, (place, unit) = self._memory, self._find(name, writing=True)
        if (add is None) == (set is None):
            raise ArgumentError(f"Scheduling {name} needs exactly one of add= and set=.")
        what = f"The value scheduled for {name}"
        values = units.magnitude(set if add is None else add, unit, what)
        # As in a write, the NaN that pads a replica's synapses may be given back.
        padded = place.group in memory.wiring and values.ndim == 2
        access.require_finite(memory, place, values[~np.isnan(values)] if padded else values, what)
        rows, steps = pick_rows(replicas, len(memory.identities)), memory.grid.steps(after, "after")
        if len(rows) == 1:
            lines = options.count_rows(neurons if synapses is None else synapses)
            rows = rows.repeat(steps.size if steps.size != 1 else lines)
        each = "a replica; for other counts pass replicas= too" if replicas is None else "an event"
        steps = memory.clocks[rows] + one_each(steps, len(rows), "after", each)
        elements = pick(memory, place, rows, neurons, synapses)
        shape = len(rows), self._width(place, elements)
        if (
            values.ndim == 1
            and shape[1] == 1
            and (replicas is not None or len(memory.identities) == 1)
        ):
            values = values[:, None]
        axes = "replica" if replicas is None else "row", element_axis(memory, place.group)
        values = table(values, shape, what, axes)
        values = np.broadcast_to(values, (len(rows), values.shape[1]))
        elements = None if elements is None else np.broadcast_to(elements, shape)
        self._engine.schedule.add(
            Events(place, np.full(len(rows), add is None), rows, steps, elements, values)
        )

    def play(self, name: str, values: Any, every: Any = None) -> None:
        """Set a neuron's variable to one frame after another, starting now. The last one stays.

        Args:
            values: Shaped (time,), (time, neuron) or (replica, time, neuron). They take the place
                of any that are still playing into this variable.
            every: The time between frames. The default is every step.
        """
        memory, (place, unit) = self._memory, self._find(name, writing=True)
        is_bounded = place.name in memory.plan.names.models[place.group].limits
        if place in memory.parameters or place.group in memory.wiring or is_bounded:
            raise ArgumentError(
                f"{name} is a parameter, a synapse's or bounded, so it cannot be played into. "
                "Declare a variable of the neuron as 'name : unit', or use schedule."
            )
        what, steps = f"The array for {name}", memory.grid.period(every)
        self._engine.players.start(place, units.magnitude(values, unit, what), steps, what)

    def record(self, *records: str | Record | Iterable[str | Record]) -> None:
        """Start more recorders, for example once the wiring shows which synapse to follow."""
        for given in (each for listed in records for each in options.listed(listed)):
            record = given if isinstance(given, Record) else Record(given)
            group, _, variable = str(record.name).partition(".")
            if variable == "spikes":
                self._engine.recorders.add_spikes(spiking_population(self._memory, group), record)
            elif variable == FIRING_RATE:
                place = Place(spiking_population(self._memory, group), variable)
                self._engine.recorders.add_samples(place, record)
            else:
                self._engine.recorders.add_samples(self._find(record.name)[0], record)

    def reset(self, keep: str | Iterable[str] | None = None, *, replicas: Any = None) -> None:
        """Restore initial values, and drop spikes in flight and scheduled changes.

        `keep` names variables, or whole populations and projections, to leave as they are.
        Parameters and recordings stay. Clocks and noise never rewind.
        """
        memory = self._memory
        groups = memory.plan.names.models
        kept = [
            Place(n, "") if str(n) in groups else self._find(n)[0] for n in options.listed(keep)
        ]
        rows = pick_rows(replicas, len(memory.identities))
        self._initial.restore(memory, rows, kept)
        for part in self._engine.parts.values():
            part.reset(rows)

    def copy(self, *, seed: int | None = None) -> "Simulation":
        """An independent branch. With a `seed`, its noise and task draws are new from here on.

        A branch of a streaming simulation records to memory, from this moment.
        """
        branch = copy.deepcopy(self)
        if seed is not None:
            branch._memory.seed = options.check_seed(seed)
        return branch

    def __copy__(self) -> "Simulation":
        return self.copy()

    def __reduce__(self) -> NoReturn:
        raise TypeError("A Simulation cannot be pickled. Use sim.save() and Simulation.load().")

    def __deepcopy__(self, memo: dict[int, Any]) -> "Simulation":
        self.flush()
        branch = memo[id(self)] = object.__new__(type(self))
        memo[id(self._engine.stream)] = None
        vars(branch).update(copy.deepcopy(vars(self), memo))
        if self._engine.stream:
            for began in branch._engine.recorders.spikes.began.values():
                np.maximum(began, self._memory.clocks, out=began)
        return branch

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a checkpoint, atomically. It holds everything, `state` included.

        It replaces a checkpoint of the same network, seed and replicas, and any other file only
        with `overwrite`.
        """
        self.flush()
        checkpoint.save(
            self._engine,
            self._draw_calls,
            self.state,
            options.check_path(path, "A checkpoint"),
            overwrite,
        )

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        threads: int | None = None,
        device: str | None = None,
        stream: str | os.PathLike[str] | None = None,
    ) -> "Simulation":
        """Go on from a checkpoint, bit for bit. `stream` says where its streamed folder is now."""
        sim, folder = (
            cls.__new__(cls),
            None if stream is None else options.check_path(stream, "stream"),
        )
        sim._start(
            *checkpoint.load(
                options.check_path(path, "A checkpoint"),
                options.check_threads(threads),
                options.check_device(device),
                folder,
            )
        )
        if sim._engine.stream:
            sim._stream_to(sim._engine.stream)
        return sim

    def flush(self) -> None:
        """When streaming, write what has been recorded to disk now."""
        if self._engine.stream:
            self._engine.stream.flush()

    def random(self, name: str) -> Draws:
        """A stream of random numbers for the task. The same name continues the same stream."""
        if not isinstance(name, str):
            raise ArgumentError(f"A random stream is named by text, but got {name!r}.")
        return Draws(self.seed, name, self._memory.identities, self._draw_calls)

    def on_grid(self, times: Any) -> Any:
        """The times, rounded to whole steps."""
        grid = self._memory.grid
        steps = np.rint(units.magnitude(times, units.SECOND, "The time") * grid.steps_per_second)
        return units.attach(grid.seconds(steps)[()], units.SECOND)

    def spikes(self, name: str) -> "pd.DataFrame":
        """Columns `replica`, `neuron`, `step` and `time` (seconds), by replica and then time."""
        recorders, stream = self._engine.recorders, self._engine.stream
        name = spiking_population(self._memory, name)
        spikes = stream.spikes(name) if stream else recorders.spikes.of(name)
        return spikes.table(self._memory.grid)

    def synapses(self, name: str) -> "pd.DataFrame":
        """Columns `replica`, `synapse`, and `pre` and `post` as indices in their populations.

        Where each synapse has its own delay, `delay` gives it in seconds.
        """
        return synapse_table(self._memory, require_choice(name, self._memory.wiring, "projection"))

    def results(self) -> "xr.DataTree":
        """All recordings so far: ``results[group][variable]`` is (replica, time, element)."""
        stream, everyone = self._engine.stream, np.ones(len(self._memory.state), dtype=bool)
        latest = labelled(self._memory, self._engine.recorders, everyone)
        return merged([*stream.written(), latest]) if stream else latest

    def explain(self, *, ir: bool = False) -> str:
        """The method of each model and the memory needed; with `ir`, also the kernel's code."""
        return account(self._engine, ir)

    def _find(self, name: str, *, writing: bool = False) -> tuple[Place, units.Unit]:
        models = self._memory.plan.names.models
        group, _, variable = str(name).partition(".")
        if group not in models or variable not in models[group].units:
            if variable == "spikes":
                raise ArgumentError(f"Spikes are not a variable. Call sim.spikes({group!r}).")
            groups = [group] if group in models else models
            known = [f"{g}.{v}" for g in groups for v in models[g].units]
            raise ArgumentError(
                f"There is no variable or parameter {name!r}. {suggest(name, known)}"
            )
        definition = models[group].definitions.get(variable)
        if writing and definition and definition.kind == "subexpression":
            raise ArgumentError(f"{name} is a subexpression. Change what it is computed from.")
        if writing and Place(group, variable) in self._memory.plan.summed:
            raise ArgumentError(f"{name} is a sum over synapses. Change what it is computed from.")
        return Place(group, variable), models[group].units[variable]

    def _width(self, place: Place, elements: Integers | None) -> int:
        return self._memory.size(place.group, place.name) if elements is None else elements.shape[1]
