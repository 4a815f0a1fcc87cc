"""Resolves the names that reach from one model into another."""

from functools import cache, partial

import sympy
from sympy import Expr, Symbol

from distal.compiler.model.symbols import (
    ARMED,
    ELAPSED,
    INDEX,
    SPIKE_COUNT,
    STEPS_PER_SECOND,
    WAIT,
    is_draw,
    noises_in,
    normal_for,
    on_side,
)
from distal.equations import DT, NumberType, Place, Role, Scope, Term, convert, parse_expression
from distal.equations import functions as fn
from distal.errors import ModelError, suggest
from distal.network import Network, Population
from distal.runtime import LONG
from distal.units import SECOND

Owner = tuple[str, str]
_NOBODY = ("", "")


class Names:
    def __init__(self, network: Network) -> None:
        self.populations = dict(network.populations)
        self.projections = dict(network.projections)
        self.models = network.models
        self.scopes = {
            name: model.scope(name, partial(self._outside, name), self)
            for name, model in self.models.items()
        }
        self.rates = {name: scope.derivatives() for name, scope in self.scopes.items()}
        self.statements = {
            name: {kind: scope.assignments(text, kind) for kind, text in model.statements.items()}
            for (name, scope), model in zip(self.scopes.items(), self.models.values(), strict=True)
        }
        self.snapshots: set[Place] = set()
        """The start and mean values that some reader needs a population to keep."""
        self.owner = cache(self._owner)
        """The group and side whose parameters, with dt, alone decide an expression; or None."""

    def is_constant(self, symbol: Symbol) -> bool:
        group, name, _ = Place.of(symbol)
        if group in self.models:
            return name in self.models[group].constants
        return symbol in (DT, STEPS_PER_SECOND)

    def is_costly(self, expression: Expr) -> bool:
        """Whether a step has to work out an exponential for it, or a function of that length."""
        calls = (call for call in expression.atoms(fn.Call) if call.func.__name__ in LONG)
        return not all(self.is_constant(symbol) for call in calls for symbol in call.free_symbols)

    def _owner(self, expression: Expr) -> Owner | None:
        if expression.is_Symbol:
            group, _, side = Place.of(expression)
            return (group, side) if self.is_constant(expression) else None
        owners = {self.owner(part) for part in expression.args} - {_NOBODY}
        return None if len(owners) > 1 else next(iter(owners), _NOBODY)

    def constant_in(self, group: str, expression: Expr) -> bool:
        return self.owner(expression) in (_NOBODY, (group, ""))

    def number_type(self, symbol: Symbol) -> NumberType:
        group, name, _ = Place.of(symbol)
        definition = self.models[group].definitions.get(name) if group else None
        if definition is None:
            return "integer" if name == SPIKE_COUNT else "real"
        return definition.type

    def per_second(self, symbol: Symbol) -> Expr | None:
        """For a variable that holds a time: a second, in its unit."""
        group, name, _ = Place.of(symbol)
        definition = self.models[group].definitions.get(name) if group else None
        if definition is None or definition.unit.dimension != SECOND.dimension:
            return None
        return convert(Term(sympy.S.One, SECOND), definition.unit)

    def value(self, group: str, name: str) -> Expr:
        """A variable, parameter or subexpression in terms of variables and parameters."""
        term = self.scopes[group].own(name)
        assert term is not None
        return self.current(term.value)

    def current(self, expression: Expr, trail: tuple[Place, ...] = ()) -> Expr:
        """Read every name.variable as it stands now, and white noise as its mean over the step."""
        values = {noise: normal_for(noise) / fn.sqrt(DT) for noise in noises_in(expression)}
        for place in map(Place.of, expression.free_symbols):
            if place.side != "shared":
                continue
            if place in trail:
                circle = " -> ".join(f"{p.group}.{p.name}" for p in (*trail, place))
                raise ModelError(
                    f"Subexpressions define each other ({circle}). Make one a variable."
                )
            term = self.scopes[place.group].own(place.name)
            assert term is not None
            values[place.symbol] = self.current(term.value, (*trail, place))
        return expression.xreplace(values)

    def snapshot(self, symbol: Symbol, role: Role) -> Symbol:
        """Another population's value at the `START` of the step, or its `MEAN` over it."""
        group, name, side = Place.of(symbol)
        wanted = Place.own(group, role, name)
        self.snapshots |= {Place.own(group, Role.START, name), wanted}
        return wanted._replace(side="" if side == "shared" else side).symbol

    def is_bounded(self, variable: Symbol) -> bool:
        return any(end is not None for end in self.bounds(variable))

    def bounded(self, variable: Symbol, value: Expr) -> Expr:
        """Bounds are never NaN, so each of these is one instruction that passes NaN on."""
        low, high = self.bounds(variable)
        value = value if low is None else fn.select(fn.less(value, low), low, value)
        return value if high is None else fn.select(fn.less(high, value), high, value)

    def bounds(self, variable: Symbol) -> list[Expr | None]:
        group, name, side = Place.of(variable)
        if not group or name not in (model := self.models[group]).limits:
            return [None, None]

        def in_own_unit(end: str) -> Expr:
            term = Term(Place(group, end, side).symbol, model.constants[end].unit)
            return convert(term, model.units[name])

        return [in_own_unit(end) if end else None for end in model.limits[name]]

    def refractory_time(self, group: str) -> Expr | None:
        model = self.populations[group].model
        if model.refractory is None:
            return None
        unit = model.constants[model.refractory].unit
        return convert(Term(Place(group, model.refractory).symbol, unit), SECOND)

    def is_refractory(self, group: str, side: str = "") -> Expr:
        """For a cell itself, during the step; as its synapses see it, at the step's end.

        Without a refractory time, it is so from a spike until `rearm` has held.
        """
        if self.refractory_time(group) is None:
            return fn.equal(Place(group, ARMED, side).symbol, 0)
        return fn.less(ELAPSED + (1 if side else 0), Place(group, WAIT, side).symbol)

    def is_held(self, variable: Symbol) -> bool:
        group, name, _ = Place.of(variable)
        definition = self.models[group].definitions.get(name)
        if definition is None or not definition.held:
            return False
        return self.refractory_time(group) is not None or "rearm" in self.models[group].conditions

    def condition(self, text: str) -> Expr:
        """A condition on populations of size 1, for `until`."""

        def outside(name: str, where: str) -> Term:
            if "." not in name:
                raise ModelError(f"{where}: name the population too, as in 'cell.{name}'.")
            return self._shared("", name, where)

        expression = parse_expression(text, "until")
        result = self.current(Scope("", {}, {}, outside, self).condition(expression, "until"))
        if any(map(is_draw, result.free_symbols)):
            raise ModelError(f"{expression.where}: it cannot be random. Draw in update= instead.")
        return result

    def _outside(self, group: str, name: str, where: str) -> Term | None:
        if "." in name:
            return self._shared(group, name, where)
        if group in self.populations:
            return Term(Place(group, INDEX).symbol) if name == "i" else None
        indices = {"i": f"{INDEX}_pre", "j": f"{INDEX}_post"}
        variable, _, side = indices.get(name, name).rpartition("_")
        if side not in ("pre", "post"):
            return None
        projection = self.projections[group]
        population = (projection.source if side == "pre" else projection.target).population
        term = self._member(population, variable, f"{where} of {group!r}")
        return Term(on_side(term.value, population.name, side), term.unit, term.operations)

    def _shared(self, reader: str, dotted: str, where: str) -> Term:
        group, _, name = dotted.partition(".")
        if group not in self.populations:
            advice = suggest(group, self.populations)
            raise ModelError(f"{where}: the network has no population {group!r}. {advice}")
        population = self.populations[group]
        if population.size != 1:
            raise ModelError(
                f"{where}: only a population of size 1 can be read by name, and {group!r} has "
                f"{population.size} neurons. Connect it to one of size 1 with a Synapse."
            )
        model = population.model
        if group == reader or name not in model.units or name in model.constants:
            return self._member(population, name, where)
        return Term(Place(group, name, "shared").symbol, model.units[name])

    def _member(self, population: Population, name: str, where: str) -> Term:
        if name == INDEX:
            return Term(Place(population.name, INDEX).symbol)
        if term := self.scopes[population.name].own(name):
            return term
        advice = suggest(name, population.model.units)
        raise ModelError(f"{where}: {population.name!r} has no variable {name!r}. {advice}")
