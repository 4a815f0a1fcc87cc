"""The CPU target: the few operations that Numba lacks, and the decorators for compiled code.

No fastmath flag is used anywhere: with one, the bits of a result would depend on how a loop was
vectorised. Fused multiply-adds are written out instead, which makes scalar, AVX2 and AVX-512
code agree bit for bit.
"""

import operator
from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import caching
from numba.cpython.unsafe import numbers
from numba.extending import intrinsic as _intrinsic

_njit: Any = numba.njit
intrinsic: Any = _intrinsic
_FunctionCache: Any = caching.FunctionCache
_INT = ir.IntType(32)
# Kernels allocate nothing, so they can do without reference counts, which would cost atomics.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_BORROWED = ("sqrt", "floor", "ceil", "trunc", "arcsin", "arccos", "arctan")
borrowed = {name: getattr(np, name) for name in _BORROWED}


def inline(function: Any) -> Any:
    """For code inside vectorised loops, where a call would stop vectorisation."""
    return _njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


@cache
def helper(function: Any) -> Any:
    return _njit(no_cpython_wrapper=True, **_OPTIONS)(function)


class _QuickCache(_FunctionCache):  # type: ignore[misc]
    """Numba's own first loads its whole compiler, which takes longer than all else in a start."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: Any) -> Any:
    compiled = _njit(nogil=True, **_OPTIONS)(function)
    compiled._cache = _QuickCache(function)
    return compiled


def adder(precision: str) -> Any:
    return operator.add


def _fma(context: Any, a: Any, b: Any, c: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fma(*arguments)

    return a(a, a, a), generate


def _select(context: Any, condition: Any, a: Any, b: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(*arguments)

    return a(numba.boolean, a, a), generate


def _polynomial(context: Any, x: Any, coefficients: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        point, table = arguments
        terms = [builder.extract_value(table, k) for k in range(len(coefficients))]
        # Horner's rule over pairs of terms: one more multiplication, and half the waiting.
        pairs = zip(terms[::2], terms[1::2], strict=False)
        odd_one = terms[-1:] if len(terms) % 2 else []
        *lower, total = [builder.fma(high, point, low) for low, high in pairs] + odd_one
        square = builder.fmul(point, point)
        for term in reversed(lower):
            total = builder.fma(total, square, term)
        return total

    return x(x, coefficients), generate


def _nonzero_bits(context: Any, flags: Any, first: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(flags)(context, builder, arguments[0]).data
        vector = ir.VectorType(ir.IntType(8), 64)
        address = builder.bitcast(builder.gep(data, arguments[1:]), vector.as_pointer())
        raised = builder.icmp_unsigned("!=", builder.load(address, align=1), vector(None))
        return builder.bitcast(raised, ir.IntType(64))

    return numba.uint64(flags, numba.int64), generate


class _AccessGroup(ir.MDValue):  # type: ignore[misc]
    def descr(self, buffer: list[str]) -> None:
        buffer.append("distinct !{}\n")


def _independent(context: Any, vectors: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        module = builder.module
        groups = [node for node in module.metadata if isinstance(node, _AccessGroup)]
        group = groups[0] if groups else _AccessGroup(module, [], str(len(module.metadata)))
        for block in builder.function.blocks:
            for each in block.instructions:
                if isinstance(each, ir.LoadInstr | ir.StoreInstr | ir.CallInstr):
                    each.set_metadata("llvm.access.group", group)
        hints = [
            module.add_metadata(["llvm.loop.parallel_accesses", group]),
            # A short loop would be unrolled first, and then stay scalar.
            module.add_metadata(["llvm.loop.unroll.disable"]),
            module.add_metadata(["llvm.loop.interleave.count", _INT(vectors.literal_value)]),
        ]
        loop = ir.MDValue(module, [], str(len(module.metadata)))
        loop.operands = (loop, *hints)

        # LLVM reads hints from the jump back to the loop's head, which Numba writes next.
        def jump_back(head: Any) -> None:
            del builder.branch
            builder.branch(head).set_metadata("llvm.loop", loop)

        builder.branch = jump_back
        return context.get_dummy_value()

    return numba.none(vectors), generate


independent = intrinsic(prefer_literal=True)(_independent)
"""Ends a loop whose rounds share no memory that is written. It says how many vectors to work on at
once, so that one's arithmetic fills the time that another waits for a result."""
nonzero_bits = intrinsic(_nonzero_bits)
"""A bit for each of the 64 bytes from `flags[first]` on."""
trailing_zeros: Any = numbers.trailing_zeros
fma = intrinsic(_fma)
"""a * b + c with one rounding."""
select = intrinsic(_select)
"""`a if condition else b` with no branch."""
polynomial = intrinsic(_polynomial)
"""The polynomial with these coefficients, the constant first."""
