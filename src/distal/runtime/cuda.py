"""The CUDA target: its primitives and decorators. No other module imports numba-cuda.

Everything here is plain kernel Python, which also runs in Numba's CUDA simulator.
"""

import math
import operator
from functools import cache
from typing import Any

import numba.cuda
import numpy as np

from distal.runtime import primitives

cuda: Any = numba.cuda
SIMULATED = bool(cuda.config.ENABLE_CUDASIM)
THREADS = 3 if SIMULATED else 128
"""In a block. Results do not depend on it. The simulator makes a Python thread of each."""
TALLIES = THREADS + 1

# The compiler knows the functions of `math`, but under plain Python those turn NaN into an error.
borrowed = (
    primitives.borrowed
    if SIMULATED
    else {name: getattr(math, name.replace("arc", "a")) for name in primitives.borrowed}
)


def inline(function: Any) -> Any:
    return function if SIMULATED else cuda.jit(device=True, forceinline=True)(function)


@cache
def helper(function: Any) -> Any:
    return cuda.jit(device=True)(function)


def kernel(blocks_at_once: int) -> Any:
    """The decorator for a kernel of which a multiprocessor should hold so many blocks.

    That limits the registers that each thread may take.
    """
    bounds = {} if SIMULATED else {"launch_bounds": (THREADS, blocks_at_once)}
    return cuda.jit(cache=True, **bounds)


@inline
def fma(a: Any, b: Any, c: Any) -> Any:
    return a * b + c if SIMULATED else cuda.fma(a, b, c)


def adder(precision: str) -> Any:
    """Left to itself, the compiler fuses products with plain additions as it sees fit.

    Its choices could differ between two kernels of one model, so that a recorder changed results.
    """
    if SIMULATED:
        return operator.add
    return cuda.libdevice.fadd_rn if precision == "float32" else cuda.libdevice.dadd_rn


@inline
def select(condition: bool, a: Any, b: Any) -> Any:
    return a if condition else b


@inline
def polynomial(x: float, coefficients: Any) -> Any:
    total = coefficients[-1]
    for k in range(len(coefficients) - 2, -1, -1):
        total = fma(total, x, coefficients[k])
    return total


@helper
def collect_together(flags: Any, found: Any, tally: Any, thread: int) -> int:
    """All of a block's threads list and clear the set flags, in order. Each takes one stretch."""
    stretch = (len(flags) + THREADS - 1) // THREADS
    first, last, own = thread * stretch, min((thread + 1) * stretch, len(flags)), 0
    for lane in range(first, last):
        own += np.int64(flags[lane])  # type: ignore[assignment]
    tally[thread] = own
    if not cuda.syncthreads_or(np.int32(own)):
        return 0
    if own > 0 or thread == THREADS - 1:
        count = 0
        for other in range(thread):
            count += tally[other]
        for lane in range(first, last):
            if flags[lane]:
                found[count], flags[lane] = lane, 0
                count += 1
        if thread == THREADS - 1:
            tally[THREADS] = count
    cuda.syncthreads()
    return int(tally[THREADS])


def _copy(array: Any, rows: Any, cells: Any, values: Any, height: int, writing: bool) -> None:
    """Between `values` and `array[rows[:, None], cells]`. Axes of length 1 are broadcast."""
    width = cells.shape[1]
    for flat in range(cuda.grid(1), height * width, cuda.gridsize(1)):
        line, column = flat // width, flat % width
        there = rows[min(line, len(rows) - 1)], cells[min(line, len(cells) - 1), column]
        here = min(line, len(values) - 1), min(column, values.shape[1] - 1)
        if writing:
            array[there] = values[here]
        else:
            values[here] = array[there]


copy_cells = cuda.jit(_copy)
