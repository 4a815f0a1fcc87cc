"""The part of a step that linear equations with constant coefficients allow to be exact."""

from collections.abc import Collection
from functools import partial

import sympy
from sympy import Expr, Symbol

from distal.compiler.model.block import Block
from distal.compiler.model.linear import LinearSystem, Of, Rates
from distal.compiler.model.names import Names
from distal.compiler.model.symbols import START, exprel2, noises_in
from distal.equations import DT, TIME, Place, Role, split_linear
from distal.equations import functions as fn

_GAUSS_OFFSET = 1 / fn.sqrt(12)
# Further out, a pulse that ends with the step would already count as over.
_LATEST_FRACTION = sympy.Rational(999, 1000)


def linear_part(names: Names, group: str, rates: Rates) -> LinearSystem:
    clipped = set(filter(names.is_bounded, rates))
    return LinearSystem.within(rates, partial(names.constant_in, group), clipped)


def foreseen_means(names: Names, group: str, summed: Collection[Place]) -> dict[Symbol, Expr]:
    """The means over the coming step that follow from the group's present state alone."""
    if names.models[group].method is not None:
        return {}
    system = linear_part(names, group, names.rates[group])

    def is_free(variable: Symbol) -> bool:
        is_driven = system.noise[variable] or not names.constant_in(group, system.inputs[variable])
        return not (is_driven or names.is_held(variable))

    foreseen = (v for v in system.coupling if all(map(is_free, system.reach(v))))
    means = {v: names.bounded(v, system.mean(v, system.inputs)) for v in foreseen}
    rates = names.rates[group]

    def is_known(symbol: Symbol) -> bool:
        if symbol in rates:
            return symbol in means
        place = Place.of(symbol)
        return (place.group, place.side, place.role) == (
            group,
            "",
            Role.USER,
        ) and place not in summed

    # These have coefficients that are variables, such as a time constant for each synapse.
    for _ in rates:
        for v in (v for v in rates if v not in means and not names.is_held(v)):
            linear = split_linear(rates[v], {v})
            if linear and all(map(is_known, rates[v].free_symbols - {v})):
                growth = DT * linear[0].get(v, sympy.S.Zero).xreplace(means)
                means[v] = names.bounded(v, v + exprel2(growth) * DT * rates[v].xreplace(means))
    return means


class ExactStep:
    """Advances the largest linear part of `rates`, which may be empty."""

    def __init__(self, block: Block, group: str, rates: Rates) -> None:
        self._block, self._group, names = block, group, block.names
        self.system = linear_part(names, group, rates)
        self.variables = list(self.system.coupling)
        self._resting = self.system
        """The equations while the cell is refractory."""
        if any(map(names.is_held, self.variables)):
            moving = {v: rates[v] for v in self.variables if not names.is_held(v)}
            self._resting = LinearSystem.within(moving, partial(names.constant_in, group))
        self._timed = [variable for variable, rate in rates.items() if rate.has(TIME)]
        own = (names.scopes[group].own(name) for name in names.models[group].definitions)
        self._named_noises = set().union(*(noises_in(term.value) for term in own if term))

    def end(self, variable: Symbol) -> Expr:
        return self._either_way(variable, self._end)

    def mean(self, variable: Symbol) -> Expr:
        return self._either_way(variable, self._mean)

    def _either_way(self, variable: Symbol, method: fn.Function) -> Expr:
        value = method(self.system, variable)
        if self._resting is not self.system:
            is_held = variable not in self._resting.coupling
            resting = variable if is_held else method(self._resting, variable)
            if resting != value:
                value = fn.select(self._block.names.is_refractory(self._group), resting, value)
        return self._block.let(value)

    def _end(self, system: LinearSystem, variable: Symbol) -> Expr:
        kick = system.kick(variable, self._named_noises)
        if self._timed == [variable] and not system.is_read(variable):
            # One evaluation will do, at the centre of what the variable remembers of the step.
            mean, second = (
                system.entry(of, variable, variable) for of in (Of.MEAN, Of.SECOND_MEAN)
            )
            moment = START + DT * fn.minimum(second / mean, _LATEST_FRACTION)
            inputs = {v: rate.xreplace({TIME: moment}) for v, rate in system.inputs.items()}
            return system.end(variable, inputs) + kick
        levels, rises = self._inputs(system)
        tilt = system.applied(Of.SECOND_MEAN, variable, rises)
        tilt -= system.applied(Of.MEAN, variable, rises) / 2
        return system.end(variable, levels) + DT * tilt + kick

    def _mean(self, system: LinearSystem, variable: Symbol) -> Expr:
        mean = system.mean(variable, self._inputs(system)[0])
        if not system.is_noisy(variable):
            return mean
        # The kick counts for so much that all its later effects add up to the true diffusion.
        decay = -system.own_rate(variable) * DT
        share = (1 / fn.sqrt(fn.exprel(-2 * decay)) - 1) / decay if decay != 0 else sympy.S.Half
        share = fn.select(
            fn.less(fn.absolute(decay), sympy.Rational(1, 10**6)), sympy.S.Half, share
        )
        return mean + share * system.kick(variable, self._named_noises)

    def _inputs(self, system: LinearSystem) -> tuple[Rates, Rates]:
        """Each input as a straight line through its two Gauss points: its mean, and its rise."""
        levels, rises = dict(system.inputs), {}
        for variable, rate in system.inputs.items():
            if rate.has(TIME):
                times = (START + DT * (sympy.S.Half + k * _GAUSS_OFFSET) for k in (-1, 1))
                early, late = (rate.xreplace({TIME: time}) for time in times)
                levels[variable] = (early + late) / 2
                rises[variable] = (late - early) / (2 * _GAUSS_OFFSET)
        return levels, rises
