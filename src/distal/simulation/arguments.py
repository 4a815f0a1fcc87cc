"""Checks on the times, shapes and sizes that users pass to a simulation."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal import machine, units
from distal.errors import ArgumentError
from distal.network import indices
from distal.units import Floats

Integers = NDArray[np.int64]
MAX_STEPS = 2**36


class Grid:
    """Time is a whole number of steps."""

    def __init__(self, dt: Any) -> None:
        seconds = units.magnitude(dt, units.SECOND, "dt")
        if seconds.ndim or not 0 < seconds < np.inf:
            raise ArgumentError(f"dt must be one positive time, but got {dt}.")
        self.dt = float(seconds)
        rate = 1 / self.dt
        # Dividing by a whole rate gives exactly the times that users type: 3 / 10 == 0.3.
        self.steps_per_second = (
            float(round(rate)) if abs(rate - round(rate)) < 1e-9 * rate else rate
        )

    def seconds(self, steps: Any) -> Floats:
        return np.asarray(steps / self.steps_per_second)

    def steps(self, times: Any, what: str) -> Integers:
        return self.steps_in(units.magnitude(times, units.SECOND, what), what)

    def period(self, every: Any) -> int:
        """The steps in an `every=`, which is one step by default."""
        steps = np.array(1) if every is None else self.steps(every, "every")
        if steps.ndim or steps < 1:
            raise ArgumentError(f"every must be one positive time, but got {every}.")
        return int(steps)

    def steps_in(self, seconds: Any, what: str) -> Integers:
        exact = np.asarray(seconds * self.steps_per_second)
        whole = np.rint(exact)
        # One good value, which every short run has, is far quicker to check without NumPy.
        if not exact.ndim and 0 <= (one := float(whole)) <= MAX_STEPS and abs(exact - one) <= 1e-4:
            return np.array(int(one))
        if not (usable := (whole >= 0) & (whole <= MAX_STEPS)).all():
            raise ArgumentError(
                f"{what} must be from 0 to {MAX_STEPS * self.dt:g} s, but got "
                f"{exact[~usable].flat[0] * self.dt:g} s."
            )
        if (off := abs(exact - whole) > 1e-4).any():
            raise ArgumentError(
                f"{what} is {exact[off].flat[0] * self.dt * 1e3:.12g} ms, which is not a multiple "
                f"of dt = {self.dt * 1e3:g} ms. Round it, for example with sim.on_grid(times)."
            )
        return np.asarray(whole, dtype=np.int64)


def one_each(values: NDArray[Any], count: int, what: str, each: str) -> NDArray[Any]:
    """One value or `count` values, as `count` values."""
    if values.shape not in ((), (1,), (count,), (count, 1)):
        raise ArgumentError(
            f"{what} has shape {values.shape}. Give one value, or one {each} ({count})."
        )
    return values.reshape(-1) if values.size == count else np.full(count, values.item())


def broadcasts(given: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    return len(given) == len(shape) and all(n in (1, m) for n, m in zip(given, shape, strict=True))


def table(values: Floats, shape: tuple[int, int], what: str, axes: tuple[str, str]) -> Floats:
    """Values as a two-dimensional array that broadcasts to `shape`."""
    if values.ndim == 1 and values.size > 1 and shape[0] > 1:
        raise ArgumentError(
            f"{what} is one-dimensional ({values.size} values), which is ambiguous with several "
            f"{axes[0]}s. Write value[:, None] for one a {axes[0]}, or value[None, :] for one a "
            f"{axes[1]}."
        )
    result = np.atleast_2d(values)
    if not broadcasts(result.shape, shape):
        raise ArgumentError(
            f"{what} has shape {values.shape}, which does not fit ({axes[0]}, {axes[1]}) = {shape}."
        )
    return result


def pick_rows(replicas: Any, count: int) -> Integers:
    if replicas is None:
        return np.arange(count)
    rows = indices(replicas, count, "the replicas, which are counted by position")
    if rows.ndim != 1:
        raise ArgumentError(f"replicas must be a flat list or a mask, but has shape {rows.shape}.")
    return rows


def pick_elements(selection: Any, size: int, rows: int, what: str) -> Integers | None:
    """Indices shaped (1 or `rows`, elements), or None for all."""
    if selection is None:
        return None
    chosen = np.atleast_2d(indices(selection, size, what))
    if chosen.ndim != 2 or len(chosen) not in (1, rows):
        raise ArgumentError(
            f"The indices of {what} have shape {np.shape(selection)}. Give one list for all, "
            f"or {rows} rows."
        )
    return chosen


def require_memory(size: float, what: str, advice: str) -> None:
    # Asking the system takes longer than a short run does.
    if size > 2**26 and size > (available := machine.available_memory()):
        raise ArgumentError(
            f"{what} needs {size / 1e9:,.1f} GB, but {available / 1e9:,.1f} GB is available. "
            + advice
        )


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, dtype=np.uint8)
    start = -raw.ctypes.data % 64
    return np.ndarray(shape, dtype, buffer=raw, offset=start)
