"""Surrogates: the same values in another order, to show what a simpler process would score."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from distal.analysis.trains import Floats, flat_values
from distal.errors import ArgumentError, require_choice, require_count

KINDS = ("shuffled", "iaaft")
MAX_SURROGATES = 9999
_ROUNDS = 100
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
    groups = batches(require_count(count, "count", most=MAX_SURROGATES), len(values))
    return np.array(
        [own for group in groups for (own,) in reorderings([values], kind, seed, group)]
    )


def batches(count: int, values: int) -> list[range]:
    """The surrogates' numbers. Short ones are made together, to share the cost of each call."""
    size = max(1, min(_VALUES_A_BATCH // values, _MOST_IN_A_BATCH))
    return [range(count)[start : start + size] for start in range(0, count, size)]


def reorderings(
    trials: Sequence[Floats], kind: str, seed: int, numbers: range
) -> list[list[Floats]]:
    """Each trial is reordered by itself, so that differences between trials are no finding."""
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
            _match_spectra(rows, np.tile(originals, (len(numbers), 1)))
        for (own, position), row in zip(product(reordered, positions), rows, strict=True):
            own[position] = row
    return reordered


def _match_spectra(results: Floats, originals: Floats) -> None:
    """Impose the Fourier amplitudes and the sorted values in turn, ending on the values."""
    from distal.analysis.fourier import transforms

    forward, inverse = transforms(results.shape[1])
    amplitudes, ascending = np.abs(forward(originals)), np.sort(originals)
    rows, active = results, np.arange(len(results))
    for _ in range(_ROUNDS):
        spectra = forward(rows)
        sizes = np.abs(spectra)
        phases = np.divide(spectra, sizes, out=np.ones_like(spectra), where=sizes > 0)
        ranks = np.argsort(inverse(amplitudes * phases))
        before, rows = rows, np.empty_like(rows)
        np.put_along_axis(rows, ranks, ascending, axis=1)
        if not (moved := (rows != before).any(axis=1)).all():
            results[active] = rows
            rows, active, amplitudes, ascending = (
                own[moved] for own in (rows, active, amplitudes, ascending)
            )
            if not len(active):
                break
    results[active] = rows
