"""The prediction error beside a chunked SciPy cKDTree: one thread, dimension 3, timed warm."""

import time
import tracemalloc

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial import cKDTree

import distal as dl

DIMENSION = WINDOW = 3
INTERVALS = {
    "exponential": lambda random, size: random.exponential(size=size),
    "lognormal": lambda random, size: random.lognormal(size=size),
}


def with_tree(series, neighbours):
    """It takes exactly k neighbours, which is the same thing where no distances tie."""
    vectors, targets = sliding_window_view(series, DIMENSION)[:-1], series[DIMENSION:]
    tree, fetched = cKDTree(vectors), neighbours + 2 * WINDOW + 1
    forecasts, chunk = np.empty(len(targets)), 2**20 // fetched
    for start in range(0, len(targets), chunk):
        rows = np.arange(start, min(start + chunk, len(targets)))
        found = tree.query(vectors[rows], fetched)[1]
        allowed = abs(found - rows[:, None]) > WINDOW
        chosen = allowed & (allowed.cumsum(axis=1) <= neighbours)
        forecasts[rows] = (targets[found] * chosen).sum(axis=1) / neighbours
    return np.sqrt(np.mean((forecasts - targets) ** 2) / np.mean((series.mean() - targets) ** 2))


def with_distal(series, neighbours):
    return dl.analysis.prediction_error(series, DIMENSION, neighbours=neighbours)


def timed(function, series, neighbours):
    seconds = []
    for _ in range(7 if len(series) <= 10_000 else 1):
        start = time.perf_counter()
        error = function(series, neighbours)
        seconds.append(time.perf_counter() - start)
    return error, np.median(seconds)


def peak_megabytes(series, neighbours):
    """The kernel allocates nothing itself, so tracing NumPy's arrays sees it all."""
    tracemalloc.start()
    with_distal(series, neighbours)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main():
    with_distal(np.random.default_rng(0).random(100), 1)
    print("| Intervals | Neighbours | distal (s) | cKDTree (s) | Ratio | Peak (MB) | Difference |")
    print("|---|---|---|---|---|---|---|")
    for name, draw in INTERVALS.items():
        for size, neighbours in ((10_000, 99), (100_000, 999), (1_000_000, 10)):
            case = draw(np.random.default_rng(1), size), neighbours
            (ours, fast), (theirs, slow) = timed(with_distal, *case), timed(with_tree, *case)
            print(
                f"| {size:,} {name} | {neighbours} | {fast:.3g} | {slow:.3g} | {slow / fast:.1f} "
                f"| {peak_megabytes(*case):.3g} | {abs(ours - theirs):.0e} |",
                flush=True,
            )
            # Among so many distances, a few fall within the tolerance for ties.
            if abs(ours - theirs) > 1e-6:
                raise SystemExit(f"The errors disagree: {ours} and {theirs}.")


if __name__ == "__main__":
    main()
