"""Checks on the arguments of `Model` and `Synapse`, one function for each kind."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from distal import units
from distal.equations import functions as fn
from distal.equations import syntax
from distal.equations.scope import RESERVED, is_noise
from distal.errors import ArgumentError, ModelError, require_choice
from distal.units import Floats, Unit

METHODS = ("euler", "heun", "rk4")
_BRIAN_METHODS = ("exact", "linear", "exponential_euler", "independent", "milstein", "rk2")


@dataclass(frozen=True)
class Parameter:
    value: Floats
    unit: Unit


def snapshot(value: Any) -> Any:
    """A copy in plain types, which later changes to the caller's arrays do not reach."""
    if isinstance(value, Mapping):
        return {name: snapshot(item) for name, item in value.items()}
    if isinstance(value, tuple | list):
        return [snapshot(item) for item in value]
    if hasattr(value, "magnitude"):
        return units.registry.Quantity(snapshot(value.magnitude), format(value.units, "D"))
    return np.array(value) if np.iterable(value) and not isinstance(value, str) else value


def mapping(arguments: Mapping[str, Any], name: str) -> dict[str, Any]:
    value = arguments.get(name)
    if value is not None and not isinstance(value, Mapping):
        raise ArgumentError(f"{name} must be a dict keyed by name, but got {value!r}.")
    return dict(value or {})


def _check_free(name: str, taken: Mapping[str, Any]) -> None:
    if name in taken:
        raise ModelError(f"{name!r} is defined twice. Keep one definition.")
    for kind, clash in (
        ("a unit", name in units.NAMES),
        ("a function", name in fn.ARITY),
        ("reserved", name in RESERVED or is_noise(name)),
    ):
        if clash:
            raise ModelError(f"{name!r} is {kind}, so it cannot be defined. Choose another name.")


def check_definitions(text: str) -> dict[str, syntax.Definition]:
    definitions: dict[str, syntax.Definition] = {}
    for definition in syntax.parse_definitions(text):
        _check_free(definition.name, definitions)
        definitions[definition.name] = definition
    return definitions


def check_parameters(given: Mapping[str, Any], taken: Mapping[str, Any]) -> dict[str, Parameter]:
    parameters = {}
    for name, value in given.items():
        _check_free(syntax.check_name(name, "a parameter"), taken)
        what = f"The parameter {name!r}"
        numbers, unit = units.split(value, what)
        if not unit.dimension:
            numbers, unit = units.magnitude(value, units.ONE, what), units.ONE
        parameters[name] = Parameter(frozen(numbers, what), unit)
    return parameters


def frozen(numbers: Floats, what: str) -> Floats:
    if numbers.ndim > 1:
        raise ModelError(
            f"{what} has shape {numbers.shape}; give one value, or one a neuron. For one value a "
            "replica, write to the simulation: sim['name.variable'] = values[:, None]."
        )
    if not np.isfinite(numbers).all():
        raise ModelError(f"{what} must be finite, but got {numbers}.")
    numbers.flags.writeable = False
    return numbers


def check_method(method: Any) -> str | None:
    if method in _BRIAN_METHODS:
        raise ArgumentError(
            f"Unknown method {method!r}. Leave method= out: the default is exact for linear "
            f"equations and second order otherwise. Or choose from: {', '.join(METHODS)}."
        )
    return None if method is None else require_choice(method, METHODS, "method")


def check_seconds(value: Any, what: str) -> float:
    seconds = units.magnitude(value, units.SECOND, what)
    if seconds.ndim or not 0 < seconds < np.inf:
        raise ArgumentError(f"{what} must be one positive time, but got {value}.")
    return float(seconds)


def spike_times(trains: Any) -> list[Floats]:
    rows = list(trains) if np.iterable(trains) else [None]
    result = [units.magnitude(row, units.SECOND, "spike_times") for row in rows]
    if any(row.ndim != 1 for row in result):
        raise ArgumentError("spike_times needs a list of times for each neuron: [[1, 5] * ms].")
    return result
