"""Checks on the options that a simulation is built with."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np

from distal import machine, units
from distal.errors import ArgumentError, require_count
from distal.network import Network
from distal.simulation.arguments import Grid, Integers
from distal.simulation.devices import Device, find_device

MAX_REPLICAS = 2**26

default_threads: ContextVar[int | None] = ContextVar("default_threads", default=None)
"""None for the cores available, or 1 within a sweep whose workers already occupy them."""
default_device = ContextVar("default_device", default="cpu")


@contextmanager
def on_device(name: str) -> Iterator[None]:
    """Make this the device of the simulations that name none, as in a whole study."""
    token = default_device.set(check_device(name).name)
    try:
        yield
    finally:
        default_device.reset(token)


def listed(items: Any) -> list[Any]:
    return (
        []
        if items is None
        else [items]
        if isinstance(items, str) or not np.iterable(items)
        else list(items)
    )


def count_rows(selection: Any) -> int:
    items = selection if isinstance(selection, np.ndarray) and selection.ndim else listed(selection)
    return len(items) if len(items) and np.iterable(items[0]) else 1


def check_device(device: str | None) -> Device:
    name = default_device.get() if device is None else device
    if name not in ("cpu", "cuda"):
        raise ArgumentError(f"Unknown device {name!r}. Give 'cpu', or 'cuda' for an NVIDIA GPU.")
    return find_device(name)


def check_threads(threads: int | None) -> int:
    if threads is None:
        threads = default_threads.get() or machine.available_cores()
    return require_count(threads, "threads", most=4096)


def check_seed(seed: Any) -> int:
    return require_count(seed, "The seed", least=0, most=2**63 - 1)


def check_replicas(replicas: Any) -> Integers:
    if not np.iterable(replicas) or isinstance(replicas, str):
        return np.arange(require_count(replicas, "replicas", most=MAX_REPLICAS))
    identities = np.array(replicas if isinstance(replicas, np.ndarray) else list(replicas))
    whole = identities.ndim == 1 and identities.size and identities.dtype.kind in "iu"
    if not whole or identities.min() < 0 or identities.max() >= 2**32:
        raise ArgumentError(
            f"replicas must be a count, or a list of ids from 0 to 2**32 - 1, but got {replicas!r}."
        )
    return identities.astype(np.int64)


def check_step(network: Network, dt: Any) -> Grid:
    required = {n: model.required_dt for n, model in network.models.items() if model.required_dt}
    if dt is None and not required:
        raise ArgumentError("The Simulation needs a time step. Pass dt=0.1 * ms, or the like.")
    grid = Grid(units.attach(next(iter(required.values())), units.SECOND) if dt is None else dt)
    for name, seconds in required.items():
        if not math.isclose(seconds, grid.dt):
            raise ArgumentError(
                f"The model of {name!r} is defined for dt = {seconds * 1e3:g} ms only, but dt is "
                f"{grid.dt * 1e3:g} ms. Use that step, or another model."
            )
    return grid


def check_path(path: Any, what: str) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise ArgumentError(f"{what} needs a path, as text or a Path, but got {path!r}.")
    return Path(path)
