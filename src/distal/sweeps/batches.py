"""Runs one batch of a sweep, wherever the executor puts it."""

import traceback
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from distal import units
from distal.errors import ArgumentError, NumericalError
from distal.simulation import default_threads
from distal.sweeps.design import Members
from distal.sweeps.inputs import Files, watching

Function = Callable[..., Any]
Watch = Literal["files", "files and modules"] | None


class Batch(NamedTuple):
    members: Members
    settings: dict[str, Any]
    replicas: Members
    watch: Watch
    """What a store must be told that the function has read."""


@dataclass
class Outcome:
    parts: list[xr.Dataset] = field(default_factory=list)
    """Each has the dimension and coordinate "member"."""
    errors: dict[int, str] = field(default_factory=dict)
    first_traceback: str = ""
    files: Files = field(default_factory=Files)

    def fail(self, members: Members, message: str) -> None:
        """Call this while handling the exception."""
        self.errors |= dict.fromkeys(members.tolist(), message)
        self.first_traceback = self.first_traceback or traceback.format_exc()


def summary(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"


def run_batch(function: Function, batch: Batch, threads: int | None) -> Outcome:
    """After an error the batch is narrowed down, until only the members at fault are left out."""
    members, settings, replicas, watch = batch
    outcome, waiting = Outcome(), [np.arange(len(members))]
    token = default_threads.set(threads or default_threads.get())
    try:
        while waiting:
            chosen = waiting.pop()
            own = {name: v[chosen] if np.ndim(v) else v for name, v in settings.items()}
            try:
                with watching(outcome.files, watch != "files") if watch else nullcontext():
                    result = function(own, replicas[chosen])
            except Exception as error:
                waiting += _narrowed(error, chosen, members, outcome)
            else:
                outcome.parts.append(_labelled(result, members[chosen]))
    finally:
        default_threads.reset(token)
    return outcome


def _narrowed(
    error: Exception, chosen: Members, members: Members, outcome: Outcome
) -> list[Members]:
    if len(chosen) == 1:
        outcome.fail(members[chosen], summary(error))
        return []
    if isinstance(error, NumericalError) and error.run and len(error.run.stopped) == len(chosen):
        # The simulation has said which replicas failed, and why.
        for replica, reason in error.reasons.items():
            outcome.fail(members[chosen[[replica]]], f"NumericalError: {reason}")
        others = np.delete(chosen, error.replicas)
        return [others] if len(others) else []
    return np.array_split(chosen, 2)[::-1]


def _labelled(result: Any, members: Members) -> xr.Dataset:
    if not isinstance(result, Mapping | pd.DataFrame) or not len(result.keys()):
        raise ArgumentError(
            "A swept function must return a dict of arrays with one row a member, but it returned "
            f"{type(result).__name__}."
        )
    variables = {name: _variable(str(name), value, len(members)) for name, value in result.items()}
    if len(variables) < len(result.keys()):
        raise ArgumentError("The swept function's table repeats a column's name. Give each once.")
    axes = {axis for variable in variables.values() for axis in variable.dims}
    if clash := next((name for name in variables if name in axes), None):
        raise ArgumentError(f"The output {clash!r} has the name of an axis. Choose another.")
    return xr.Dataset(variables, coords={"member": members})


def _variable(name: str, value: Any, count: int) -> xr.DataArray:
    named = isinstance(value, xr.DataArray)
    numbers, unit = _numbers(value.data if named else value, f"The output {name!r}")
    if numbers.shape[:1] != (count,):
        raise ArgumentError(
            f"The swept function was given {count} member(s), but its output {name!r} has shape "
            f"{numbers.shape}. Put the member axis first."
        )
    axes = value.dims[1:] if named else [f"{name}_{axis}" for axis in range(1, numbers.ndim)]
    if "member" in axes or len(set(axes)) < len(axes):
        raise ArgumentError(
            f"The output {name!r} has the further axes {axes}. Give them different names, other "
            "than 'member'."
        )
    # Every axis gets labels, as it is by them that batches of different lengths are joined.
    labels = {axis: np.arange(n) for axis, n in zip(axes, numbers.shape[1:], strict=True)}
    labels |= {axis: value[axis].variable for axis in axes if named and axis in value.coords}
    attributes = (value.attrs if named else {}) | (
        {} if unit == units.ONE else {"units": str(unit)}
    )
    return xr.DataArray(numbers, labels, ["member", *axes], attrs=attributes)


def _numbers(value: Any, what: str) -> tuple[units.Floats, units.Unit]:
    """A list of flat arrays, such as one spike train a member, is padded with NaN."""
    if not isinstance(value, list) or not value or any(np.ndim(row) != 1 for row in value):
        return units.split(value, what)
    unit = units.split(value[0], what)[1]
    padded = np.full((len(value), max(map(len, value))), np.nan)
    for own, row in zip(padded, value, strict=True):
        own[: len(row)] = units.magnitude(row, unit, what)
    return padded, unit
