"""Elementary functions that vectorise: no calls and no branches. All pass NaN on.

The coefficients are Chebyshev fits on the reduced range. Numba widens mixed arithmetic, so every
constant is cast to the working precision.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from distal.runtime import primitives
from distal.runtime.target import Function, Target

# fmt: off
_FITS = {
    "float64": {
        # (exp(r) - 1 - r) / r^2 for |r| <= log(2) / 2
        "exp": (0.5000000000000001, 0.16666666666666669, 0.04166666666662413, 0.008333333333330062,
                0.0013888888917213717, 0.00019841269863053618, 2.4801521295954376e-05,
                2.7557268459997064e-06, 2.7620088445409746e-07, 2.510038549551032e-08),
        # (2 atanh(s) / s - 2) / s^2 in s^2, for |s| <= 0.1716
        "log": (0.666666666666667, 0.3999999999989889, 0.28571428626253836, 0.22222211089379496,
                0.1818289243253687, 0.15331611722055008, 0.14617807153417325),
        # (sin(r) / r - 1) / r^2 and (cos(r) - 1) / r^2 in r^2, for |r| <= pi / 4
        "sin": (-0.16666666666666666, 0.008333333333330925, -0.00019841269836722418,
                2.755731608381636e-06, -2.5051127944014188e-08, 1.5917848524808262e-10),
        "cos": (-0.5, 0.04166666666666664, -0.0013888888888880693, 2.4801587293630193e-05,
                -2.7557315544387844e-07, 2.087588326175103e-09, -1.1367793938832811e-11),
    },
    "float32": {
        "exp": (0.5, 0.16666576989698775, 0.041666554617204574, 0.008363179052722578,
                0.0013926183587713494),
        "log": (0.6666668509542907, 0.39988757716604845, 0.29580985929974424),
        "sin": (-0.16666664650292082, 0.008332745936380422, -0.00019587387068464455),
        "cos": (-0.49999999968871983, 0.041666650548440196, -0.0013887583970817676,
                2.4463116702438325e-05),
    },
}
# fmt: on
_BERNOULLI_SERIES = (1 / 12, -1 / 720, 1 / 30240, -1 / 1209600, 1 / 47900160)
_LOG2 = (0.6931471805599453, 2.3190468138462996e-17)
_HALF_PI = (1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33)
_ROUNDER = 1.5 * 2.0**52


@cache
def functions(precision: str, target: Target = primitives) -> dict[str, Any]:
    """The functions for "float64" or "float32", compiled when a kernel first uses them.

    `target` is the module with one device's primitives.
    """
    real: Any = np.dtype(precision).type
    found = _basic(real, target)
    for family in (_exponentials, _logarithms, _trigonometric):
        found |= family(real, target)
    return found


def _primitives(target: Target) -> tuple[Callable[[Any], Function], Any, Any, Any]:
    return target.inline, target.fma, target.select, target.polynomial


def _named(*compiled: Any) -> dict[str, Any]:
    return {function.__name__: function for function in compiled}


def _fit(real: Any, name: str) -> tuple[Any, ...]:
    return tuple(map(real, _FITS[np.dtype(real).name][name]))


def _bits_type(real: Any) -> Any:
    return np.dtype(f"i{np.dtype(real).itemsize}").type


def _log2_parts(real: Any) -> tuple[Any, Any]:
    high = real(_LOG2[0])
    return high, real(_LOG2[0] - float(high) + _LOG2[1])


def _basic(real: Any, target: Target) -> dict[str, Any]:
    inline, select, floor = target.inline, target.select, target.borrowed["floor"]
    add = target.adder(np.dtype(real).name)

    def minimum(a: float, b: float) -> Any:
        return select((b < a) | (b != b), b, a)

    def maximum(a: float, b: float) -> Any:
        return select((b > a) | (b != b), b, a)

    def sign(x: float) -> Any:
        return select(x > 0, real(1), select(x < 0, real(-1), x))

    def remainder(x: float, y: float) -> Any:
        # With the product unrounded, 0.03 % 0.01 would not be 0.
        return add(x, -(y * floor(x / y)))

    own = _named(*map(inline, (minimum, maximum, sign, remainder)))
    return own | target.borrowed | {"absolute": abs}


@cache
def _exponentials(real: Any, target: Target) -> dict[str, Any]:
    inline, fma, select, polynomial = _primitives(target)
    bits, info, fit = _bits_type(real), np.finfo(real), _fit(real, "exp")
    mantissa, (log2_high, log2_low) = info.nmant, _log2_parts(real)
    # Adding this rounds to an integer k, and leaves the exponent field of 2^(k-1) in the low bits.
    rounder = real(1.5 * 2.0**mantissa + info.maxexp - 2)
    lowest, highest = real(info.minexp * _LOG2[0]), real((info.maxexp + 0.25) * _LOG2[0])
    series, series_reach = tuple(map(real, _BERNOULLI_SERIES)), real(0.25 if mantissa > 23 else 1)

    @inline
    def reduce(x: float) -> Any:
        """(h, p) with exp(x) = 2 h (1 + p). Results near the subnormal range become 0."""
        x = select(x < lowest, lowest, x)
        x = select(x > highest, highest, x)
        rounded = fma(x, real(1 / _LOG2[0]), rounder)
        k = rounded - rounder
        r = fma(k, -log2_low, fma(k, -log2_high, x))
        half_scale = bits(real(rounded).view(bits) << mantissa).view(real)
        return half_scale, fma(r * r, polynomial(r, fit), r)

    @inline
    def exp(x: float) -> Any:
        half_scale, p = reduce(x)
        return real(2) * fma(half_scale, p, half_scale)

    @inline
    def expm1(x: float) -> Any:
        half_scale, p = reduce(x)
        return real(2) * fma(half_scale, p, half_scale - real(0.5))

    @inline
    def exprel(x: float) -> Any:
        return select(x == 0, real(1), expm1(x) / x)

    @inline
    def bernoulli(x: float) -> Any:
        """x / (exp(x) - 1)."""
        return select(x == 0, real(1), x / expm1(x))

    @inline
    def bernoulli_given(x: float, exp_x: float) -> Any:
        """The same, for a model that has exp(x) at hand as a power of another exponential."""
        near_zero = fma(x * x, polynomial(x * x, series), fma(x, real(-0.5), real(1)))
        return select(abs(x) < series_reach, near_zero, x / (exp_x - real(1)))

    @inline
    def tanh(x: float) -> Any:
        e = expm1(real(-2) * abs(x))
        return math.copysign(e / (e + real(2)), x)

    @inline
    def sinh(x: float) -> Any:
        e = expm1(abs(x))
        return math.copysign(real(0.5) * e * (real(1) + real(1) / (e + real(1))), x)

    @inline
    def cosh(x: float) -> Any:
        e = exp(abs(x))
        return real(0.5) * (e + real(1) / e)

    return _named(exp, expm1, exprel, bernoulli, bernoulli_given, tanh, sinh, cosh)


@cache
def _logarithms(real: Any, target: Target) -> dict[str, Any]:
    inline, fma, select, polynomial = _primitives(target)
    bits, info, fit = _bits_type(real), np.finfo(real), _fit(real, "log")
    mantissa, (log2_high, log2_low) = info.nmant, _log2_parts(real)
    root_half, tiny = real(math.sqrt(0.5)).view(bits), info.tiny
    exp, floor = _exponentials(real, target)["exp"], target.borrowed["floor"]

    @inline
    def log_of_normal(x: float) -> Any:
        """For positive, finite, normal x."""
        word = real(x).view(bits)
        exponent = bits(bits(word - root_half) >> mantissa)
        f = bits(word - bits(exponent << mantissa)).view(real) - real(1)
        s = f / (f + real(2))
        k = real(np.int32(exponent))
        tail = fma(s, fma(s * s, polynomial(s * s, fit), -f), k * log2_low)
        return fma(k, log2_high, f + tail)

    @inline
    def log(x: float) -> Any:
        small = x < tiny
        value = log_of_normal(select(small, x * real(2.0**mantissa), x))
        value = select(small, value - real(mantissa * _LOG2[0]), value)
        value = select(x < real(np.inf), value, x)
        return select(x > 0, value, select(x == 0, real(-np.inf), real(np.nan)))

    @inline
    def log10(x: float) -> Any:
        return log(x) / real(math.log(10))

    @inline
    def log1p(x: float) -> Any:
        u = real(1) + x
        lost = (x - (u - real(1))) / u
        return log(u) + select(lost == lost, lost, real(0))

    @inline
    def power(x: float, y: float) -> Any:
        size = exp(y * log(abs(x)))
        odd = floor(real(0.5) * y) != real(0.5) * y
        of_negative = select(floor(y) == y, select(odd, -size, size), real(np.nan))
        return select(y == 0, real(1), select(x < 0, of_negative, size))

    return _named(log_of_normal, log, log10, log1p, power)


def _trigonometric(real: Any, target: Target) -> dict[str, Any]:
    inline, fma, select, polynomial = _primitives(target)
    sin_fit, cos_fit = _fit(real, "sin"), _fit(real, "cos")

    @inline
    def sincos_near_zero(r: float) -> Any:
        square = r * r
        sine = fma(r * square, polynomial(square, sin_fit), r)
        return sine, fma(square, polynomial(square, cos_fit), real(1))

    @inline
    def sincos(x: float) -> Any:
        # Reduced in double precision, so that a late time keeps what accuracy it has.
        r = np.float64(x)
        rounded = fma(r, 2 / math.pi, _ROUNDER)
        quadrant, k = np.float64(rounded).view(np.int64), _ROUNDER - rounded
        r = fma(k, _HALF_PI[2], fma(k, _HALF_PI[1], fma(k, _HALF_PI[0], r)))
        a, b = sincos_near_zero(real(select(abs(x) < 1e15, r, np.nan)))
        swap = (quadrant & 1) != 0
        sine, cosine = select(swap, b, a), select(swap, -a, b)
        flip = (quadrant & 2) != 0
        return select(flip, -sine, sine), select(flip, -cosine, cosine)

    @inline
    def sin(x: float) -> Any:
        return sincos(x)[0]

    @inline
    def cos(x: float) -> Any:
        return sincos(x)[1]

    @inline
    def tan(x: float) -> Any:
        sine, cosine = sincos(x)
        return sine / cosine

    return _named(sincos_near_zero, sin, cos, tan)
