"""Reads and writes of variables and parameters, between runs."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sympy import Expr, Symbol

from distal.compiler import Errands, type_of_reading
from distal.compiler.layout import UNCHECKED
from distal.equations import Place, Role, evaluate
from distal.errors import ArgumentError
from distal.runtime.basics import NOT_A_COUNT
from distal.simulation.arguments import Integers
from distal.simulation.memory import Array, Memory, Selection
from distal.units import Floats

# Float32 stalls at 6e-8 / z of where a variable is heading, if that decays by z a step.
_SLOWEST_FLOAT32_DECAY = 1e-5


def read(memory: Memory, place: Place, selection: Selection) -> Array:
    """As integers or truths if it is declared so, unless some are missing or not finite."""
    plan = memory.plan
    width = memory.size(*place[:2]) if selection.elements is None else selection.elements.shape[1]
    shape = len(selection.rows), width
    if place in memory.parameters:
        values = np.empty(shape)
        values[:] = selection.of(memory.parameters[place])
    elif (reading := plan.reading(place.group, place.name)).is_Symbol and reading == place.symbol:
        stored = memory.view(place)
        values = np.empty(shape, stored.dtype)
        values[:] = selection.of(stored)
    else:
        values = np.empty(shape, type_of_reading(plan, place).dtype)
        picks_all = selection.elements is None
        picked = (
            np.zeros((1, 1), np.int64) if picks_all else np.asarray(selection.elements, np.int64)
        )
        given = {"result": values, "picked": picked, "picks all": int(picks_all)}
        memory.run(memory.kernels.errand(Errands.read, place), selection.rows, given)
    is_missing = ~memory.exists(place, selection)
    if values.dtype == np.int64:
        is_missing = is_missing | (values == NOT_A_COUNT)
    if is_missing.any():
        return np.where(is_missing, np.nan, values)
    kind = plan.names.number_type(place.symbol)
    if kind == "real" or not np.isfinite(values).all():
        return values
    return values.astype(np.int64 if kind == "integer" else bool)


def write(memory: Memory, place: Place, selection: Selection, values: Floats, what: str) -> None:
    """Nothing changes if the values are refused."""
    exists = memory.exists(place, selection)
    present = fitted(memory, place, np.where(exists, values, 0), what)
    memory.sums_are_stale = True
    if place in memory.plan.probed:
        memory.counters[selection.rows, UNCHECKED] = 1
    if place in memory.parameters:
        _write_parameter(memory, place, selection, present)
        return
    if place.name in memory.plan.names.models[place.group].limits:
        _require_within_bounds(memory, place, selection, np.where(exists, present, np.nan), what)
    if place.group in memory.wiring:
        _rebase(memory, place.group, selection.rows)
        if home := memory.plan.projections[place.group].shared.get(place.symbol):
            if values.shape[1] == 1 and _picks_all(memory, selection):
                memory.view(home)[selection.rows] = values
                return
            memory.unshare(place)
    selection.put(memory.view(place), present)


def fitted(memory: Memory, place: Place, values: Floats, what: str) -> Floats:
    """As an assignment would leave them: an integer loses its fraction, and a truth is 0 or 1."""
    require_finite(memory, place, values, what)
    kind = memory.plan.names.number_type(place.symbol)
    return (
        values if kind == "real" else np.trunc(values) if kind == "integer" else 1.0 * (values != 0)
    )


def require_finite(memory: Memory, place: Place, values: Floats, what: str) -> None:
    is_integer = memory.plan.names.number_type(place.symbol) == "integer"
    largest = 2.0**53 - 1 if is_integer else float(np.finfo(memory.plan.precision).max)
    if not (usable := abs(values) <= largest).all():
        wanted = "below 2**53 in size" if is_integer else "finite"
        raise ArgumentError(f"{what} must be {wanted}, but holds {values[~usable].flat[0]}.")


def bounds(memory: Memory, place: Place, selection: Selection) -> list[Any]:
    ends = zip(memory.plan.names.bounds(place.symbol), (-np.inf, np.inf), strict=True)
    return [far if end is None else memory.evaluate(end, selection) for end, far in ends]


def check_parameters(memory: Memory, group: str) -> None:
    everyone = Selection(group, memory.all_rows)
    _check_times(memory, group, lambda expression: memory.evaluate(expression, everyone))
    for name in memory.plan.names.models[group].limits:
        low, high = bounds(memory, Place(group, name), everyone)
        if np.any(low > high):
            raise ArgumentError(f"The lower bound of {group}.{name} is above the upper. Swap them.")


def check_scheduled(memory: Memory, place: Place, values: Floats, replaces: Array) -> None:
    """What can be told now about a parameter's later values. Bounds are checked when they move."""
    first = Selection(place.group, memory.all_rows[:1], np.zeros((1, 1), np.int64))
    later = values + np.where(replaces, 0, first.of(memory.parameters[place])[0, 0])[:, None]

    def lookup(symbol: Symbol) -> Any:
        return later if symbol == place.symbol else memory.evaluate(symbol, first)

    # An addition can bring a value below 0 only together with others, which are not known here.
    _check_times(memory, place.group, lambda expression: abs(evaluate(expression, lookup)))


