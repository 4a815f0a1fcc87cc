"""The function that takes a step again by the stiff method, for the lanes that need it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from sympy import Expr, Symbol

from distal import ir
from distal.compiler.generate.constants import computed
from distal.compiler.generate.emitter import Emitter
from distal.compiler.generate.precision import Types
from distal.compiler.generate.shapes import Shape
from distal.compiler.layout import WIDEST_VECTOR
from distal.compiler.model.names import Names
from distal.compiler.model.statements import Refine
from distal.compiler.model.symbols import ordered
from distal.ir import FLOAT64, INT, Function, Node, Type
from distal.runtime.stiff import Matrix, Problem, Vector, solve_step


def hook_name(number: int) -> str:
    return f"refine:{number}"


def inputs_of(statement: Refine) -> list[Symbol]:
    parts = [*statement.starts, *statement.changes, *statement.clipped, *statement.sides]
    parts += [] if statement.cutoff is None else [statement.cutoff]
    return ordered(set().union(*(part.free_symbols for part in parts)) - set(statement.unknowns))


class Exchange:
    """The array in which the step and this function pass values, with a row for each."""

    def __init__(self, pointer: Node, statement: Refine, shape: Shape) -> None:
        self.pointer, self._inputs, self._lanes = pointer, inputs_of(statement), _lanes(shape)

    @staticmethod
    def new(statement: Refine, shape: Shape) -> "Exchange":
        rows = len(inputs_of(statement)) + len(statement.locals)
        return Exchange(ir.local_array(FLOAT64, rows * _lanes(shape)), statement, shape)

    def input(self, symbol: Symbol) -> Node:
        return ir.shifted(self.pointer, self._inputs.index(symbol) * self._lanes)

    def output(self, number: int) -> Node:
        return ir.shifted(self.pointer, (len(self._inputs) + number) * self._lanes)


def refinement(number: int, statement: Refine, names: Names, shape: Shape) -> Function:
    with ir.define(hook_name(number), exchange=ir.pointer_to(FLOAT64), wanted=INT) as function:
        pointer, wanted = function.parameters
        exchange = Exchange(pointer, statement, shape)
        with _each_lane(shape) as lane, ir.when(ir.equal(wanted >> lane & 1, 1)):
            inputs = {symbol: exchange.input(symbol)[lane] for symbol in inputs_of(statement)}
            equations = _Equations(statement, names, inputs)
            results = solve_step(equations.problem(), equations.start())
            for place in range(len(statement.locals)):
                exchange.output(place)[lane] = results[place]
    return function


def _lanes(shape: Shape) -> int:
    return 1 if shape.is_on_gpu else WIDEST_VECTOR


@contextmanager
def _each_lane(shape: Shape) -> Iterator[Node]:
    if shape.is_on_gpu:
        yield ir.constant(0, INT)
        return
    # The narrowest vectors: the lanes of one all wait for its slowest.
    with ir.loop(0, WIDEST_VECTOR, "lanes", padding=8) as lane:
        yield lane


class _Equations:
    """All in float64."""

    def __init__(self, statement: Refine, names: Names, inputs: Mapping[Symbol, Node]) -> None:
        self._statement, self._names, self._inputs = statement, names, inputs

    def load(self, symbol: Symbol, type: Type) -> Node:
        return self._inputs[symbol]

    def constant(self, expression: Expr, type: Type) -> Node:
        return computed(expression, type, self._inputs.__getitem__)

    def start(self) -> Vector:
        return self._values(self._statement.starts, ())

    def problem(self) -> Problem:
        statement = self._statement
        return Problem(
            rates=lambda point: self._values(statement.changes, point),
            linearised=self._linearised,
            clipped=lambda point: self._values(statement.clipped, point),
            sides=lambda point: self._values(statement.sides, point),
            is_over=None if statement.cutoff is None else self._is_over,
        )

    def _linearised(self, point: Vector) -> tuple[Vector, Matrix]:
        changes, slopes = self._statement.changes, self._statement.jacobian
        values = self._values([*changes, *slopes.values()], point)
        return values[: len(changes)], dict(zip(slopes, values[len(changes) :], strict=True))

    def _is_over(self, point: Vector) -> Node:
        return self._emitter((), point).truth(self._statement.cutoff)

    def _values(self, expressions: Sequence[Expr], point: Vector) -> Vector:
        emitter = self._emitter(expressions, point)
        return [emitter.number(expression, FLOAT64) for expression in expressions]

    def _emitter(self, expressions: Sequence[Expr], point: Vector) -> Emitter:
        emitter = Emitter(Types(self._names, FLOAT64, lambda _: FLOAT64), self, expressions)
        for unknown, value in zip(self._statement.unknowns, point, strict=False):
            emitter.bind(unknown, value)
        return emitter
