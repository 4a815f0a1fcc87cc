"""The errors that distal raises, and the checks that several layers share."""

import difflib
import numbers
from collections.abc import Collection, Iterable, Mapping
from typing import Any


class DistalError(Exception):
    """Base of every error that distal raises on purpose."""


class ArgumentError(DistalError, ValueError):
    """A name, shape or option given to a call is wrong."""


class ModelError(DistalError, ValueError):
    """The equations or statements of a model are wrong."""


class UnitError(ModelError):
    """Units do not match."""


class StorageError(DistalError, OSError):
    """A file cannot be written, or is not what it should be."""


class NumericalError(DistalError, ArithmeticError):
    """Some replicas turned non-finite and froze; the others finished their run."""

    def __init__(
        self, message: str, reasons: Mapping[int, str] | None = None, run: Any = None
    ) -> None:
        super().__init__(message)
        self.reasons = dict(reasons or {})
        """For each failed replica's position, the variable and the time."""
        self.replicas = sorted(self.reasons)
        self.run = run

    def __reduce__(self) -> tuple[Any, ...]:
        # The run holds the whole simulation, which must not travel between processes with it.
        return type(self), (str(self), self.reasons)


class DeviceError(DistalError, RuntimeError):
    """There is no GPU, or the simulation does not fit on it."""


class SweepError(DistalError, RuntimeError):
    """No member of a sweep succeeded."""


def suggest(name: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    names = sorted(known)
    folded = {option.lower(): option for option in names}
    close = difflib.get_close_matches(str(name).lower(), folded, n=1)
    if close:
        return f"Did you mean '{folded[close[0]]}'?"
    if not names:
        return "None are defined."
    return f"Choose from: {', '.join(names[:30])}{', ...' if len(names) > 30 else ''}."


def require_choice(value: object, choices: Collection[str], what: str) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ArgumentError(f"Unknown {what} {value!r}. {suggest(value, choices)}")
    return value


def require_count(value: object, what: str, least: int = 1, most: int = 2**31 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise ArgumentError(f"{what} must be a whole number, but got {value!r}.")
    if not least <= int(value) <= most:
        raise ArgumentError(f"{what} must be from {least} to {most:,}, but got {value}.")
    return int(value)
