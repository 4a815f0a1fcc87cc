"""Turns checked syntax into SymPy expressions, checking units on the way.

Every value is a number in some unit, and conversions appear only where two units meet. A model
in mV and ms therefore computes in mV and ms.
"""

import ast
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

import sympy

from distal.equations import functions as fn
from distal.equations.evaluation import evaluate
from distal.equations.grid import Grid
from distal.equations.singularities import guard_quotients, remove_singularities
from distal.equations.syntax import Expression, NumberType
from distal.errors import ModelError, UnitError, suggest
from distal.units import ONE, Unit

MAX_OPERATIONS = 20_000
_LARGEST_INTEGER_POWER = 32


@dataclass(frozen=True)
class Term:
    value: sympy.Expr
    unit: Unit | None = ONE
    """None fits any unit: a literal zero, or a name in a population not yet known."""
    operations: int = 1
    """The size once subexpressions are written out, which can grow exponentially."""


class Assignment(NamedTuple):
    target: sympy.Symbol
    value: sympy.Expr


def exact(number: float) -> sympy.Expr:
    """The decimal that was typed, so that 0.1 * 10 cancels."""
    if isinstance(number, int) and abs(number) < 2**63:
        return sympy.Integer(number)
    return sympy.Rational(Fraction(repr(float(number))))


def convert(term: Term, unit: Unit | None) -> sympy.Expr:
    if term.unit is None or unit is None:
        return term.value
    scales = (term.unit / unit).scales
    factor = sympy.Mul(*(sympy.Rational(s) ** sympy.Rational(p) for s, p in scales))
    return term.value * (factor if factor.is_Rational else exact(float(factor)))


def _label(unit: Unit) -> str:
    return "no unit" if unit == ONE else str(unit)


