"""Continuous coupling: a cell's variable that is the sum of an expression over its synapses."""

import itertools
from collections.abc import Mapping

import sympy
from sympy import Expr, Symbol

from distal.compiler.model.block import Block
from distal.compiler.model.names import Names
from distal.compiler.model.phases import MapCells, MapSynapses, Phase, Reduce
from distal.compiler.model.symbols import START, is_draw, ordered
from distal.equations import TIME, Place, Role
from distal.equations import functions as fn
from distal.errors import ModelError

_MOST_TERMS = 16
Terms = list[tuple[Expr, Expr]]
Shares = Mapping[str, Mapping[Symbol, Expr]]
"""For each projection, what one of its synapses adds to each summed variable."""


def lowered_shares(names: Names) -> Shares:
    """Nothing else may change a summed variable, and no sum may need another."""
    shares = {group: found for group in names.projections if (found := _lowered(names, group))}
    summed = summed_places(shares)
    blocks = (block for group in names.statements.values() for block in group.values())
    assigned = {Place.of(t).home for block in blocks for t, _ in block if t.is_Symbol}
    if clash := sorted(assigned.intersection(summed)):
        raise ModelError(
            f"{clash[0].symbol} is a sum over synapses, so no statement can change it. "
            "Use a second variable."
        )
    for group, own in shares.items():
        for symbol in ordered({s for value in own.values() for s in value.free_symbols}):
            if (place := Place.of(symbol).home) in summed:
                raise ModelError(
                    f"The sum in {group!r} depends on {place.symbol}, which is itself a sum. Put a "
                    "differential equation between them."
                )
    return shares


def summed_places(shares: Shares) -> list[Place]:
    return sorted({Place.of(target).home for own in shares.values() for target in own})


def _lowered(names: Names, group: str) -> dict[Symbol, Expr]:
    projection, found = names.projections[group], {}
    for name, definition in projection.model.sums.items():
        assert definition.value is not None
        where, (variable, _, side) = f"{definition.value.where} of {group!r}", name.rpartition("_")
        population = (projection.source if side == "pre" else projection.target).population
        declared = population.model.definitions.get(variable)
        if declared is None or declared.kind != "plain" or variable in population.model.limits:
            raise ModelError(
                f"{where}: {population.name!r} must declare '{variable} : {definition.unit}', "
                "with no equation and no bounds, to receive the sum."
            )
        lowering = names.scopes[group].lower(definition.value, name)
        term = lowering.in_unit(declared.unit, f"{population.name}.{variable}", declared.type)
        value = names.current(term.value).xreplace({TIME: START})
        if any(map(is_draw, value.free_symbols)):
            raise ModelError(f"{where}: a sum cannot be random. Draw in update= instead.")
        found[Place(population.name, variable, side).symbol] = value
    return found


def sum_phases(names: Names, shares: Shares, readings: Mapping[Symbol, Expr]) -> list[Phase]:
    """Set the summed variables to zero, and add each projection's share."""
    adding: list[Phase] = []
    outputs = _Outputs(names)
    for group, own in shares.items():
        adder = _Adder(names, group, outputs)
        for target, value in own.items():
            adder.add(target, value.xreplace(readings))
        adding += filter(None, adder.phases())
    clearing: dict[str, Block] = {}
    for place in sorted(set().union(*(phase.writes for phase in adding))):
        clearing.setdefault(place.group, Block(names)).store(place.symbol, sympy.S.Zero)
    cleared = [MapCells(group, "clear sums", block) for group, block in clearing.items()]
    return [*outputs.phases(), *cleared, *adding]


def is_added_by_target(names: Names, group: str, target: Symbol, value: Expr) -> bool:
    """Whether the target's own variables enter the sum once a cell, and not once a synapse."""
    return bool(_pooled(names, group, target, value) or _factored(names, target, value))


