"""Constants: the parts of expressions that only parameters and dt decide.

They are always computed in float64. The step's are kept in each replica's row, and computed again
when a parameter changes.
"""

from collections.abc import Callable, Iterator
from typing import Any

from sympy import Expr, Symbol

from distal import ir
from distal.compiler.generate.calls import LOGIC, called, cast
from distal.compiler.layout import Field, Layout
from distal.compiler.model.linear import Of, matrix, matrix_entry
from distal.equations import Place, evaluate
from distal.equations import functions as fn
from distal.ir import FLOAT64, Node, Type
from distal.runtime.matrices import Exponential, exponential

Parameters = tuple[Place, ...]
"""Of one group, in order."""


def parameters_in(expression: Expr) -> Parameters:
    places = (Place.of(symbol).home for symbol in expression.free_symbols)
    return tuple(sorted({place for place in places if place.group}))


def name_of(parameters: Parameters) -> str:
    return " ".join(f"{place.group}.{place.name}" for place in parameters)


class Constants:
    """Those in the row, by the parameters that they depend on."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self.end = layout, layout.length
        self.families: dict[Parameters, dict[tuple[Expr, Type], Field]] = {}

    def fields(self) -> Iterator[Field]:
        return (field for family in self.families.values() for field in family.values())

    def find(self, expression: Expr, type: Type) -> Field | None:
        return self.families.get(parameters_in(expression), {}).get((_sideless(expression), type))

    def add(self, expression: Expr, type: Type) -> Field:
        """There is room for a value for each neuron, so that no write needs a new kernel."""
        parameters = parameters_in(expression)
        neurons = self._layout.neurons.get(parameters[0].group) if parameters else None
        field = self._layout.place_after(self.end, neurons.size if neurons else 1, type)
        self.families.setdefault(parameters, {})[_sideless(expression), type] = field
        self.end = field.end
        return field


def _sideless(expression: Expr) -> Expr:
    return expression.xreplace({s: Place.of(s).home.symbol for s in expression.free_symbols})


def computed(
    expression: Expr,
    type: Type,
    load: Callable[[Symbol], Node],
    known: dict[Any, Any] | None = None,
) -> Node:
    """`load` gives a parameter or dt. Calls that share `known` share their matrices."""
    return cast(ir.lift(evaluate(expression, load, known, _call), FLOAT64), type)


def _call(call: Expr, value: Callable[[Expr], Any]) -> Any:
    if call.func is matrix_entry:
        wanted, row, column = map(int, call.args[:3])
        entry = value(call.args[3])[wanted][row * int(call.args[3].args[0]) + column]
        return entry + 1 if wanted == Of.FLOW and row == column else entry
    if call.func is matrix:
        return _exponential(call, value)
    numbers = [ir.lift(value(argument), FLOAT64) for argument in call.args]
    if call.func is fn.select:
        return ir.select(ir.equal(numbers[0], 0), numbers[2], numbers[1])
    if call.func in LOGIC:
        result = LOGIC[call.func](*(~ir.equal(number, 0) for number in numbers))
    else:
        result = called(call.func, *numbers)
    return ir.select(result, ir.constant(1, FLOAT64), 0) if fn.is_condition(call) else result


def _exponential(call: Expr, value: Callable[[Expr], Any]) -> Exponential:
    size, listed = int(call.args[0]), call.args[1:]
    triples = zip(listed[::3], listed[1::3], listed[2::3], strict=True)
    given = {(int(r), int(c)): ir.lift(value(entry), FLOAT64) for r, c, entry in triples}
    gains = [given.pop((row, size)) for row in range(size) if (row, size) in given]
    return exponential(size, given, gains)
