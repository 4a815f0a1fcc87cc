"""Gives variables their initial values, at the start and at each trial reset."""

from collections.abc import Collection
from graphlib import CycleError, TopologicalSorter

import numpy as np
import sympy

from distal.compiler import Plan
from distal.equations import Place
from distal.errors import ArgumentError, ModelError
from distal.simulation import access
from distal.simulation.arguments import Integers
from distal.simulation.memory import Memory
from distal.units import Floats


class InitialValues:
    def __init__(self, plan: Plan) -> None:
        starts: dict[Place, Floats | sympy.Expr] = {}
        needs: dict[Place, list[Place]] = {}
        for group, model in plan.names.models.items():
            for name in model.variables:
                place, start = Place(group, name), model.starts.get(name, np.zeros(()))
                starts[place], needs[place] = start, []
                if not isinstance(start, np.ndarray):
                    lowering = plan.names.scopes[group].lower(start, f"initial:{name}")
                    term = lowering.in_unit(
                        model.units[name], name, plan.names.number_type(place.symbol)
                    )
                    value = plan.names.current(term.value)
                    starts[place] = value
                    needs[place] = sorted(Place.of(s).home for s in value.free_symbols)
        try:
            order = list(TopologicalSorter(needs).static_order())
        except CycleError as error:
            circle = " -> ".join(f"{place.group}.{place.name}" for place in error.args[1])
            raise ModelError(
                f"Initial values depend on each other ({circle}). Give one of them a number."
            ) from None
        self._starts = {place: starts[place] for place in order if place in starts}

    def __deepcopy__(self, memo: object) -> "InitialValues":
        return self

    def restore(
        self, memory: Memory, rows: Integers, keep: Collection[Place] | None = None
    ) -> None:
        """A reset gives `keep`, in which a place with no name stands for its whole group."""

        def is_kept(place: Place) -> bool:
            return keep is not None and (place in keep or Place(place.group, "") in keep)

        for group, population in memory.plan.populations.items():
            for name, value in population.hidden.items():
                if not is_kept(Place(group, name)):
                    memory.view(Place(group, name))[rows] = value
        for place, start in self._starts.items():
            if is_kept(place):
                continue
            selection, what = memory.select(place, rows), f"The initial value of {place.symbol}"
            projection = memory.plan.names.projections.get(place.group)
            if projection and place.name in projection.matrices:
                exists = memory.exists(place, selection)
                # Padding stands for the first source and target, which the matrix is sure to have.
                pre, post = (
                    np.where(exists, memory.cells(selection, side), cells[:1])
                    for side, cells in zip(("pre", "post"), projection.ends, strict=False)
                )
                start = projection.look_up(projection.matrices[place.name], pre, post)
            elif not isinstance(start, np.ndarray):
                start = memory.evaluate(memory.plan.from_storage(start), selection)
            elif start.ndim and len(start) != (size := memory.size(place.group)):
                raise ArgumentError(
                    f"{what} has {len(start)} entries, but there are {size} synapses."
                )
            if keep is not None and place.name in memory.plan.names.models[place.group].limits:
                # The bounds may have moved since the start.
                start = np.clip(start, *access.bounds(memory, place, selection))
            access.write(memory, place, selection, np.atleast_2d(start), what)
