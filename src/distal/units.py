"""Physical units: ``from distal.units import ms, mV``. They are Pint units.

Equation text knows the names in `NAMES` and no others. None has one letter, so that an
undeclared ``h`` or ``s`` is an error and never an hour or a second.
"""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from importlib import import_module
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from distal.errors import ArgumentError, UnitError, suggest

_PREFIXES = {"p": "pico", "n": "nano", "u": "micro", "m": "milli", "c": "centi"}
_PREFIXES |= {"k": "kilo", "M": "mega", "G": "giga"}
# Pint's name, the symbol, the prefixes, and the word that Brian users type.
_FAMILIES = [
    ("second", "s", "um", "second"),
    ("volt", "V", "um", "volt"),
    ("ampere", "A", "pnum", "amp"),
    ("siemens", "S", "pnum", "siemens"),
    ("farad", "F", "pnu", "farad"),
    ("ohm", "ohm", "kMG", "ohm"),
    ("hertz", "Hz", "k", "hertz"),
    ("molar", "M", "num", "molar"),
    ("meter", "m", "umc", "metre"),
]
NAMES: dict[str, str] = {"Hz": "hertz"}
for _unit, _symbol, _prefixes, _word in _FAMILIES:
    NAMES |= {p + _symbol: _PREFIXES[p] + _unit for p in _prefixes}
    NAMES |= {_unit: _unit, _word: _unit}
    NAMES |= {p + _word: _PREFIXES[p] + _unit for p in _prefixes}
NAMES |= {name: name for name in ("minute", "hour", "coulomb", "joule", "kelvin", "mole", "liter")}
NAMES |= {"cm2": "centimeter**2", "um2": "micrometer**2"}
_TYPED_AS = {full: name for name, full in reversed(NAMES.items())}

Floats = NDArray[np.float64]
Powers = tuple[tuple[str, Fraction], ...]


@cache
def _pint() -> Any:
    """Imported on first use, so that work on plain numbers does not wait for it."""
    import_module("distal.unit_registry").use_cached_definitions()
    return import_module("pint")


def _registry() -> Any:
    return _pint().get_application_registry()


def __getattr__(name: str) -> Any:
    if name == "registry":
        return _registry()
    if name not in NAMES:
        raise AttributeError(f"distal.units has no unit {name!r}. {suggest(name, NAMES)}")
    return _registry().Unit(NAMES[name])


__all__ = sorted(NAMES)


def __dir__() -> list[str]:
    return sorted(NAMES)


def _collect(powers: Iterable[tuple[str, Any]]) -> Powers:
    total: dict[str, Fraction] = {}
    for name, power in powers:
        total[name] = total.get(name, Fraction(0)) + Fraction(power).limit_denominator(1000)
    return tuple((name, power) for name, power in total.items() if power)


@dataclass(frozen=True)
class Unit:
    """A product of powers of named units. It keeps the names as typed, for messages."""

    powers: Powers = ()

    @staticmethod
    def named(name: str) -> "Unit":
        return Unit(((name, Fraction(1)),))

    def __hash__(self) -> int:
        # Every call with a quantity looks units up, and fractions are slow to hash.
        return hash(tuple([name for name, _ in self.powers]))

    def __mul__(self, other: "Unit") -> "Unit":
        return Unit(_collect(self.powers + other.powers))

    def __pow__(self, exponent: Fraction | int) -> "Unit":
        return Unit(_collect((name, power * exponent) for name, power in self.powers))

    def __truediv__(self, other: "Unit") -> "Unit":
        return self * other**-1

    def __str__(self) -> str:
        def factor(name: str, power: Fraction) -> str:
            return name if power == 1 else f"{name}**{float(power):g}"

        above = "*".join(factor(name, power) for name, power in self.powers if power > 0)
        below = "".join("/" + factor(name, -power) for name, power in self.powers if power < 0)
        return (above or "1") + below

    @property
    def pint(self) -> Any:
        return _to_pint(self)

    @property
    def dimension(self) -> frozenset[tuple[str, Fraction]]:
        return frozenset(
            _collect((base, n * p) for name, p in self.powers for base, n in _define(name)[1])
        )

    @property
    def scales(self) -> list[tuple[Fraction, Fraction]]:
        """The size in base units, as exact (factor, exponent) pairs to multiply together."""
        return [(_define(name)[0], power) for name, power in self.powers]


