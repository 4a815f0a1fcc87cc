"""The members of a sweep: every setting with every replica id."""

import math
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from distal import units
from distal.errors import ArgumentError, require_choice, require_count

Members = NDArray[np.int64]
MAX_MEMBERS = 10**8
_RESERVED = ("replica", "setting", "member", "failed", "error")


class Design:
    """Members are numbered in the order of `shape`, whose last axis is the replica."""

    def __init__(self, over: Any, replicas: Any, separate: Collection[str]) -> None:
        self.is_table = isinstance(over, pd.DataFrame)
        if not self.is_table and not isinstance(over, Mapping):
            raise ArgumentError(
                f"A sweep needs a dict of lists, for a grid, or a pandas DataFrame with one row a "
                f"setting, but got {over!r}."
            )
        self.settings = {name: _values(name, values) for name, values in over.items()}
        if len(self.settings) < len(over.keys()):
            raise ArgumentError("The table of settings repeats a column's name. Give each once.")
        names = [separate] if isinstance(separate, str) else separate
        self.separate = [require_choice(name, self.settings, "setting") for name in names]
        whole = np.iterable(replicas) and not isinstance(replicas, str)
        listed = replicas if whole else range(require_count(replicas, "replicas", most=MAX_MEMBERS))
        self.replicas = np.array(listed if isinstance(listed, range) else list(listed))
        if (
            self.replicas.ndim != 1
            or not self.replicas.size
            or self.replicas.dtype.kind not in "iu"
        ):
            raise ArgumentError(f"replicas must be a count or a list of ids, but got {replicas!r}.")
        axes = (
            {} if self.is_table else {name: values for name, (values, _) in self.settings.items()}
        )
        for name, values in (*axes.items(), ("replicas", self.replicas)):
            if len(np.unique(values)) < len(values):
                raise ArgumentError(f"{name!r} repeats a value. Give each once.")
        sizes = {name: len(values) for name, (values, _) in self.settings.items()}
        self.sizes = ({"setting": len(over)} if self.is_table else sizes) | {
            "replica": len(self.replicas)
        }
        self.shape = tuple(self.sizes.values())
        self.count = math.prod(self.shape)
        if not 0 < self.count <= MAX_MEMBERS:
            raise ArgumentError(
                f"A sweep can have 1 to {MAX_MEMBERS:,} members, not {self.count:,}."
            )

    def description(self) -> Any:
        settings = {name: (values, str(unit)) for name, (values, unit) in self.settings.items()}
        return self.is_table, settings, self.replicas

    def coordinates(self) -> dict[str, Any]:
        return {"replica": self.replicas} | {
            name: xr.Variable(
                "setting" if self.is_table else name,
                values,
                {} if unit == units.ONE else {"units": str(unit)},
            )
            for name, (values, unit) in self.settings.items()
        }

    def batches(self, members: Members, size: int) -> Iterator[Members]:
        """Runs of members that agree on the separate settings."""
        kinds = np.zeros_like(members)
        for name in self.separate:
            codes = np.unique(self._column(name, members), return_inverse=True)[1]
            kinds = np.unique(kinds * len(members) + codes, return_inverse=True)[1]
        order = np.argsort(kinds, kind="stable")
        for alike in np.split(members[order], np.flatnonzero(np.diff(kinds[order])) + 1):
            yield from (alike[start : start + size] for start in range(0, len(alike), size))

    def arguments(self, members: Members) -> tuple[dict[str, Any], Members]:
        settings = {}
        for name, (_, unit) in self.settings.items():
            column = self._column(name, members)
            settings[name] = units.attach(
                column[0].item() if name in self.separate else column, unit
            )
        return settings, self.replicas[members % len(self.replicas)]

    def _column(self, name: str, members: Members) -> NDArray[Any]:
        axis = 0 if self.is_table else list(self.settings).index(name)
        return self.settings[name][0][np.unravel_index(members, self.shape)[axis]]


def _values(name: Any, given: Any) -> tuple[NDArray[Any], units.Unit]:
    if not isinstance(name, str) or name in _RESERVED or "/" in name:
        raise ArgumentError(f"{name!r} cannot name a setting. Use text other than {_RESERVED}.")
    if not np.iterable(given) or isinstance(given, str):
        raise ArgumentError(f"The setting {name!r} needs a list of values, but got {given!r}.")
    items: Any = given if hasattr(given, "magnitude") else list(given)
    if len(items) and all(isinstance(item, str) for item in items):
        return np.array(items), units.ONE
    numbers, unit = units.split(items, f"The setting {name!r}")
    if numbers.ndim != 1:
        raise ArgumentError(
            f"The setting {name!r} needs a flat list, but has shape {numbers.shape}."
        )
    # Whole numbers and booleans stay what they are, for use as sizes and switches.
    return (np.asarray(items) if unit == units.ONE and items is not given else numbers), unit
