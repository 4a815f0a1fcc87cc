"""Surrogates: the same values in another order, to show what a simpler process would score."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from distal.analysis.trains import Floats, flat_values
from distal.errors import ArgumentError, require_choice, require_count

KINDS = ("shuffled", "iaaft")
MAX_SURROGATES = 9999
_ROUNDS = 100
_LONG = 2048
_VALUES_A_BATCH, _MOST_IN_A_BATCH = 2**16, 10


def surrogates(series: Any, count: int = 19, kind: str = "iaaft", seed: int = 1) -> Floats:
    """Reorderings of a series, shaped (surrogate, value).

    Args:
        kind: "shuffled" keeps the histogram only. "iaaft" (Schreiber and Schmitz 1996) also keeps
            the power spectrum, and so the linear correlations, as nearly as the values allow.
    """
    values = flat_values(series, "The series")
    if not len(values):
        raise ArgumentError("The series is empty. Give it some values.")
    require_choice(kind, KINDS, "kind of surrogate")
    groups = batches(range(require_count(count, "count", most=MAX_SURROGATES)), len(values))
    return np.array(
        [own for group in groups for (own,) in reorderings([values], kind, seed, group)]
    )


def batches(numbers: range, values: int) -> list[range]:
    """The surrogates' numbers. Short ones are made together, to share the cost of each call."""
    size = max(1, min(_VALUES_A_BATCH // values, _MOST_IN_A_BATCH))
    return [numbers[start : start + size] for start in range(0, len(numbers), size)]


def reorderings(
    trials: Sequence[Floats], kind: str, seed: int, numbers: range, pad: bool = False
) -> list[list[Floats]]:
    """Each trial is reordered by itself, so that differences between trials are no finding.

    Args:
        pad: Match the spectrum of a long trial as padded to a length that is quick to transform.
            That keeps the same correlations, but not each line of the trial's own periodogram.
    """
    entropy = [require_count(seed, "The seed", 0, 2**63 - 1), KINDS.index(kind)]
    generators = [np.random.default_rng([*entropy, number]) for number in numbers]
    reordered, by_length = [list(trials) for _ in numbers], defaultdict(list)
    for position, trial in enumerate(trials):
        if len(trial) > 1:
            by_length[len(trial)].append(position)
    for positions in by_length.values():
        originals = np.array([trials[position] for position in positions])
        rows = np.concatenate([random.permuted(originals, axis=1) for random in generators])
        if kind == "iaaft":
            spectra = _PaddedSpectra if pad and rows.shape[1] > _LONG else _Spectra
            _match_spectra(rows, np.tile(originals, (len(numbers), 1)), spectra)
        for (own, position), row in zip(product(reordered, positions), rows, strict=True):
            own[position] = row
    return reordered


class _Spectra:
    """The steps of a round of IAAFT, for rows of one length."""

    def __init__(self, length: int) -> None:
        from distal.analysis.fourier import transforms

        self.forward, self.inverse = transforms(length)

    def working(self, rows: Floats) -> Any:
        """The values in the form that is transformed."""
        return rows

    def order(self, rows: Any) -> Any:
        return np.argsort(rows)


class _PaddedSpectra(_Spectra):
    """Several times quicker. Only the order is kept, so single precision is enough."""

    def __init__(self, length: int) -> None:
        from scipy import fft

        padded = fft.next_fast_len(length, real=True)
        self.forward = partial(fft.rfft, n=padded)
        self.inverse = lambda spectra: fft.irfft(spectra, padded)[:, :length]

    def working(self, rows: Floats) -> Any:
        # The padding then stands at the mean. Sorting makes that the same for every order.
        centred = rows - np.sort(rows).mean(axis=1, keepdims=True)
        largest = np.abs(centred).max(axis=1, keepdims=True)
        return (centred / np.where(largest > 0, largest, 1)).astype(np.float32)

    def order(self, rows: Any) -> Any:
        # Each place rides in the digits that widening frees, since sorting beats `argsort`.
        keys = rows.astype(np.float64)
        bits = keys.view(np.int64)
        bits |= np.arange(rows.shape[1])
        keys.sort()
        return bits & (2**29 - 1)


def _match_spectra(results: Floats, originals: Floats, kind: type[_Spectra]) -> None:
    """Impose the Fourier amplitudes and the sorted values in turn, ending on the values."""
    steps = kind(results.shape[1])
    rows, wanted = steps.working(results), steps.working(originals)
    amplitudes, ascending = np.abs(steps.forward(wanted)), np.sort(wanted)
    active = np.arange(len(results))
    for rounds_left in reversed(range(_ROUNDS)):
        spectra = steps.forward(rows)
        sizes = np.abs(spectra)
        if not sizes.all():
            spectra[sizes == 0], sizes[sizes == 0] = 1, 1
        order = steps.order(steps.inverse(amplitudes * (spectra / sizes)))
        before, rows = rows, _placed(ascending, order)
        done = (rows == before).all(axis=1) | (rounds_left == 0)
        if done.any():
            results[active[done]] = _placed(np.sort(originals[active[done]]), order[done])
            rows, active, amplitudes, ascending = (
                own[~done] for own in (rows, active, amplitudes, ascending)
            )
            if not len(active):
                break


def _placed(ascending: Any, order: Any) -> Any:
    """Rows with the n-th smallest value at the n-th place in `order`."""
    rows = np.empty_like(ascending)
    rows.reshape(-1)[order + rows.shape[1] * np.arange(len(rows))[:, None]] = ascending
    return rows
