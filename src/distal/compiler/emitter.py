"""Writes step statements as Python source, one operation a line.

Equal parts are computed once, parts that depend only on parameters are left to the host, and
multiply-adds are fused explicitly. Users' text never gets here: only offsets and numbers do.
"""

from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np
import sympy
from sympy import Expr

from distal.compiler.block import FLAG, Block, finite, is_local, tainted
from distal.compiler.exponentials import flattened, shared_exponentials
from distal.compiler.names import Names
from distal.equations import Assignment, Place, evaluate
from distal.equations import functions as fn

_OPERATORS = {
    fn.less: "{} < {}",
    fn.at_most: "{} <= {}",
    fn.equal: "{} == {}",
    fn.quotient: "{} / {}",
    tainted: "fma({1}, real(0), {0})",
    finite: "abs({}) < real(np.inf)",
}
_LOGIC = {fn.both: "{} & {}", fn.either: "{} | {}", fn.negation: "not {}"}


class Addressing(Protocol):
    """How one device, in one loop, reaches memory."""

    def load(self, symbol: sympy.Symbol) -> tuple[str, bool]:
        """Source for a value, and whether it is the same for every element of the loop."""

    def load_constant(self, expression: Expr) -> tuple[str, bool]: ...

    def store(self, symbol: sympy.Symbol, value: str) -> str: ...

    def added(self, terms: Sequence[str]) -> str: ...

    def temporary(self) -> str: ...


