"""Finds out why replicas failed, and says so."""

import math

import numpy as np

from distal.compiler import Fault
from distal.compiler.layout import DETAIL, GROUP_BITS, REASON, UNCHECKED
from distal.equations import Place
from distal.errors import NumericalError
from distal.simulation import access
from distal.simulation.arguments import Integers
from distal.simulation.memory import Memory, Selection

Masks = list[tuple[Place, np.ndarray]]

_LISTED = 3
# The step that is advised leaves the coupling this far below the limit of 1.
_SAFE_COUPLING = 0.1


def _beyond(limit: float, memory: Memory, rows: Integers) -> Masks:
    """Each value, and where in these replicas it is NaN or at least that large."""
    found = []
    models = memory.plan.names.models.items()
    variables = [Place(group, name) for group, model in models for name in model.variables]
    for place in (*variables, *sorted(memory.pinned)):
        selection = memory.select(place, rows)
        usable = abs(access.read(memory, place, selection).astype(float)) < limit
        found.append((place, ~usable & memory.exists(place, selection)))
    return found


def _near_overflow(memory: Memory) -> float:
    return float(np.finfo(memory.plan.precision).max) / 1024


def _named(masks: Masks, line: int) -> list[str]:
    return [
        str(place.symbol) + f"[{mask[line].argmax()}]" * (mask.shape[1] > 1)
        for place, mask in masks
        if mask[line].any()
    ]


def still_broken(memory: Memory, rows: Integers) -> Integers:
    """Those that no write or reset has mended. Other faults show again if they remain."""
    if not len(rows):
        return rows
    broken = np.zeros(len(rows), dtype=bool)
    for _, mask in _beyond(_near_overflow(memory), memory, rows):
        broken |= mask.any(axis=1)
    for group, model in memory.plan.names.models.items():
        for name in model.limits:
            low, high = access.bounds(memory, Place(group, name), Selection(group, rows))
            broken |= np.atleast_2d(low > high).any(axis=1)
    memory.counters[rows, UNCHECKED] = 1
    return rows[broken]


def report(memory: Memory, rows: Integers, run: object) -> NumericalError:
    rows = rows[np.argsort(memory.clocks[rows], kind="stable")]
    infinite, huge = (_beyond(limit, memory, rows) for limit in (math.inf, _near_overflow(memory)))
    reasons, lines, advice = {}, [], ""
    for line, row in enumerate(rows.tolist()):
        # Only a part of the step may have overflowed, and left the variables huge but finite.
        what, remedy = _cause(memory, row, _named(infinite, line) or _named(huge, line))
        when = f"at t = {memory.grid.seconds(memory.clocks[row]):.9g} s"
        identity = f" (id {memory.identities[row]})" * bool(memory.identities[row] != row)
        reasons[row], advice = f"{what} {when}", advice or remedy
        lines.append(f"{what} in replica {row}{identity} {when}.")
    if len(rows) > _LISTED:
        lines[_LISTED:] = [f"{len(rows) - _LISTED} more replicas failed too."]
    lines.append(
        "These replicas are frozen until they are reset; any others finished, and results can be "
        f"read. {advice}"
    )
    return NumericalError("\n".join(lines), reasons, run)


def _cause(memory: Memory, row: int, culprits: list[str]) -> tuple[str, str]:
    """What happened, and what to do about it."""
    fault, number = divmod(int(memory.counters[row, REASON]), 1 << GROUP_BITS)
    group, dt = list(memory.plan.names.models)[number], memory.grid.dt
    detail = float(memory.counters[row, DETAIL].view(np.float64))
    if fault == Fault.COUPLING and math.isfinite(detail):
        return (
            f"The coupling of {group!r} was too strong for the step",
            f"Sums over synapses, and populations that read each other, are held through a step, "
            f"and here they would change the state by {detail:.3g} times its own size in one. "
            f"Use dt = {_round_step(dt * _SAFE_COUPLING / detail)} or less.",
        )
    if fault == Fault.OSCILLATION and math.isfinite(detail):
        return (
            f"The coupling of {group!r} oscillates too fast for the step",
            "Sums over synapses, and populations that read each other, are held through a step, "
            "and here that would make the oscillation grow. "
            f"Use dt = {_round_step(dt / detail)} or less.",
        )
    if fault == Fault.SPIKE_RATE and math.isfinite(detail):
        return (
            f"The rate of {group!r} was above one spike a step",
            f"Use dt = {_round_step(dt / detail)} or less, or count the events with poisson().",
        )
    if fault == Fault.BOUNDS:
        return (
            f"A scheduled change put a lower bound of {group!r} above its upper",
            "Move the bounds in an order that keeps them apart.",
        )
    return (
        f"{', '.join(culprits) or 'The rate of a bounded weight'} turned non-finite",
        "Check the equations and parameters, or try a smaller dt or another method.",
    )


def _round_step(seconds: float) -> str:
    """Rounded down to 1, 2 or 5 times a power of ten, which divides most durations."""
    decade = 10.0 ** math.floor(math.log10(seconds * 1e3))
    return f"{max(k for k in (1, 2, 5) if k * decade <= seconds * 1.0000001e3) * decade:g} ms"
