"""Exact steps for linear equations with constant coefficients, dx = (A x + b) dt + G dW.

The coefficients of a step stay symbolic. They depend only on parameters and dt, so they are
hoisted out of the step and computed again whenever a parameter is written.
"""

from collections.abc import Callable, Collection, Mapping, Set
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import sympy
from sympy import Expr, Symbol

from distal.compiler.model.symbols import exprel2, noises_in, normal_for, ordered
from distal.equations import DT, Place, split_linear
from distal.equations import functions as fn

Rates = Mapping[Symbol, Expr]
Matrix = dict[Symbol, dict[Symbol, Expr]]


class Of(IntEnum):
    """What is wanted of M = A dt. `runtime/matrices.py` defines each."""

    FLOW = 0
    MEAN = 1
    SECOND_MEAN = 2
    NOISE = 3


matrix = fn.define("matrix", None)
"""The size, then (row, column, value) for each entry. Column `size` holds the gains of a noise."""
matrix_entry = fn.define("matrix_entry", None)
"""What is wanted, the row, the column and the `matrix`."""
_OF_A_NUMBER = {Of.FLOW: fn.exp, Of.MEAN: fn.exprel, Of.SECOND_MEAN: exprel2}


def closure(links: Mapping[Any, Collection[Any]], start: Any) -> list[Any]:
    """`start` and everything that can be reached from it."""
    found = [start]
    for node in found:
        found += [other for other in links.get(node, ()) if other not in found]
    return found


@dataclass(frozen=True)
class LinearSystem:
    coupling: Matrix
    inputs: dict[Symbol, Expr]
    noise: Matrix

    @staticmethod
    def within(
        rates: Rates, is_constant: Callable[[Expr], bool], clipped: Set[Symbol] = frozenset()
    ) -> "LinearSystem":
        """The largest linear part that needs nothing from the other equations.

        An equation that reads a `clipped` variable other than its own is not linear.
        """
        parts = {}
        for variable, rate in rates.items():
            found = split_linear(rate, rates.keys() | noises_in(rate))
            constant = found and all(map(is_constant, found[0].values()))
            if found and constant and not (found[0].keys() - {variable}) & clipped:
                parts[variable] = found
        # A noise shared with another equation, or with a cell, has to be the same number in both.
        of_cells = {n for rate in rates.values() for n in noises_in(rate) if Place.of(n).side}
        while True:
            others = [variable for variable in rates if variable not in parts]
            barred = of_cells.union(others, *(noises_in(rates[variable]) for variable in others))
            dropped = [variable for variable, (terms, _) in parts.items() if terms.keys() & barred]
            if not dropped:
                break
            del parts[dropped[0]]
        return LinearSystem(
            {v: {s: c for s, c in terms.items() if s in rates} for v, (terms, _) in parts.items()},
            {v: rest for v, (_, rest) in parts.items()},
            {v: {s: c for s, c in ts.items() if s not in rates} for v, (ts, _) in parts.items()},
        )

    def reach(self, variable: Symbol) -> list[Symbol]:
        """The variable and all that it depends on."""
        return closure(self.coupling, variable)

    def is_noisy(self, variable: Symbol) -> bool:
        return any(self.noise[other] for other in self.reach(variable))

    def is_read(self, variable: Symbol) -> bool:
        return any(variable in reads for other, reads in self.coupling.items() if other != variable)

    def own_rate(self, variable: Symbol) -> Expr:
        return self.coupling[variable].get(variable, sympy.S.Zero)

    def entry(self, wanted: Of, row: Symbol, column: Symbol) -> Expr:
        between = [s for s in self.reach(row) if column in self.reach(s)]
        if len(between) == 1:
            exponent = self.own_rate(row) * DT
            if exponent == 0:
                return sympy.S.Half if wanted is Of.SECOND_MEAN else sympy.S.One
            return _OF_A_NUMBER[wanted](exponent)
        # All the entries of one connected part come from one matrix.
        links = {v: [s for s in self.coupling if self._touch(v, s)] for v in self.coupling}
        members = ordered(closure(links, row))
        place = members.index(row), members.index(column)
        return matrix_entry(int(wanted), *place, self._matrix(members))

    def applied(self, wanted: Of, variable: Symbol, vector: Rates) -> Expr:
        """One row of a matrix times a vector."""
        given = (s for s in self.reach(variable) if vector.get(s, 0) != 0)
        return sympy.Add(*(self.entry(wanted, variable, s) * vector[s] for s in given))

    def end(self, variable: Symbol, inputs: Rates) -> Expr:
        """The value after a step with no noise, through which the `inputs` are constant."""
        carried = self.applied(Of.FLOW, variable, {s: s for s in self.coupling})
        return carried + self.applied(Of.MEAN, variable, _over_a_step(inputs))

    def mean(self, variable: Symbol, inputs: Rates) -> Expr:
        """The mean over that step, however fast the variable is."""
        carried = self.applied(Of.MEAN, variable, {s: s for s in self.coupling})
        return carried + self.applied(Of.SECOND_MEAN, variable, _over_a_step(inputs))

    def kick(self, variable: Symbol, read_elsewhere: Collection[Symbol] = ()) -> Expr:
        """The noise gathered over a step, with the exact covariance between variables."""
        total = sympy.S.Zero
        for noise in ordered({n for s in self.reach(variable) for n in self.noise[s]}):
            members = [v for v in self.noise if any(noise in self.noise[s] for s in self.reach(v))]
            gains = [self.noise[member].get(noise, sympy.S.Zero) for member in members]
            if len(members) == 1:
                exponent = 2 * self.own_rate(variable) * DT
                total += gains[0] * fn.sqrt(DT * fn.exprel(exponent)) * normal_for(noise)
                continue
            if noise in read_elsewhere:
                # Its own integral goes first, so that the first normal number stands for it.
                members, gains = [noise, *members], [sympy.S.One, *gains]
            row, given = members.index(variable), self._matrix(members, gains)
            for column in range(row + 1):
                weight = matrix_entry(int(Of.NOISE), row, column, given)
                total += fn.sqrt(DT) * weight * normal_for(noise, column)
        return total

    def _touch(self, a: Symbol, b: Symbol) -> bool:
        return a in self.coupling[b] or b in self.coupling[a]

    def _matrix(self, members: list[Symbol], gains: Collection[Expr] = ()) -> Expr:
        entries: list[Any] = []
        for row, member in enumerate(members):
            for other, rate in self.coupling.get(member, {}).items():
                entries += [row, members.index(other), rate * DT] if other in members else []
        for row, gain in enumerate(gains):
            entries += [row, len(members), gain]
        return matrix(len(members), *entries)


def _over_a_step(inputs: Rates) -> Rates:
    return {variable: DT * rate for variable, rate in inputs.items()}
