"""The type in which each variable is kept.

In a float32 simulation some variables are kept in float64 all the same: times, running totals, and
whatever changes so slowly that float32 would lose the change.
"""

from collections.abc import Collection, Mapping

import numpy as np
import sympy
from sympy import Expr, Symbol

from distal import ir
from distal.compiler.model.names import Names
from distal.compiler.model.symbols import noises_in
from distal.equations import DT, Place, Role, differentiate, evaluate

# Float32 stalls within about 6e-8 / z of where a variable is heading, if it decays by z a step.
_SLOWEST_NARROW_DECAY = 2.0**-14
_FRAME = (Role.AGE, Role.FLOW, Role.OFFSET, Role.INTEGRAL)
_COPIES = (Role.START, Role.MEAN, Role.PRE, Role.POST)


class Storage:
    def __init__(self, names: Names, precision: str, dt: float, stepped: Collection[str]) -> None:
        """`stepped` holds the groups whose variables are advanced at every step."""
        self._names, self._dt = names, dt
        self.real = ir.FLOAT64 if precision == "float64" else ir.FLOAT32
        self.decays: dict[Place, Expr] = {}
        """Of the variables left in float32, where parameters alone decide it: the decay a step."""
        self._wide: set[Place] = set()
        if self.real == ir.FLOAT32:
            self._wide = self._totals()
            for group in stepped:
                for variable, rate in (names.rates[group] | self._rates_in_update(group)).items():
                    self._consider(variable, rate)

    def type_of(self, place: Place) -> ir.Type:
        if place.role in _COPIES:
            original = Place(place.group, place.name.partition(":")[2]).symbol
            is_exact = self._names.number_type(original) == "integer"
            return ir.FLOAT64 if is_exact or self._names.per_second(original) else self.real
        if self._names.number_type(place.symbol) == "integer":
            return ir.INT
        is_wide = place.role in _FRAME or place.home in self._wide
        return ir.FLOAT64 if is_wide or self._names.per_second(place.symbol) else self.real

    def _totals(self) -> set[Place]:
        """The cells' plain variables that statements only ever add to."""
        added, others = set[Place](), set[Place]()
        for statements in self._names.statements.values():
            for target, value in (each for block in statements.values() for each in block):
                is_addition = not (value - target).has(target)
                (added if is_addition else others).add(Place.of(target).home)
        rates, cells = self._names.rates, self._names.populations
        return {p for p in added - others if p.group in cells and p.symbol not in rates[p.group]}

    def _consider(self, variable: Symbol, rate: Expr) -> None:
        drift = rate.xreplace(dict.fromkeys(noises_in(rate), sympy.S.Zero))
        decay = DT * differentiate(drift, variable)
        # A decay that vanishes with the variable, as that of -w**2, ends up slow. So may one
        # that a plain variable sets, which can be written at any time.
        plain = [s for s in decay.free_symbols if self._is_plain(s)]
        cases = [{}, {variable: 0.0}, dict.fromkeys(plain, 0.0), dict.fromkeys(plain, 1e15)]
        if not all(self._is_fast(decay, case) for case in cases):
            self._wide.add(Place.of(variable))
        elif self._names.constant_in(Place.of(variable).group, decay):
            self.decays[Place.of(variable)] = decay

    def _is_fast(self, decay: Expr, given: Mapping[Symbol, float]) -> bool:
        value = evaluate(decay, lambda s: np.float64(given[s]) if s in given else self._at_first(s))
        return bool(np.all(abs(value) >= _SLOWEST_NARROW_DECAY))

    def _is_plain(self, symbol: Symbol) -> bool:
        home = Place.of(symbol).home
        is_variable = bool(home.group) and not self._names.is_constant(symbol)
        return is_variable and home.symbol not in self._names.rates[home.group]

    def _rates_in_update(self, group: str) -> dict[Symbol, Expr]:
        """Of the variables that have no equation, and that `update` moves from where they were."""
        rates: dict[Symbol, Expr] = {}
        for target, value in self._names.statements[group]["update"]:
            if Place.of(target).role is Role.USER and self._is_plain(target) and value.has(target):
                rates[target] = rates.get(target, 0) + (value - target) / DT
        return rates

    def _at_first(self, symbol: Symbol) -> object:
        """Near enough to judge a speed by: what is not given as a number counts as 0."""
        group, name, side = Place.of(symbol)
        if symbol == DT:
            return np.float64(self._dt)
        if not group:
            return np.float64(0)
        model = self._names.models[group]
        value = model.constants[name].value if name in model.constants else model.starts.get(name)
        if not isinstance(value, np.ndarray):
            return np.float64(0)
        return value.mean() if side else value
