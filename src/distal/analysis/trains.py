"""A checked spike train or series, in one or more trials."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal.errors import ArgumentError

Floats = NDArray[np.float64]


class Train:
    """One neuron's spike times, or one series of values. Nothing computed spans two trials.

    Args:
        name: What to call it in tables.
        trials: A list with the times of each trial, strictly increasing. Pint, Neo and pynapple
            times are converted to seconds.
        spans: The start and stop of each trial, if known. They make rates exact.
        series: The values are not spike times, and are analysed as they are.
        seconds: False if the unit of plain numbers is unknown. The rate is then NaN.
    """

    fault: str | None = None
    """Why the train could not be read. It then has no trials."""
    label: str | None = None
    """What a spike sorter or its user made of the unit, such as "good" or "mua"."""

    def __init__(
        self,
        name: str,
        trials: Sequence[Any],
        spans: Any = None,
        *,
        series: bool = False,
        seconds: bool = True,
    ) -> None:
        self.name, self.series, self.seconds = str(name), series, seconds
        self.trials: list[Floats] = []
        for number, trial in enumerate(trials, start=1):
            what = f"Train {self.name!r}" + f", trial {number}" * (len(trials) > 1)
            self.trials.append(flat_values(trial if series else in_seconds(trial, what), what))
            if not series:
                require_increasing(self.trials[-1], lambda n: f"{what}, spike {n + 1}")  # noqa: B023
        self._single = any(getattr(trial, "dtype", None) == np.float32 for trial in trials)
        self.spans = None if spans is None else self._checked_spans(spans)

    @classmethod
    def invalid(cls, name: str, fault: str) -> "Train":
        """Keeps the place of a train that could not be read among others that could."""
        train = cls(name, [])
        train.fault = fault
        return train

    @classmethod
    def of_trials(cls, name: str, parts: Sequence["Train"]) -> "Train":
        """One train from others of one kind, such as one for each trial."""
        spans = [part.spans for part in parts if part.spans is not None]
        train = copy.copy(parts[0])
        train.name, train.trials = name, [trial for part in parts for trial in part.trials]
        train.spans = np.concatenate(spans) if len(spans) == len(parts) else None
        train._single = any(part._single for part in parts)
        return train

    def converted(self, per_second: float) -> "Train":
        """The train in seconds, given how many of its own units make one."""
        train = copy.copy(self)
        train.trials, train.seconds = [times / per_second for times in self.trials], True
        train.spans = None if self.spans is None else self.spans / per_second
        return train

    def __repr__(self) -> str:
        if self.fault:
            return f"<Train {self.name!r}: invalid. {self.fault}>"
        size, kind = sum(map(len, self.trials)), "values" if self.series else "spikes"
        return f"<Train {self.name!r}: {size} {kind} in {len(self.trials)} trial(s)>"

    @property
    def intervals(self) -> list[Floats]:
        """For each trial, the intervals between its spikes; for a series, its values."""
        return self.trials if self.series else [np.diff(trial) for trial in self.trials]

    @property
    def pairs(self) -> tuple[Floats, Floats]:
        """The intervals that another follows in the same trial, and those that follow them."""
        trials = self.intervals
        return joined([own[:-1] for own in trials]), joined([own[1:] for own in trials])

    @property
    def latest(self) -> float:
        """The largest size of any time, which decides how finely they are stored."""
        return float(np.abs(joined(self.trials)).max(initial=0))

    @property
    def rounding(self) -> float:
        """How far rounding alone can set two equal intervals apart, as the times were given."""
        single = self._single and not self.series
        return 2 * self.latest * 2.0**-23 if single else rounding_at(self.latest)

    @property
    def constant(self) -> bool:
        """Whether the intervals differ by rounding alone."""
        return is_constant(joined(self.intervals), self.rounding)

    def _checked_spans(self, given: Any) -> Floats:
        what = f"The spans of train {self.name!r}"
        spans = plain_numbers(in_seconds(given, what), what)
        if spans.shape != (len(self.trials), 2) or not (spans[:, 0] <= spans[:, 1]).all():
            raise ArgumentError(
                f"{what} must be a (start, stop) for each of its {len(self.trials)} trial(s), but "
                f"got {given!r}."
            )
        slack = self.rounding
        for (start, stop), trial in zip(spans, self.trials, strict=True):
            if len(trial) and max(start - trial[0], trial[-1] - stop) > slack:
                raise ArgumentError(
                    f"{what} include {start} to {stop}, but that trial's spikes run from "
                    f"{trial[0]} to {trial[-1]}. Give both in the same unit."
                )
        return spans


def joined(trials: Sequence[Floats]) -> Floats:
    return np.concatenate([np.empty(0), *trials])


def rounding_at(time: Any) -> Any:
    """The error that a few operations leave in a time. It grows as a recording goes on."""
    return 4 * np.spacing(np.abs(np.nan_to_num(time, posinf=0, neginf=0)))


def cut(times: Floats, spans: Floats) -> list[Floats]:
    """The sorted times in each of the sorted spans. One on a shared border goes to the later."""
    starts = times.searchsorted(spans[:, 0] - rounding_at(spans[:, 0]) / 2)
    ends = times.searchsorted(spans[:, 1] + rounding_at(spans[:, 1]) / 2, "right")
    ends[:-1] = np.minimum(ends[:-1], starts[1:])
    return [times[start:end] for start, end in zip(starts, ends, strict=True)]


def is_constant(values: Floats, rounding: float = 0.0) -> bool:
    # Differences of evenly spaced times vary in their last digits, in a pattern that is no finding.
    spread = float(values.max()) - float(values.min()) if len(values) else 0.0
    return bool(spread <= max(rounding, 1e-11 * np.abs(values).max(initial=0)))


def in_seconds(times: Any, what: str) -> Floats:
    """Pint, Neo and pynapple times, and durations, in seconds. Plain numbers stay as they are."""
    from distal import units

    if hasattr(times, "time_support") and hasattr(times, "t"):
        return plain_numbers(times.t, what)
    if getattr(getattr(times, "dtype", None), "kind", "") == "m":
        return plain_numbers(np.asarray(times) / np.timedelta64(1, "s"), what)
    if hasattr(times, "rescale"):
        try:
            # Single-precision times would round again if they were scaled as they are.
            return plain_numbers(times.magnitude, what) * float(times.units.rescale("s"))
        except ValueError:
            raise ArgumentError(f"{what} must be times, but is in {times.units}.") from None
    if units.split(times, what)[1] == units.ONE:
        return plain_numbers(times, what)
    return units.magnitude(times, units.SECOND, what)


def flat_values(values: Any, what: str) -> Floats:
    numbers = plain_numbers(values, what)
    if numbers.ndim != 1:
        raise ArgumentError(
            f"{what} must be a flat list of numbers, but has shape {numbers.shape}."
        )
    if len(bad := np.flatnonzero(~np.isfinite(numbers))):
        raise ArgumentError(
            f"{what} has {len(bad)} value(s) that are not finite, the first being number "
            f"{bad[0] + 1}: {numbers[bad[0]]}. Remove them, and start a new trial at each gap."
        )
    return numbers


def plain_numbers(values: Any, what: str) -> Floats:
    from distal import units

    numbers = units.split(values, what)[0]
    return np.where(values.mask, np.nan, numbers) if np.ma.isMaskedArray(values) else numbers


def first_of_repeats(times: Any) -> NDArray[np.bool_]:
    """False for each time that equals the one before it."""
    return np.append(np.ones(min(1, len(times)), bool), times[1:] != times[:-1])


def require_increasing(times: Floats, where: Callable[[int], str]) -> None:
    """`where` describes the place of a spike, given its index."""
    wrong = np.flatnonzero(times[1:] <= times[:-1])
    if not len(wrong):
        return
    before, time = times[wrong[0] : wrong[0] + 2]
    if time == before:
        fault = f"the time {time:.15g} is repeated. Drop the duplicates (--drop-repeats)"
    else:
        fault = f"the times are not sorted, as {time:.15g} follows {before:.15g}. Sort them"
    raise ArgumentError(
        f"{where(int(wrong[0]) + 1)}: {fault}, or say which neuron and trial each belongs to. "
        "If these are intervals or samples and not spike times, use --series (series=True)."
    )
