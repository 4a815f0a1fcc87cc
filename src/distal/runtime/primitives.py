"""The few operations that Numba lacks, and the decorators for compiled code.

No fastmath flag is used anywhere: with one, the bits of a result would depend on how a loop was
vectorised. Fused multiply-adds are written out instead, which makes scalar, AVX2 and AVX-512
code agree bit for bit.
"""

from typing import Any

import numba
from numba.extending import intrinsic as _intrinsic

_njit: Any = numba.njit
intrinsic: Any = _intrinsic
# Kernels allocate nothing, so they can do without reference counts, which would cost atomics.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def inline(function: Any) -> Any:
    """For code inside vectorised loops, where a call would stop vectorisation."""
    return _njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


def helper(function: Any) -> Any:
    return _njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def kernel(function: Any) -> Any:
    return _njit(nogil=True, cache=True, **_OPTIONS)(function)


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


fma = intrinsic(_fma)
"""a * b + c with one rounding."""
select = intrinsic(_select)
"""`a if condition else b` with no branch."""
polynomial = intrinsic(_polynomial)
"""The polynomial with these coefficients, the constant first."""