ONE = Unit()
SECOND = Unit.named("second")


@cache
def _define(name: str) -> tuple[Fraction, Powers]:
    try:
        zero, one = (_registry().Quantity(x, NAMES.get(name, name)).to_base_units() for x in (0, 1))
    except _pint().UndefinedUnitError:
        raise UnitError(f"The unit {name!r} is unknown. {suggest(name, NAMES)}") from None
    if zero.magnitude != 0:
        raise UnitError(f"The unit {name!r} has an offset. Use an absolute unit, such as kelvin.")
    # Pint's factors carry rounding errors; decimal prefixes must cancel exactly.
    return Fraction(f"{one.magnitude:.14g}"), _collect(one.dimensionality.items())


@cache
def _to_pint(unit: Unit) -> Any:
    result = _registry().dimensionless
    for name, power in unit.powers:
        exponent = int(power) if power.denominator == 1 else float(power)
        result = result * _registry().Unit(NAMES.get(name, name)) ** exponent
    return result


@cache
def _from_pint(items: tuple[tuple[str, Any], ...]) -> Unit:
    return Unit(_collect((_TYPED_AS.get(name, name), power) for name, power in items))


@cache
def _conversion(source: Unit, target: Unit) -> tuple[float, float] | None:
    """A multiplier and a divisor. Dividing by 1000 rounds correctly; times 0.001 does not."""
    if source.dimension != target.dimension:
        return None
    ratio = Fraction(1)
    for scale, power in (source / target).scales:
        ratio *= Fraction(scale**power)
    return float(ratio.numerator), float(ratio.denominator)


def is_pint(value: Any, kind: Literal["Unit", "Quantity"]) -> bool:
    return "pint" in sys.modules and isinstance(value, getattr(_pint(), kind))


def split(value: Any, what: str) -> tuple[Floats, Unit]:
    """The numbers and the unit of a quantity, a plain number, or a list of either."""
    if is_pint(value, "Unit"):
        value = 1 * value
    if is_pint(value, "Quantity"):
        return split(value.magnitude, what)[0], _from_pint(tuple(value.unit_items()))
    if isinstance(value, list | tuple) and _holds_quantity(value):
        # A bare zero fits any unit, so it cannot be what decides.
        unit = next((u for item in value if (u := split(item, what)[1]) != ONE), ONE)
        return split([magnitude(item, unit, what) for item in value], what)[0], unit
    try:
        numbers = np.asarray(value)
    except ValueError:
        raise ArgumentError(f"{what} has rows of unequal length. Give a regular array.") from None
    if numbers.dtype.kind not in "biuf":
        raise ArgumentError(f"{what} must be a number or a quantity, but got {value!r}.")
    return numbers.astype(np.float64), ONE


def _holds_quantity(items: Iterable[Any]) -> bool:
    return any(
        _holds_quantity(item) if isinstance(item, list | tuple) else hasattr(item, "dimensionality")
        for item in items
    )


def magnitude(value: Any, unit: Unit, what: str) -> Floats:
    """`value` as numbers in `unit`. A bare zero fits any unit."""
    numbers, given = split(value, what)
    conversion = _conversion(given, unit)
    if conversion is None:
        if given == ONE and not numbers.any():
            return numbers
        got = f"the unit {given}" if given != ONE else "no unit"
        need = f"a quantity in {unit}, or a unit like it" if unit != ONE else "a plain number"
        hint = " Multiply by a unit from distal.units." if given == ONE else ""
        raise UnitError(f"{what} has {got} ({_brief(numbers)}), but must be {need}.{hint}")
    if conversion == (1.0, 1.0):
        return numbers
    return np.asarray(numbers * conversion[0] / conversion[1])


def _brief(numbers: Floats) -> str:
    return f"{numbers.item():g}" if numbers.size == 1 else f"shape {numbers.shape}"


def attach(numbers: Any, unit: Unit) -> Any:
    """A Pint quantity, or the plain numbers when there is no unit."""
    return numbers if unit == ONE else _registry().Quantity(numbers, unit.pint)