class _Outputs:
    """The costly parts of sums that depend on a source alone, worked out once a cell."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._places: dict[Expr, Place] = {}
        self._blocks: dict[str, Block] = {}

    def phases(self) -> list[Phase]:
        return [MapCells(group, "outputs", block) for group, block in self._blocks.items()]

    def read_in(self, value: Expr, source: str) -> Expr:
        """The value, with each such part read from the place where its source has left it."""
        if not self._names.is_costly(value):
            return value
        places = [place for place in map(Place.of, value.free_symbols) if place.group]
        if fn.is_condition(value) or {(p.group, p.side) for p in places} != {(source, "pre")}:
            return value.func(*(self.read_in(part, source) for part in value.args))
        if value not in self._places:
            output = self._places[value] = Place.own(source, Role.WORK, "output", len(self._places))
            own = value.xreplace({place.symbol: place.home.symbol for place in places})
            self._blocks.setdefault(source, Block(self._names)).store(output.symbol, own)
        return self._places[value]._replace(side="pre").symbol


class _Adder:
    def __init__(self, names: Names, group: str, outputs: _Outputs) -> None:
        self._names, self._group, self._outputs = names, group, outputs
        self._each_synapse, self._each_target, self._each_own = (Block(names) for _ in range(3))
        self._totals: dict[Expr, Symbol] = {}
        self._gathered: dict[Expr, Symbol] = {}

    def phases(self) -> tuple[Phase, ...]:
        totals = {total: term for term, total in self._totals.items()}
        return (
            MapSynapses(self._group, "sums over synapses", self._each_synapse),
            Reduce(self._group, "sums over cells", totals, self._each_target, self._each_own),
        )

    def add(self, target: Symbol, value: Expr) -> None:
        source = self._names.projections[self._group].source.population.name
        value = self._outputs.read_in(value, source)
        if terms := _pooled(self._names, self._group, target, value):
            share = sympy.Add(
                *(self._total(of_source) * of_target for of_source, of_target in terms)
            )
            self._each_target.store(target, target + share)
            if not self._names.projections[self._group].rule.self_connections:
                self._each_own.store(target, target - self._each_own.let(value))
        elif factors := _factored(self._names, target, value) or self._as_gathered(target, value):
            # Without its number, a conductance is gathered once for both its current and its slope.
            number, term = factors[0].as_coeff_Mul()
            gathered = self._gather(Place.of(target).group, term)
            # A cell with no synapses gets 0, even where its own factor is not finite.
            share = fn.select(fn.equal(gathered, 0), 0, number * gathered * factors[1])
            self._each_target.store(target, target + share)
        else:
            self._each_synapse.store(target, target + value)

    def _as_gathered(self, target: Symbol, value: Expr) -> tuple[Expr, Expr] | None:
        is_known = Place.of(target).side == "post" and value.as_coeff_Mul()[1] in self._gathered
        return (value, sympy.S.One) if is_known else None

    def _total(self, term: Expr) -> Symbol:
        new = Place.own(self._group, Role.TOTAL, len(self._totals)).symbol
        return self._totals.setdefault(term, new)

    def _gather(self, population: str, term: Expr) -> Symbol:
        if term not in self._gathered:
            place = Place.own(population, Role.WORK, "gathered", self._group, len(self._gathered))
            gathered = self._gathered[term] = place._replace(side="post").symbol
            self._each_synapse.store(gathered, gathered + term)
        return self._gathered[term]


def _pooled(names: Names, group: str, target: Symbol, value: Expr) -> Terms | None:
    """All-to-all sums of terms like f(source) * g(target) need every f added up only once."""
    own = (symbol for symbol in value.free_symbols if Place.of(symbol).group == group)
    poolable = names.projections[group].is_all_to_all and Place.of(target).side == "post"
    return _separated(value) if poolable and all(map(names.is_constant, own)) else None


def _factored(names: Names, target: Symbol, value: Expr) -> tuple[Expr, Expr] | None:
    """A conductance and its driving force: a factor for the synapse, and one for its target."""

    def is_of_target(factor: Expr) -> bool:
        symbols = factor.free_symbols
        sides = {Place.of(s).side for s in symbols if not names.is_constant(s)}
        return (
            sides == {"post"}
            and all(Place.of(s).side != "pre" for s in symbols)
            and not any(
                Place.of(s).group in names.projections and not names.is_constant(s) for s in symbols
            )
        )

    factors = sympy.Mul.make_args(value)
    of_target = sympy.Mul(*filter(is_of_target, factors))
    if Place.of(target).side != "post" or of_target == 1:
        return None
    return sympy.Mul(*(factor for factor in factors if not is_of_target(factor))), of_target


def _separated(value: Expr) -> Terms | None:
    """Pairs (f, g) whose products add up to the value, with no "post" in f and no "pre" in g."""
    sides = {Place.of(symbol).side for symbol in value.free_symbols}
    if "pre" not in sides:
        return [(sympy.S.One, value)]
    if "post" not in sides:
        return [(value, sympy.S.One)]
    is_square = value.is_Pow and value.exp == 2
    if not (value.is_Add or value.is_Mul or is_square):
        return None
    operands = [value.base] * 2 if is_square else value.args
    parts = [part for operand in operands if (part := _separated(operand))]
    if len(parts) < len(operands):
        return None
    if value.is_Add:
        terms = [term for part in parts for term in part]
    else:
        products = itertools.islice(itertools.product(*parts), _MOST_TERMS + 1)
        terms = [(sympy.Mul(*(f for f, _ in p)), sympy.Mul(*(g for _, g in p))) for p in products]
    return terms if len(terms) <= _MOST_TERMS else None
