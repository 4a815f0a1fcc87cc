"""Synapses that advance in closed form, so that a step costs the same for any number of them.

All synapses of a projection share one *frame*: the solution of their linear equations since a base
time. A trace is stored as the value s that it would have had then, and is read as x = F s + f.
A weight with dw/dt = c * g(shared variables) is stored as u, and is read as w = u + s_c G, where
G is the running integral of g * F_cc.

*Rebasing* stores the true values and starts a new frame. It is due before F grows small enough to
cost precision, and whenever g changes sign: while it keeps its sign w moves one way, so clipping w
when it is read equals clipping it at every step.

The frame itself is kept in float64, since it changes a little at every step.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

import sympy
from sympy import Expr, Symbol

from distal.compiler.model.block import Block
from distal.compiler.model.linear import LinearSystem, Of, Rates
from distal.compiler.model.names import Names
from distal.compiler.model.symbols import MIDDLE, any_of, narrowed
from distal.equations import DT, TIME, Place, Role, split_linear
from distal.equations import functions as fn

# The most that a frame may last: in time constants where stored values get subtracted from each
# other, in time constants where only overflow matters, and in steps.
_LIFETIMES = {"float64": (8, 200, 2**16), "float32": (1, 30, 2**10)}


class NoClosedForm(Exception):
    """Says why the synapses must be swept."""


@dataclass(frozen=True)
class Integral:
    """dw/dt = gate * eligibility, where the gate is the same for every synapse."""

    gate: Expr
    eligibility: Symbol | None


class Frame:
    def __init__(self, names: Names, group: str, rates: Rates) -> None:
        self.names, self.group = names, group
        found = {variable: self._as_integral(variable, rates) for variable in rates}
        self.integrals = {variable: integral for variable, integral in found.items() if integral}
        others = {v: rate for v, rate in rates.items() if v not in self.integrals}
        self.system = LinearSystem.within(others, partial(names.constant_in, group))
        for variable in others:
            self._require_trace(variable)
        # Each trace comes after those that it depends on.
        self.traces = sorted(others, key=lambda variable: len(self.system.reach(variable)))
        self.age = Place.own(group, Role.AGE).symbol
        self.fresh: dict[Symbol, float] = {self.age: 0.0} if rates else {}
        """The frame's variables, as they are at the base time."""
        for x in self.traces:
            self.fresh |= {self._flow(x, y): float(x == y) for y in self.system.reach(x)}
            self.fresh |= dict.fromkeys(self._offset(x).free_symbols, 0.0)
        self.fresh |= {self._gathered(w): 0.0 for w in self.integrals}

    def is_coupled(self, trace: Symbol) -> bool:
        return any(
            x != trace and (trace in self.system.reach(x) or x in self.system.reach(trace))
            for x in self.system.coupling
        )

    def is_eligibility(self, variable: Symbol) -> bool:
        return any(integral.eligibility == variable for integral in self.integrals.values())

    def reading(self, variable: Symbol) -> Expr:
        """The true value, with each variable's symbol standing for what is stored."""
        if variable in self.integrals:
            value = variable + self._owed(variable, {})
        elif variable in self.traces:
            carried = (narrowed(self._flow(variable, y)) * y for y in self.system.reach(variable))
            value = sympy.Add(*carried) + self._narrow_offset(variable)
        else:
            return variable
        return self.names.bounded(variable, value)

    def to_stored(self, block: Block, changed: Collection[Symbol]) -> dict[Symbol, Expr]:
        """What to store so that the variables read as they now stand in `block.values`."""
        stored = {v: block.values[v] for v in changed if v not in (*self.traces, *self.integrals)}
        for x in self.traces:
            if set(reach := self.system.reach(x)) & set(changed):
                others = (narrowed(self._flow(x, y)) * stored.get(y, y) for y in reach[1:])
                remainder = block.values[x] - self._narrow_offset(x) - sympy.Add(*others)
                stored[x] = block.let(remainder * block.let(narrowed(1 / self._flow(x, x))))
        for w, integral in self.integrals.items():
            if w in changed or integral.eligibility in changed:
                stored[w] = block.let(block.values[w] - self._owed(w, stored))
        return stored

    def step(self) -> Block:
        block, system = Block(self.names), self.system
        values = {self.age: self.age + 1} if self.fresh else {}
        for x in self.traces:
            reach = system.reach(x)
            for y in reach:
                paths = {z: self._flow(z, y) for z in reach if y in system.reach(z)}
                values[self._flow(x, y)] = system.applied(Of.FLOW, x, paths)
            if self._offset(x) != 0:
                offsets = {z: self._offset(z) for z in reach}
                values[self._offset(x)] = system.end(x, system.inputs).xreplace(offsets)
        for w, integral in self.integrals.items():
            c, weight = integral.eligibility, DT
            if c in self.traces:
                weight = DT * fn.exprel(system.own_rate(c) * DT) * self._flow(c, c)
            values[self._gathered(w)] = self._gathered(w) + weight * self._gate(w)
        block.values = {symbol: block.let(value) for symbol, value in values.items()}
        block.check(block.values[self._gathered(w)] for w in self.integrals)
        block.commit(block.values)
        return block

    def reverses(self) -> Expr:
        """Whether the coming step would push a bounded weight the other way."""
        bounded = (w for w in self.integrals if self.names.is_bounded(w))
        return any_of(fn.less(fn.sign(self._gate(w)) * self._gathered(w), 0) for w in bounded)

    def expired(self, precision: str) -> Expr:
        precise, loose, steps = _LIFETIMES[precision]
        ageing = sympy.Rational(1, steps)
        for x in self.traces:
            lifetime = precise if self.is_coupled(x) or self.is_eligibility(x) else loose
            ageing = fn.maximum(ageing, fn.absolute(self.system.own_rate(x) * DT / lifetime))
        return fn.at_most(fn.floor(1 / ageing), self.age)

    def _flow(self, row: Symbol, column: Symbol) -> Symbol:
        return Place.own(self.group, Role.FLOW, Place.of(row).name, Place.of(column).name).symbol

    def _offset(self, trace: Symbol) -> Expr:
        if all(self.system.inputs[y] == 0 for y in self.system.reach(trace)):
            return sympy.S.Zero
        return Place.own(self.group, Role.OFFSET, Place.of(trace).name).symbol

    def _narrow_offset(self, trace: Symbol) -> Expr:
        return narrowed(offset) if (offset := self._offset(trace)) != 0 else offset

    def _gathered(self, weight: Symbol) -> Symbol:
        return Place.own(self.group, Role.INTEGRAL, Place.of(weight).name).symbol

    def _owed(self, weight: Symbol, stored: Rates) -> Expr:
        c = self.integrals[weight].eligibility
        return narrowed(self._gathered(weight)) * (1 if c is None else stored.get(c, c))

    def _gate(self, weight: Symbol) -> Expr:
        gate = self.integrals[weight].gate
        shared = (s for s in gate.free_symbols if Place.of(s).side == "shared")
        return gate.xreplace(
            {s: self.names.snapshot(s, Role.MEAN) for s in shared} | {TIME: MIDDLE}
        )

    def _as_integral(self, weight: Symbol, rates: Rates) -> Integral | None:
        if any(rate.has(weight) for rate in rates.values()):
            return None
        varying = {
            s
            for s in rates[weight].free_symbols - {TIME}
            if Place.of(s).side in ("pre", "post")
            or not (Place.of(s).side == "shared" or self.names.is_constant(s))
        }
        if not varying:
            return Integral(rates[weight], None)
        c = varying.pop()
        own = Place.of(c).group == self.group and Place.of(c).role is Role.USER
        linear = split_linear(rates[weight], {c}) if own and not varying else None
        if linear is None or linear[1] != 0:
            return None
        decays = c not in rates or self.names.constant_in(self.group, rates[c] / c)
        if not decays or (c in rates and self.names.is_bounded(c)):
            return None
        return Integral(linear[0][c], c)

    def _require_trace(self, variable: Symbol) -> None:
        name, system = Place.of(variable).name, self.system
        if variable not in system.coupling or not self.names.constant_in(
            self.group, system.inputs[variable]
        ):
            raise NoClosedForm(
                f"d{name}/dt is neither linear with constant coefficients, nor one decaying trace "
                "times shared variables"
            )
        if system.noise[variable]:
            raise NoClosedForm(f"d{name}/dt has noise")
        if any(variable in system.reach(other) for other in system.reach(variable)[1:]):
            raise NoClosedForm(f"{name} is part of a feedback loop")
        if self.is_coupled(variable) and self.names.is_bounded(variable):
            raise NoClosedForm(f"{name} is bounded and coupled to another variable")