def _check_times(memory: Memory, group: str, value_of: Callable[[Expr], Any]) -> None:
    plan = memory.plan
    if group in plan.populations and (seconds := plan.names.refractory_time(group)) is not None:
        memory.grid.steps_in(value_of(seconds), f"The refractory time of {group!r}")
    for variable, decay in plan.storage.decays.items():
        speeds = abs(value_of(decay)) if variable.group == group else 0
        if np.any((speeds > 0) & (speeds < _SLOWEST_FLOAT32_DECAY)):
            raise ArgumentError(
                f"With this value {variable.symbol} would change too slowly for float32 to follow. "
                "Give the model itself such a value, which keeps the variable in float64, or use "
                "precision='float64'."
            )


def _write_parameter(memory: Memory, place: Place, selection: Selection, values: Floats) -> None:
    old, is_pinned = memory.parameters[place], place in memory.pinned
    uniform = old.shape[1] == values.shape[1] == 1 and selection.elements is None and not is_pinned
    if uniform and len(values) == 1 and np.array_equal(selection.rows, memory.all_rows):
        new = np.array(values)
    else:
        new = np.empty((len(memory.identities), 1 if uniform else memory.size(*place[:2])))
        new[:] = old
        selection.put(new, values)
        if not is_pinned and (new == new[:, :1]).all():
            new = new[:, :1].copy()
    try:
        memory.parameters[place] = new
        check_parameters(memory, place.group)
    finally:
        memory.parameters[place] = old
    moves_bounds = bool(memory.plan.bounds_set_by(place))
    if moves_bounds or place.group in memory.wiring:
        changed = np.flatnonzero(np.broadcast_to((new != old).any(axis=1), memory.all_rows.shape))
        if place.group in memory.wiring:
            _rebase(memory, place.group, changed)
    memory.changed_parameters.add(place)
    memory.parameters[place] = new
    if moves_bounds and len(changed):
        memory.run(memory.kernels.errand(Errands.clip, place.group), changed)


def _rebase(memory: Memory, group: str, rows: Integers) -> None:
    """Store the true values of a projection's variables, and start a new frame."""
    if memory.plan.projections[group].fresh_frame:
        ages = memory.view(Place.own(group, Role.AGE))[rows, 0]
        if len(aged := np.unique(rows[ages > 0])):
            memory.run(memory.kernels.errand(Errands.rebase, group), aged)


def _picks_all(memory: Memory, selection: Selection) -> bool:
    picked = selection.elements
    if picked is None:
        return True
    everything = np.arange(memory.size(selection.group))
    return picked.shape[1] == len(everything) and bool((np.sort(picked) == everything).all())


def _require_within_bounds(
    memory: Memory, place: Place, selection: Selection, values: Floats, what: str
) -> None:
    # Compared as stored, so that a value read at its bound can be written back.
    dtype = type_of_reading(memory.plan, place).dtype
    parts = np.broadcast_arrays(*bounds(memory, place, selection), values)
    low, high, values = (part.astype(dtype) for part in parts)
    if (outside := (values < low) | (values > high)).any():
        raise ArgumentError(
            f"{what} holds {values[outside][0]:g}, outside the bounds {low[outside][0]:g} to "
            f"{high[outside][0]:g}. Give a value within them."
        )
