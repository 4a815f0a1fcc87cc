"""Resolves the names that reach from one model into another."""

from collections.abc import Iterable
from functools import partial

import sympy

from distal.equations import DT, Place, Scope, Term, convert, parse_expression
from distal.equations import functions as fn
from distal.errors import ModelError, suggest
from distal.network import Network, Population
from distal.units import SECOND

START, MIDDLE, END = (Place("", f"#time:{part}").symbol for part in ("start", "middle", "end"))
INDEX = "#index"
WAIT = "#wait"
"""Steps of refractoriness that were left `ELAPSED` steps ago: not counting down saves a store."""
ELAPSED = Place("", "#elapsed").symbol


def is_refractory(group: str, side: str = "") -> sympy.Expr:
    """For a cell itself, during the step; as its synapses see it, at the step's end."""
    return fn.less(ELAPSED + (1 if side else 0), Place(group, WAIT, side).symbol)


def is_draw(symbol: sympy.Symbol) -> bool:
    return Place.of(symbol).name.startswith(("#uniform", "#normal"))


def ordered(symbols: Iterable[sympy.Symbol]) -> list[sympy.Symbol]:
    """Sets iterate in a different order in each process; generated source must not."""
    return sorted(symbols, key=lambda symbol: symbol.name)


def on_side(expression: sympy.Expr, group: str, side: str) -> sympy.Expr:
    """An expression of one population, as seen from the "pre" or "post" end of a synapse."""
    places = (Place.of(symbol) for symbol in expression.free_symbols)
    own = (place for place in places if place.group == group and not place.side)
    return expression.xreplace({p.symbol: p._replace(side=side).symbol for p in own})


class Names:
    def __init__(self, network: Network) -> None:
        self.populations = dict(network.populations)
        self.projections = dict(network.projections)
        self.models = network.models
        self.scopes = {
            name: model.scope(name, partial(self._outside, name))
            for name, model in self.models.items()
        }
        self.snapshots: set[Place] = set()
        """The "#start:x" and "#mean:x" values that some reader needs a population to keep."""

    def is_constant(self, symbol: sympy.Symbol) -> bool:
        group, name, _ = Place.of(symbol)
        return bool(symbol == DT or (group in self.models and name in self.models[group].constants))

    def owner(self, expression: sympy.Expr) -> tuple[str, str] | None:
        """The group and side whose parameters, with dt, alone decide the expression."""
        symbols = expression.free_symbols
        if not all(map(self.is_constant, symbols)):
            return None
        owners = {(place.group, place.side) for place in map(Place.of, symbols - {DT})}
        return None if len(owners) > 1 else next(iter(owners), ("", ""))

    def constant_in(self, group: str, expression: sympy.Expr) -> bool:
        return self.owner(expression) in (("", ""), (group, ""))

    def value(self, group: str, name: str) -> sympy.Expr:
        """A variable, parameter or subexpression in terms of variables and parameters."""
        term = self.scopes[group].own(name)
        assert term is not None
        return self.current(term.value)

    def current(self, expression: sympy.Expr, trail: tuple[Place, ...] = ()) -> sympy.Expr:
        """Read every name.variable as it stands now."""
        values = {}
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

    def snapshot(self, symbol: sympy.Symbol, kind: str) -> sympy.Symbol:
        """Another population's value at the step's "start", or the "mean" of the step's ends."""
        group, name, side = Place.of(symbol)
        self.snapshots |= {Place(group, f"#start:{name}"), Place(group, f"#{kind}:{name}")}
        return Place(group, f"#{kind}:{name}", "" if side == "shared" else side).symbol

    def bounded(self, variable: sympy.Symbol, value: sympy.Expr) -> sympy.Expr:
        """Bounds are never NaN, so each of these is one instruction that passes NaN on."""
        low, high = self.bounds(variable)
        value = value if low is None else fn.select(fn.less(value, low), low, value)
        return value if high is None else fn.select(fn.less(high, value), high, value)

    def bounds(self, variable: sympy.Symbol) -> list[sympy.Expr | None]:
        group, name, side = Place.of(variable)
        model = self.models[group]
        return [
            convert(
                Term(Place(group, end, side).symbol, model.constants[end].unit), model.units[name]
            )
            if end
            else None
            for end in model.limits.get(name, (None, None))
        ]

    def refractory_time(self, group: str) -> sympy.Expr | None:
        model = self.populations[group].model
        if model.refractory is None:
            return None
        unit = model.constants[model.refractory].unit
        return convert(Term(Place(group, model.refractory).symbol, unit), SECOND)

    def is_held(self, variable: sympy.Symbol) -> bool:
        group, name, _ = Place.of(variable)
        definition = self.models[group].definitions.get(name)
        return bool(definition and definition.held and self.refractory_time(group) is not None)

    def condition(self, text: str) -> sympy.Expr:
        """A condition on populations of size 1, for `until`."""

        def outside(name: str, where: str) -> Term:
            if "." not in name:
                raise ModelError(f"{where}: name the population too, as in 'cell.{name}'.")
            return self._shared("", name, where)

        expression = parse_expression(text, "until")
        result = self.current(Scope("", {}, {}, outside).lower(expression, "until").condition())
        if any(map(is_draw, result.free_symbols)):
            raise ModelError(f"{expression.where}: it cannot be random. Draw in update= instead.")
        return result

    def _outside(self, group: str, name: str, where: str) -> Term | None:
        if "." in name:
            return self._shared(group, name, where)
        if group in self.populations:
            return Term(Place(group, INDEX).symbol) if name == "i" else None
        projection = self.projections[group]
        variable, _, side = {"i": f"{INDEX}_pre", "j": f"{INDEX}_post"}.get(name, name).rpartition(
            "_"
        )
        if side not in ("pre", "post"):
            return None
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
