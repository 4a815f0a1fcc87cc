"""Uniform and normal numbers for kernels.

One Philox call serves one element for four steps: step n takes number n % 4 of block n // 4.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from distal.runtime import maths
from distal.runtime.philox import philox
from distal.runtime.target import Target

STEPS_PER_BLOCK = 4
_TWO_TO_52 = np.float64(2.0**52).view(np.uint64)


@cache
def generators(precision: str, target: Target) -> dict[str, Any]:
    """A normal number is made in three stages, which vectorise best as three loops."""
    real: Any = np.dtype(precision).type
    inline, fma, select, words = target.inline, target.fma, target.select, target.inline(philox)
    found = maths.functions(precision, target)
    log, sincos = found["log_of_normal"], found["sincos_near_zero"]
    sqrt, floor = found["sqrt"], found["floor"]
    below_one = np.nextafter(real(1), real(0))

    @inline
    def open_unit(word: Any) -> Any:
        """(word + 1/2) / 2^32, through the bits because AVX2 cannot convert 64-bit integers."""
        shifted = np.uint64(word | _TWO_TO_52).view(np.float64)
        value = real(fma(shifted, 2.0**-32, 2.0**-33 - 2.0**20))
        # Only float32 can round up to 1; the test is gone from the float64 code.
        return value if below_one > 1 - 2.0**-33 else select(value < below_one, value, below_one)

    @inline
    def uniforms(key: int, element: int, replica: int, step: int) -> Any:
        block = np.uint64(step >> 2)
        a, b, c, d = words(np.uint64(key), np.uint64(element), np.uint64(replica), block)
        return open_unit(a), open_unit(b), open_unit(c), open_unit(d)

    @inline
    def box_muller(logarithm: float, turn: float) -> Any:
        # The angle lies within a quarter turn, which the quadrant then mirrors over the circle.
        radius, quadrant = sqrt(real(-2) * logarithm), floor(real(4) * turn)
        angle = fma(real(4) * turn - quadrant, real(math.pi / 2), real(-math.pi / 4))
        sine, cosine = sincos(angle)
        swap, radius = (
            abs(quadrant - real(2)) == real(1),
            select(quadrant >= real(2), -radius, radius),
        )
        return radius * select(swap, sine, cosine), radius * select(swap, cosine, sine)

    @inline
    def normals(key: int, element: int, replica: int, step: int) -> Any:
        a, b, c, d = uniforms(key, element, replica, step)
        (w, x), (y, z) = box_muller(log(a), b), box_muller(log(c), d)
        return w, x, y, z

    @inline
    def pick(numbers: Any, step: int) -> Any:
        odd = (step & 1) != 0
        early, late = select(odd, numbers[1], numbers[0]), select(odd, numbers[3], numbers[2])
        return select((step & 2) != 0, late, early)

    return {"uniforms": uniforms, "normals": normals, "box_muller": box_muller, "pick": pick}
