"""What the protocols share: checks on their arguments, and the table of trials."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from distal.errors import ArgumentError

Progress = Callable[[float], object] | None


def named(items: Any, what: str, *, least: int = 1, taken: Collection[str] = ()) -> dict[str, Any]:
    """A dict with text keys, none of which is the name of one of the table's own columns."""
    usable = isinstance(items, Mapping) and all(isinstance(name, str) for name in items)
    if not usable or len(items) < least:
        raise ArgumentError(
            f"{what} must be a dict with at least {least} name(s) as keys, but got {items!r}."
        )
    if clash := next((name for name in items if name in ("replica", "trial", *taken)), None):
        raise ArgumentError(f"{what} has the name {clash!r}, which the table needs. Rename it.")
    return dict(items)


def replica_mask(given: Any, replicas: int, what: str) -> NDArray[np.bool_]:
    mask = np.asarray(given)
    if mask.dtype != bool or mask.shape not in ((), (replicas,)):
        raise ArgumentError(
            f"{what} must be True or False, or one of those a replica ({replicas}), but got "
            f"{given!r}."
        )
    return np.broadcast_to(mask, replicas)


def counted(trials: int, progress: Progress) -> Iterator[int]:
    for trial in range(trials):
        yield trial
        if progress:
            progress((trial + 1) / trials)


def winners(scores: NDArray[Any]) -> NDArray[np.bool_]:
    """Which entries are the largest of their row."""
    return np.asarray(scores == scores.max(axis=-1, keepdims=True))


def table(columns: Mapping[str, Any], counter: str = "trial", first: int = 1) -> pd.DataFrame:
    """Rows by replica and then trial, from columns shaped (trial, replica)."""
    arrays: dict[str, Any] = {
        name: np.asarray(values).swapaxes(0, 1) for name, values in columns.items()
    }
    replica, trial = np.indices(next(iter(arrays.values())).shape)
    arrays = {"replica": replica, counter: trial + first} | arrays
    return pd.DataFrame({name: values.ravel() for name, values in arrays.items()})
