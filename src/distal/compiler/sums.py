"""Continuous coupling: a cell's variable that is the sum of an expression over its synapses."""

import itertools
from collections.abc import Mapping

import sympy
from sympy import Expr, Symbol

from distal.compiler.block import Block
from distal.compiler.names import START, Names, is_draw, ordered
from distal.equations import TIME, Place
from distal.errors import ModelError

_MOST_TERMS = 16
Terms = list[tuple[Expr, Expr]]


class SumPlan:
    """Adds one projection's share to the summed variables, which the kernel has set to zero.

    All-to-all sums whose terms are each f(source) * g(target) are *pooled*: every f is added up
    once, so the cost grows with the cells and not with the synapses.
    """

    def __init__(self, names: Names, group: str, readings: Mapping[Symbol, Expr]) -> None:
        self.shares = {
            target: names.current(value).xreplace(readings).xreplace({TIME: START})
            for target, value in _lowered(names, group).items()
        }
        self.each_synapse, self.each_source = Block(names), Block(names)
        self.each_target, self.each_own = Block(names), Block(names)
        """`each_own` takes back what a pooled cell added to itself, if it must not."""
        self.totals: list[Symbol] = []
        projection = names.projections[group]
        for target, value in self.shares.items():
            per_synapse = any(
                place.group == group and not names.is_constant(place.symbol)
                for place in map(Place.of, value.free_symbols)
            )
            poolable = projection.is_all_to_all and Place.of(target).side == "post"
            if poolable and not per_synapse and (terms := _separated(value)):
                self._pool(group, target, terms)
                if not projection.rule.self_connections:
                    self.each_own.store(target, target - self.each_own.let(value))
            else:
                self.each_synapse.store(target, target + value)

    def _pool(self, group: str, target: Symbol, terms: Terms) -> None:
        share = sympy.S.Zero
        for of_source, of_target in terms:
            self.totals.append(total := Place(group, f"#total:{len(self.totals)}").symbol)
            self.each_source.store(total, total + of_source)
            share += total * of_target
        self.each_target.store(target, target + share)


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
        value = lowering.in_unit(declared.unit, f"{population.name}.{variable}").value
        if any(map(is_draw, names.current(value).free_symbols)):
            raise ModelError(f"{where}: a sum cannot be random. Draw in update= instead.")
        found[Place(population.name, variable, side).symbol] = value
    return found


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


def check_summed(plans: Mapping[str, SumPlan], assigned: set[Place]) -> list[Place]:
    """The summed variables. Nothing else may change them, and no sum may need another."""
    summed = {Place.of(t)._replace(side="") for plan in plans.values() for t in plan.shares}
    if clash := sorted(summed & assigned):
        raise ModelError(
            f"{clash[0].symbol} is a sum over synapses, so no statement can change it. "
            "Use a second variable."
        )
    for group, plan in plans.items():
        for symbol in ordered({s for value in plan.shares.values() for s in value.free_symbols}):
            if (place := Place.of(symbol)._replace(side="")) in summed:
                raise ModelError(
                    f"The sum in {group!r} depends on {place.symbol}, which is itself a sum. Put a "
                    "differential equation between them."
                )
    return sorted(summed)