class Emitter:
    def __init__(self, names: Names, precision: str, memory: Addressing) -> None:
        self._names, self._memory, self._real = names, memory, np.dtype(precision).type
        self.before: list[str] = []
        """Loads to make once, ahead of the loop: the compiler cannot tell that they are fixed."""
        self.lines: list[str] = []
        self.truths: set[str] = set()
        """The temporaries that hold conditions."""
        self._known: dict[Expr, str] = {}
        self._cheaper: dict[Expr, Expr] = {}
        self._written: set[tuple[str, str]] = set()

    def emit(self, block: Block) -> None:
        assignments = _needed(block.assignments)
        self._cheaper = shared_exponentials((v for _, v in assignments), self._names.owner)
        self._written = {Place.of(target)[:2] for target in block.stored()}
        for target, value in assignments:
            if is_local(target):
                self._known[target] = self.number(value)
                continue
            result = self.truth(value) if target == FLAG else self.number(value)
            self.lines.append(self._memory.store(target, result))
            changed = Place.of(target)[:2]
            self._known = {
                known: name
                for known, name in self._known.items()
                if all(Place.of(symbol)[:2] != changed for symbol in known.free_symbols)
            }

    def truth(self, condition: Expr) -> str:
        if condition not in self._known:
            if condition.func in _LOGIC:
                source = _LOGIC[condition.func].format(*map(self.truth, condition.args))
            else:
                source = _OPERATORS[condition.func].format(*map(self.number, condition.args))
            self._known[condition] = self._bind(source)
            self.truths.add(self._known[condition])
        return self._known[condition]

    def number(self, expression: Expr) -> str:
        if not expression.free_symbols:
            return self._literal(float(evaluate(expression, float)))
        if fn.is_condition(expression):
            expression = fn.select(expression, 1, 0)
        if expression not in self._known:
            self._known[expression] = self._compute(expression)
        return self._known[expression]

    def _literal(self, value: float) -> str:
        text = repr(value) if np.isfinite(value) else repr(value).replace("inf", "np.inf")
        text = text.replace("nan", "np.nan")
        return f"({text})" if self._real is np.float64 else f"real({text})"

    def _bind(self, source: str, fixed: bool = False) -> str:
        name = self._memory.temporary()
        (self.before if fixed else self.lines).append(f"{name} = {source}")
        return name

    def _compute(self, expression: Expr) -> str:
        if self._names.owner(expression):
            return self._bind(*self._memory.load_constant(expression))
        if expression.is_Symbol:
            source, fixed = self._memory.load(expression)
            return self._bind(source, fixed and Place.of(expression)[:2] not in self._written)
        if expression in self._cheaper:
            return self.number(self._cheaper[expression])
        if expression.is_Add:
            return self._sum(expression.args)
        if expression.is_Pow and expression.exp > 0:
            half = self.number(expression.base ** (expression.exp // 2))
            odd = f" * {self.number(expression.base)}" if expression.exp % 2 else ""
            return self._bind(f"{half} * {half}{odd}")
        if expression.is_Mul or expression.is_Pow:
            factors, divisor = self._factors(expression)
            product = self._product(factors)
            return self._bind(f"{product} / {self.number(divisor)}") if divisor != 1 else product
        return self._bind(self._call(expression))

    def _call(self, call: Expr) -> str:
        if call.func is fn.select:
            condition, a, b = call.args
            return f"select({self.truth(condition)}, {self.number(a)}, {self.number(b)})"
        if call.func in (fn.exp, fn.bernoulli):
            exponent = self.number(flattened(call.args[0], self._names.owner))
            if (power := fn.exp(call.args[0])) in self._cheaper:
                return f"bernoulli_given({exponent}, {self.number(power)})"
            return f"{call.func.__name__}({exponent})"
        arguments = [self.number(argument) for argument in call.args]
        if call.func in _OPERATORS:
            return _OPERATORS[call.func].format(*arguments)
        return f"{call.func.__name__}({', '.join(arguments)})"

    def _gather(self, parts: Iterable[Expr], join: fn.Function) -> tuple[list[Expr], list[Expr]]:
        """The constant parts, joined into one for each owner, and the varying ones."""
        owned: dict[tuple[str, str] | None, list[Expr]] = {}
        for part in parts:
            owned.setdefault(self._names.owner(part), []).append(part)
        varying, free = owned.pop(None, []), owned.pop(("", ""), [])
        first, *others = list(owned.values()) or [[]]
        return [join(*group) for group in (free + first, *others) if group], varying

    def _factors(self, term: Expr) -> tuple[list[Expr], Expr]:
        """Factors to multiply, the constant ones first, and one divisor."""
        parts = sympy.Mul.make_args(term)
        constant, varying = self._gather(parts, sympy.Mul)
        if len(constant) == 1 and constant[0].is_number:
            for place, part in enumerate(varying):
                # This sum multiplies by a number anyway, so it can take in another for nothing.
                if part.is_Add and all(map(_has_number, part.args)):
                    varying[place] = sympy.Add(*(constant[0] * each for each in part.args))
                    constant = []
                    break
        below = [part for part in varying if part.is_Pow and part.exp < 0]
        above = [part for part in varying if part not in below]
        return constant + above, sympy.Mul(*(1 / part for part in below))

    def _product(self, factors: Sequence[Expr]) -> str:
        if factors and factors[0] == -1:
            return self._bind(f"-{self._product(factors[1:])}")
        sources = [self.number(factor) for factor in factors or [sympy.S.One]]
        return sources[0] if len(sources) == 1 else self._bind(" * ".join(sources))

    def _sum(self, terms: Sequence[Expr]) -> str:
        constant, varying = self._gather(terms, sympy.Add)
        plain, products = constant, []
        for term in varying:
            factors, divisor = self._factors(term)
            fusable = divisor == 1 and len([f for f in factors if f != -1]) > 1
            if fusable:
                products.append(factors)
            else:
                plain.append(term)
        sources = [self.number(term) for term in plain]
        total = self._memory.added(sources) if plain else self._product(products.pop())
        for *others, last in products:
            total = self._bind(f"fma({self._product(others)}, {self.number(last)}, {total})")
        return total if products else self._bind(total)


def _has_number(term: Expr) -> bool:
    return bool(term.is_number or abs(term.as_coeff_Mul()[0]) != 1)


def _needed(assignments: Sequence[Assignment]) -> list[Assignment]:
    """The stores, and the locals that they depend on."""
    kept, wanted = [], set()
    for assignment in reversed(assignments):
        if not is_local(assignment.target) or assignment.target in wanted:
            kept.append(assignment)
            wanted |= assignment.value.free_symbols
    return kept[::-1]
