"""Surrogates: the same values in another order, to show what a simpler process would score."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from distal.analysis.trains import Floats, flat_values
from distal.errors import ArgumentError, require_choice, require_count

KINDS = ("shuffled", "iaaft")
MAX_SURROGATES = 9999
_ROUNDS = 100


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
    numbers = range(require_count(count, "count", most=MAX_SURROGATES))
    return np.array([surrogate([values], kind, seed, number)[0] for number in numbers])


def surrogate(trials: Sequence[Floats], kind: str, seed: int, number: int) -> list[Floats]:
    """Each trial is reordered by itself, so that differences between trials are no finding."""
    entropy = [require_count(seed, "The seed", 0, 2**63 - 1), KINDS.index(kind), number]
    random, reordered = np.random.default_rng(entropy), list(trials)
    by_length = defaultdict(list)
    for position, trial in enumerate(trials):
        if len(trial) > 1:
            by_length[len(trial)].append(position)
    for positions in by_length.values():
        originals = np.array([trials[position] for position in positions])
        rows = random.permuted(originals, axis=1)
        if kind == "iaaft":
            rows = _match_spectra(rows, originals)
        for position, row in zip(positions, rows, strict=True):
            reordered[position] = row
    return reordered


def _match_spectra(rows: Floats, originals: Floats) -> Floats:
    """Impose the Fourier amplitudes and the sorted values in turn, ending on the values."""
    from distal.analysis.fourier import transforms

    forward, inverse = transforms(rows.shape[1])
    amplitudes, ascending = np.abs(forward(originals)), np.sort(originals)
    for _ in range(_ROUNDS):
        spectra = forward(rows)
        sizes = np.abs(spectra)
        phases = np.divide(spectra, sizes, out=np.ones_like(spectra), where=sizes > 0)
        ranks = np.argsort(inverse(amplitudes * phases))
        before, rows = rows, np.empty_like(rows)
        np.put_along_axis(rows, ranks, ascending, axis=1)
        if np.array_equal(rows, before):
            break
    return rows
