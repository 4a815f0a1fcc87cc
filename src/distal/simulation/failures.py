"""Finds the variables that turned non-finite, and says so."""

import numpy as np

from distal.equations import Place
from distal.errors import NumericalError
from distal.simulation.arguments import Integers
from distal.simulation.memory import Memory

_LISTED = 3


def _broken(memory: Memory, rows: Integers) -> list[tuple[Place, np.ndarray]]:
    """Each variable, and where in these replicas it is not finite or is about to overflow."""
    found, huge = [], np.finfo(memory.layout.real).max / 1024
    for group, model in memory.plan.names.models.items():
        for name in model.variables:
            place = Place(group, name)
            selection = memory.select(place, rows)
            with np.errstate(over="ignore"):
                usable = abs(memory.read(place, selection)) < huge
            found.append((place, ~usable & memory.exists(place, selection)))
    return found


def still_broken(memory: Memory, rows: Integers) -> Integers:
    return rows[np.any([mask.any(axis=1) for _, mask in _broken(memory, rows)], axis=0)]


def report(memory: Memory, rows: Integers, run: object) -> NumericalError:
    rows = rows[np.argsort(memory.clocks[rows], kind="stable")]
    broken, reasons, lines = _broken(memory, rows), {}, []
    for line, row in enumerate(rows.tolist()):
        culprits = [
            str(place.symbol) + f"[{mask[line].argmax()}]" * (mask.shape[1] > 1)
            for place, mask in broken
            if mask[line].any()
        ]
        what = f"{', '.join(culprits) or 'The rate of a bounded weight'} turned non-finite"
        when = f"at t = {memory.grid.seconds(memory.clocks[row]):.9g} s"
        identity = f" (id {memory.identities[row]})" * bool(memory.identities[row] != row)
        reasons[row] = f"{what} {when}"
        lines.append(f"{what} in replica {row}{identity} {when}.")
    if len(rows) > _LISTED:
        lines[_LISTED:] = [f"So did variables of {len(rows) - _LISTED} more replicas."]
    lines.append(
        "These replicas are frozen until they are reset; any others finished, and results can be "
        "read. Check the equations and parameters, or try a smaller dt or another method."
    )
    return NumericalError("\n".join(lines), reasons, run)
