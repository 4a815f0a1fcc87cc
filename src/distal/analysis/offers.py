"""Trains that are found first and built later, so that a fault in one need not stop the others."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal.analysis.trains import Floats, Train, cut, first_of_repeats
from distal.errors import ArgumentError, DistalError

Builder = Callable[[], Train]
Found = Iterator[tuple[str, Builder]]
"""Names, each with the call that builds its train."""

# With a number, as in "unit7", the word names the whole and not its parts.
_NEURON_WORD = re.compile(r"(?:unit|neuron|cell|cluster|channel)(?![a-z]?[ _]?\d)", re.I)
_TRIAL_WORD = re.compile(r"(?:trial|sweep|repeat|repetition)(?![a-z]?[ _]?\d)", re.I)


@dataclass(frozen=True)
class Reading:
    """What the user has said about numbers that could be read in several ways."""

    series: bool = False
    seconds: bool = True
    """False where the unit of plain numbers is unknown."""
    layout: str | None = None
    """Whether a train is one of the "rows" or of the "columns"."""
    each: str | None = None
    """Whether each row, column or cell is a "neuron" or a "trial"."""
    drop_repeats: bool = False
    in_memory: bool = False
    """The numbers were passed in Python, where the options of files do not exist."""

    def offer(self, name: str, trials: Any, spans: Any = None) -> Found:
        trials = [self.kept(times) for times in trials] if self.drop_repeats else trials
        yield name, partial(Train, name, trials, spans, series=self.series, seconds=self.seconds)

    def kept(self, times: Any) -> Any:
        return times[first_of_repeats(times)] if self.drop_repeats and times.ndim == 1 else times

    def advice(self, for_files: str) -> str:
        """How to have the numbers read in another way."""
        in_python = "If not, pass a list of trains, or a dict from each name to its trials."
        return in_python if self.in_memory else for_files


def note(text: str) -> None:
    """Say how something was read. The command prints it, and Python shows it as a warning."""
    warnings.warn(text, stacklevel=2)


def listed(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(map(repr, names[:10])) + ", ..." * (len(names) > 10)


def named_as(name: str) -> str | None:
    """What a name says its parts are, "neuron" or "trial". The last such word decides."""
    words = {"neuron": _NEURON_WORD, "trial": _TRIAL_WORD}
    places = [(at.start(), each) for each, word in words.items() for at in word.finditer(name)]
    return max(places)[1] if places else None


def built(found: Iterable[tuple[str, Builder]]) -> list[Train]:
    """A train that cannot be built keeps its place, unless none can."""
    trains, errors = [], {}
    for name, build in found:
        try:
            trains.append(build())
        except DistalError as error:
            trains.append(Train.invalid(name, str(error)))
            errors[name] = error
    if errors and all(train.fault for train in trains):
        raise next(iter(errors.values()))
    if errors:
        note(
            f"{len(errors)} of {len(trains)} trains cannot be read: {listed(errors)}. Each keeps "
            "its place, with the reason."
        )
    return trains


def as_trials(name: str, parts: Sequence[Builder]) -> Found:
    """One train, whose trials are those of the parts."""

    def build() -> Train:
        trains = []
        for number, part in enumerate(parts, start=1):
            try:
                trains.append(part())
            except ArgumentError as error:
                raise ArgumentError(f"In trial {number}: {error}") from None
        return Train.of_trials(name, trains)

    yield name, build


def groups(labels: NDArray[Any]) -> dict[str, NDArray[np.intp]]:
    """For each label in rising order, its places. Whole numbers are named without a point."""
    order = np.argsort(labels, kind="stable")
    ordered = labels[order]
    starts = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
    return {
        str(labels[places[0]]).removesuffix(".0"): places
        for places in np.split(order, starts)
        if len(places)
    }


def in_spans(name: str, times: Any, spans: Floats) -> Train:
    """Times in seconds, cut into the stretches in which they were observed."""
    whole = Train(name, [times])
    if not len(spans):
        return whole
    return Train(name, cut(whole.trials[0], spans), spans if np.isfinite(spans).all() else None)


def warn_of_unused(source: str, columns: list[str]) -> None:
    """Passing over a column of labels would merge neurons into one train."""
    if columns:
        note(
            f"{source}: the column(s) {listed(columns)} are not used. If one tells neurons or "
            "trials apart, call it 'neuron' or 'trial'."
        )
