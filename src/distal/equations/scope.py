"""What the names in one model mean, and the symbolic form of its parts."""

import ast
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Protocol

import sympy

from distal import units
from distal.equations import functions as fn
from distal.equations.grid import Grid
from distal.equations.lowering import Assignment, Lowering, Term, exact
from distal.equations.places import DT, TIME, Place, Role, role_of
from distal.equations.syntax import Definition, Expression, NumberType, Statement
from distal.errors import ModelError, suggest

RESERVED = {"t", "dt", "i", "pi", "inf", "spike_count", "time", "replica", "neuron", "spikes"}
RESERVED |= {"firing_rate", "t_in_timesteps"}

Outside = Callable[[str, str], Term | None]
"""Explains a name from beyond the model, given the name and where it stands."""


class Surroundings(Protocol):
    """What a simulation knows of every model's variables, and an analysis does not need."""

    def per_second(self, symbol: sympy.Symbol) -> sympy.Expr | None: ...

    def number_type(self, symbol: sympy.Symbol) -> NumberType: ...


def is_noise(name: str) -> bool:
    return name == "xi" or name.startswith("xi_")


class Scope:
    """One model's names. Its symbols belong to `group`; times are in seconds."""

    def __init__(
        self,
        group: str,
        definitions: Mapping[str, Definition],
        declared: Mapping[str, units.Unit],
        outside: Outside,
        surroundings: Surroundings | None = None,
    ) -> None:
        self.group, self._definitions, self._declared = group, definitions, declared
        self._outside, self._surroundings = outside, surroundings
        self._parameters = frozenset([DT, *map(self.symbol, declared.keys() - definitions.keys())])
        self._grid = Grid(self._per_second if surroundings else None)
        self._slack_of_temporaries: dict[sympy.Symbol, sympy.Expr] = {}
        self._subexpressions: dict[str, Term] = {}
        self._open: list[str] = []

    def symbol(self, name: str) -> sympy.Symbol:
        return Place(self.group, name).symbol

    def own(self, name: str) -> Term | None:
        """A variable, parameter or subexpression of this model."""
        if name not in self._declared:
            return None
        definition = self._definitions.get(name)
        if definition is None or definition.kind != "subexpression":
            return Term(self.symbol(name), self._declared[name])
        if name not in self._subexpressions:
            assert definition.value is not None
            if name in self._open:
                circle = " -> ".join([*self._open[self._open.index(name) :], name])
                raise ModelError(
                    f"{definition.value.where}: subexpressions define each other ({circle}). "
                    "Make one a variable."
                )
            self._open.append(name)
            lowering = self.lower(definition.value, name, noise=True)
            self._subexpressions[name] = lowering.in_unit(definition.unit, name, definition.type)
            self._open.pop()
        return self._subexpressions[name]

    def derivatives(self) -> dict[sympy.Symbol, sympy.Expr]:
        """The rate of change of each differential variable, in its unit per second."""
        return {
            self.symbol(name): self.lower(d.value, name, noise=True)
            .in_unit(d.unit / units.SECOND, f"d{name}/dt")
            .value
            for name, d in self._definitions.items()
            if d.kind == "differential" and d.value is not None
        }

    def assignments(self, statements: Sequence[Statement], stream: str) -> list[Assignment]:
        """An undeclared name is a temporary, provided that a later statement reads it."""
        temporaries: dict[str, Term] = {}
        result = []
        for number, statement in enumerate(statements):
            name = statement.target
            lowering = self.lower(statement.value, f"{stream}#{number}", temporaries)
            target = self._target(statement, temporaries)
            if target is not None:
                value = lowering.in_unit(target.unit, name, self.number_type(target.value)).value
                result.append(Assignment(target.value, value))
            elif any(_reads(later, name) for later in statements[number + 1 :]):
                term = lowering.term()
                local = Place.own(self.group, Role.LOCAL, stream, name).symbol
                temporaries[name] = Term(local, term.unit)
                self._slack_of_temporaries[local] = self._grid.slack(term.value)
                result.append(Assignment(local, term.value))
            else:
                raise self._unknown(name, statement.value.where)
        return result

    def lower(
        self,
        expression: Expression,
        stream: str,
        temporaries: Mapping[str, Term] | None = None,
        *,
        noise: bool = False,
    ) -> Lowering:
        """`stream` names the random numbers, so that other text can change and leave them be."""
        sites = itertools.count()

        def resolve(name: str, where: str) -> Term:
            term = (temporaries or {}).get(name) or self._resolve(name, where)
            if not noise and Role.NOISE in map(role_of, term.value.free_symbols):
                raise ModelError(
                    f"{where}: {name!r} is white noise, which only a differential equation can "
                    "use. Write randn() for one normal number."
                )
            return term

        def draw(kind: str) -> sympy.Symbol:
            return Place.own(self.group, Role(kind), stream, next(sites)).symbol

        return Lowering(expression, resolve, draw, self._parameters, self._grid)

    def condition(self, expression: Expression, option: str) -> sympy.Expr:
        """A variable may have the option's name, and must not then share its random numbers."""
        stream = f"{option}#" if option in self._definitions else option
        return self.lower(expression, stream).condition()

    def number_type(self, variable: sympy.Expr) -> NumberType:
        if self._surroundings is None or not variable.is_Symbol:
            return "real"
        return self._surroundings.number_type(variable)

    def _per_second(self, symbol: sympy.Symbol) -> sympy.Expr | None:
        assert self._surroundings is not None
        if symbol == TIME:
            return sympy.S.One
        return self._slack_of_temporaries.get(symbol) or self._surroundings.per_second(symbol)

    def _resolve(self, name: str, where: str) -> Term:
        if term := self.own(name):
            return term
        if name in units.NAMES:
            return Term(sympy.S.One, units.Unit.named(name))
        if is_noise(name):
            return Term(
                Place.own(self.group, Role.NOISE, name).symbol, units.SECOND ** Fraction(-1, 2)
            )
        if name in ("t", "dt"):
            return Term(TIME if name == "t" else DT, units.SECOND)
        if name == "t_in_timesteps":
            return Term(fn.floor(TIME / DT + sympy.Rational(1, 4)))
        if name == "pi":
            return Term(exact(math.pi))
        if term := self._outside(name, where):
            return term
        raise self._unknown(name, where)

    def _target(self, statement: Statement, temporaries: Mapping[str, Term]) -> Term | None:
        name, where = statement.target, statement.value.where
        if name in self._definitions and self._definitions[name].kind != "subexpression":
            return self.own(name)
        if name in self._declared or name in RESERVED or name in units.NAMES or name == "j":
            raise ModelError(
                f"{where}: {name!r} is not a variable, so a statement cannot change it. "
                "Declare a variable as 'name : unit', and set it with initial=."
            )
        return temporaries.get(name) or self._outside(name, where)

    def _unknown(self, name: str, where: str) -> ModelError:
        if name in fn.ARITY:
            return ModelError(f"{where}: {name!r} is a function. Call it, as in {name}(...).")
        advice = suggest(name, self._declared)
        in_synapse = self._outside("j", where) is not None
        neighbour = f", or write {name}_pre or {name}_post for a cell's" if in_synapse else ""
        return ModelError(
            f"{where}: {name!r} is not defined. Declare it in the equations or in parameters="
            f"{neighbour}. {advice if advice.startswith('Did') else ''}".strip()
        )


def _reads(statement: Statement, name: str) -> bool:
    return any(isinstance(n, ast.Name) and n.id == name for n in ast.walk(statement.value.tree))