class Lowering:
    """Lowers one expression. `resolve` explains names and `draw` makes random numbers."""

    def __init__(
        self,
        expression: Expression,
        resolve: Callable[[str, str], Term],
        draw: Callable[[str], sympy.Symbol],
        parameters: frozenset[sympy.Symbol],
        grid: Grid,
    ) -> None:
        self._tree, self._where = expression.tree, expression.where
        self._resolve, self._draw = resolve, draw
        self._parameters, self._grid = parameters, grid

    def term(self) -> Term:
        term = self._lower(self._tree)
        value = guard_quotients(remove_singularities(term.value), self._parameters)
        return Term(value, term.unit, term.operations)

    def in_unit(self, unit: Unit | None, what: str, type: NumberType = "real") -> Term:
        term = self.term()
        if unit is not None and term.unit is not None and term.unit.dimension != unit.dimension:
            missing = unit / term.unit
            raise UnitError(
                f"{self._where}: the right side has {_label(term.unit)}, but {what} has "
                f"{_label(unit)}. Check the declared unit, or supply the missing factor of "
                f"{missing}."
            )
        value = convert(term, unit)
        if type == "boolean":
            value = fn.truth(value)
        elif type == "integer" and not value.is_Integer:
            value = self._rounded(fn.trunc, value)
        return Term(value, unit, term.operations)

    def condition(self) -> sympy.Expr:
        return self._truth(self._tree, self.term())

    def _lower(self, node: ast.expr) -> Term:
        term = self._dispatch(node)
        if term.operations > MAX_OPERATIONS:
            raise ModelError(
                f"{self._where}: with its subexpressions written out, this has more than "
                f"{MAX_OPERATIONS:,} operations. Compute it in stages, with update=."
            )
        coefficient, rest = term.value.as_coeff_Mul()
        if term.value.is_number and not term.value.is_Rational:
            is_exp = (
                isinstance(term.value, fn.exp) and abs(evaluate(term.value.args[0], float)) < 700
            )
            # An exponential stays one, so that 1 - exp(-4)*exp(-v/10) is seen to vanish.
            if is_exp or fn.is_condition(term.value):
                return term
            finite = not term.value.has(sympy.zoo, sympy.nan)
            coefficient, rest = evaluate(term.value, float) if finite else math.nan, 1
        elif rest.has(sympy.zoo, sympy.nan):
            coefficient = math.nan
        elif max(abs(coefficient.p), coefficient.q).bit_length() < 200:
            return term
        if not math.isfinite(coefficient):
            raise self._not_finite(node)
        return Term(exact(coefficient) * rest, term.unit, term.operations)

    def _not_finite(self, node: ast.expr) -> ModelError:
        return ModelError(f"{self._where}: {ast.unparse(node)[:80]!r} is not a finite number.")

    def _dispatch(self, node: ast.expr) -> Term:
        match node:
            case ast.Constant(value=bool(value)):
                return Term(fn.equal(int(value), 1))
            case ast.Constant(value=int(value) | float(value)):
                if abs(value) > 1e308:
                    raise self._not_finite(node)
                return Term(exact(value), ONE if value else None)
            case ast.Name(id=name):
                return self._resolve(name, self._where)
            case ast.Attribute():
                return self._resolve(ast.unparse(node), self._where)
            case ast.UnaryOp(op=ast.Not()):
                return self._logic(fn.negation, [node.operand])
            case ast.UnaryOp():
                term = self._lower(node.operand)
                sign = -1 if isinstance(node.op, ast.USub) else 1
                return Term(sign * term.value, term.unit, term.operations)
            case ast.BoolOp():
                join = fn.both if isinstance(node.op, ast.And) else fn.either
                return self._logic(lambda *values: reduce(join, values), node.values)
            case ast.IfExp():
                test = self._logic(lambda value: value, [node.test])
                (a, b), unit, size = self._alike([node.body, node.orelse], "choose between")
                return Term(fn.select(test.value, a, b), unit, size + test.operations)
            case ast.Compare():
                return self._compare(node)
            case ast.BinOp():
                return self._arithmetic(node)
            case ast.Call(func=ast.Name(id=name)):
                return self._call(name, node.args)
        raise AssertionError(f"{ast.dump(node)} passed the whitelist")

    def _alike(
        self, nodes: Sequence[ast.expr], verb: str
    ) -> tuple[list[sympy.Expr], Unit | None, int]:
        """Lower operands that must share a dimension, into one unit."""
        terms = [self._lower(node) for node in nodes]
        known = [(t.unit, t, n) for t, n in zip(terms, nodes, strict=True) if t.unit is not None]
        # Converting the constant side costs nothing at run time.
        unit = next((u for u, t, _ in known if not t.value.is_number), None)
        unit = unit or (known[0][0] if known else None)
        for other, _, node in known[1:]:
            if other.dimension != known[0][0].dimension:
                raise UnitError(
                    f"{self._where}: cannot {verb} {ast.unparse(known[0][2])!r} "
                    f"({_label(known[0][0])}) and {ast.unparse(node)!r} ({_label(other)}). "
                    "Give both the same kind of unit."
                )
        return [convert(term, unit) for term in terms], unit, _size(terms)

    def _pure(self, node: ast.expr, use: str) -> Term:
        term = self._lower(node)
        if term.unit is not None and term.unit.dimension:
            raise UnitError(
                f"{self._where}: {use} needs a pure number, but {ast.unparse(node)!r} has "
                f"{term.unit}. Divide it by its unit."
            )
        return Term(convert(term, ONE), ONE, term.operations + 1)

    def _truth(self, node: ast.expr, term: Term) -> sympy.Expr:
        if fn.is_condition(term.value):
            return term.value
        if term.value.is_Symbol and term.unit in (ONE, None):
            return fn.truth(term.value)
        raise ModelError(
            f"{self._where}: {ast.unparse(node)!r} is not a condition. "
            "Write a comparison, such as 'v > -50 * mV'."
        )

    def _logic(self, function: fn.Function, nodes: Sequence[ast.expr]) -> Term:
        terms = [self._lower(node) for node in nodes]
        return Term(function(*map(self._truth, nodes, terms)), ONE, _size(terms))

    def _compare(self, node: ast.Compare) -> Term:
        values, _, size = self._alike([node.left, *node.comparators], "compare")
        grid = self._grid
        tests: dict[type[ast.cmpop], fn.Function] = {
            ast.Lt: grid.less,
            ast.LtE: grid.at_most,
            ast.Gt: lambda a, b: grid.less(b, a),
            ast.GtE: lambda a, b: grid.at_most(b, a),
            ast.Eq: grid.equal,
            ast.NotEq: lambda a, b: fn.negation(grid.equal(a, b)),
        }
        parts = [tests[type(op)](*values[k : k + 2]) for k, op in enumerate(node.ops)]
        return Term(reduce(fn.both, parts), ONE, 2 * size)

    def _arithmetic(self, node: ast.BinOp) -> Term:
        operands = [node.left, node.right]
        if isinstance(node.op, ast.Pow):
            return self._power(node.left, self._pure(node.right, "an exponent"))
        if isinstance(node.op, ast.Mult | ast.Div):
            left, right = terms = [self._lower(operand) for operand in operands]
            sign = 1 if isinstance(node.op, ast.Mult) else -1
            unit = left.unit and right.unit and left.unit * right.unit**sign
            return Term(left.value * right.value**sign, unit, _size(terms))
        verbs = {ast.Add: "add", ast.Sub: "subtract"}
        (a, b), unit, size = self._alike(operands, verbs.get(type(node.op), "divide exactly"))
        if isinstance(node.op, ast.FloorDiv):
            return Term(self._grid.rounded(fn.floor, fn.quotient(a, b)), ONE, size)
        if isinstance(node.op, ast.Mod):
            return Term(self._grid.remainder(a, b), unit, size)
        return Term(a + b if isinstance(node.op, ast.Add) else a - b, unit, size)

    def _power(self, node: ast.expr, exponent: Term) -> Term:
        n = exponent.value
        if not n.is_Rational or abs(n) > _LARGEST_INTEGER_POWER:
            base = self._pure(node, "a power whose exponent is large or not a literal")
            return Term(fn.power(base.value, n), ONE, _size([base, exponent]))
        base = self._lower(node)
        unit = base.unit and base.unit ** Fraction(n.p, n.q)
        if n.q <= 2:
            value = (fn.sqrt(base.value) if n.q == 2 else base.value) ** n.p
        else:
            value = fn.power(base.value, n)
        # Nested powers multiply their exponents, so they count in full towards the limit.
        return Term(value, unit, base.operations * max(1, int(abs(n))) + 1)

    def _call(self, name: str, arguments: list[ast.expr]) -> Term:
        if name not in fn.ARITY:
            advice = suggest(name, fn.ARITY)
            raise ModelError(f"{self._where}: {name!r} is not a function. Is a * missing? {advice}")
        if len(arguments) != fn.ARITY[name]:
            raise ModelError(
                f"{self._where}: {name}() takes {fn.ARITY[name]} argument(s), "
                f"but got {len(arguments)}."
            )
        if not arguments:
            return Term(self._draw("uniform" if name == "rand" else "normal"))
        if name == "poisson":
            mean, uniform = self._pure(arguments[0], "poisson()"), self._draw("uniform")
            return Term(fn.poisson(mean.value, uniform), ONE, mean.operations)
        if name == "sqrt":
            return self._power(arguments[0], Term(sympy.S.Half))
        if name in fn.OF_PURE_NUMBERS:
            term = self._pure(arguments[0], f"{name}()")
            function = fn.OF_PURE_NUMBERS[name]
            rounds = function in (fn.floor, fn.ceil, fn.trunc)
            value = self._rounded(function, term.value) if rounds else function(term.value)
            return Term(value, ONE, term.operations)
        if name == "clip":
            return self._clip(*arguments)
        values, unit, size = self._alike(arguments, f"take {name}() of")
        function = {"abs": fn.absolute, "min": fn.minimum, "max": fn.maximum}
        function["sign"] = self._grid.sign
        return Term(function[name](*values), ONE if name == "sign" else unit, size)

    def _rounded(self, function: fn.Function, value: sympy.Expr) -> sympy.Expr:
        if fn.is_condition(value):
            return fn.select(value, 1, 0)
        above, below = value.as_numer_denom()
        return self._grid.rounded(function, above if below == 1 else fn.quotient(above, below))

    def _clip(self, value: ast.expr, low: ast.expr, high: ast.expr) -> Term:
        """An end given as inf or -inf, with or without a unit, is open."""
        ends = [
            (function, end)
            for function, end in ((fn.maximum, low), (fn.minimum, high))
            if not any(isinstance(n, ast.Name) and n.id == "inf" for n in ast.walk(end))
        ]
        (result, *limits), unit, size = self._alike([value, *(end for _, end in ends)], "clip")
        for (function, _), limit in zip(ends, limits, strict=True):
            result = function(result, limit)
        return Term(result, unit, size)


def _size(terms: Sequence[Term]) -> int:
    return 1 + sum(term.operations for term in terms)
