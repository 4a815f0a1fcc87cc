"""Is a spike train predictable? Its prediction error beside chance and surrogates."""

import math
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from itertools import chain, product
from typing import TYPE_CHECKING, Any

import numpy as np

from distal.analysis.intervals import interval_statistics
from distal.analysis.prediction import Forecaster, chance_level
from distal.analysis.sources import as_trains
from distal.analysis.surrogate_data import KINDS, MAX_SURROGATES, batches, reorderings
from distal.analysis.trains import Floats, Train
from distal.errors import require_count

if TYPE_CHECKING:
    import pandas as pd

LEVEL = 0.05
MEANINGS = {
    "predictable": "The error is below that of surrogates with the same values and linear "
    "correlations. That shows nonlinear or drifting structure; it does not prove chaos.",
    "weakly predictable": "The error is below that of the surrogates, but above 1: the order is "
    "not random, yet the forecast is no better than the mean.",
    "linear only": "The error is below that of shuffles, but linear correlations explain that.",
    "no evidence": "The error is not clearly below that of the same values reordered.",
    "not tested": "It takes at least 19 surrogates for p to reach 0.05.",
    "too short": "There are too few intervals in a row to judge with these settings.",
    "constant": "The values do not vary, so there is nothing to predict.",
}


def predictability(
    trains: Any,
    *,
    series: bool = False,
    dimension: int = 3,
    horizon: int = 1,
    neighbours: int | None = None,
    theiler: int | None = None,
    surrogates: int = 19,
    seed: int = 1,
    window: Any = None,
    threads: int | None = None,
    progress: Callable[[float], object] | None = None,
) -> "pd.DataFrame":
    """A row for each train, with a `verdict`. See docs/recordings.md for the columns.

    Args:
        trains: Spike times (plain numbers are seconds), a list of such trains, a dict from names
            to a train or a list of its trials, Neo spike trains, segments or blocks,
            `sim.spikes(name)`, `sim.results()`, or what `dl.io.read_trains` returns.
        series: The values are intervals or samples, to be analysed as they are.
        dimension, horizon, neighbours, theiler: As for `prediction_error`.
        surrogates: How many of each kind, shuffled and IAAFT.
        seed: Decides the surrogates.
        window: As for `interval_statistics`.
        threads: By default, the cores available. Results do not depend on it.
        progress: Called with the fraction done.
    """
    import numba
    import pandas as pd

    forecaster = Forecaster(dimension, horizon, neighbours, theiler)
    count = require_count(surrogates, "surrogates", least=0, most=MAX_SURROGATES)
    cores = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    threads = require_count(cores if threads is None else threads, "threads", most=4096)
    found = as_trains(trains, series)
    statistics, rows = interval_statistics(found, window), []
    shares = (statistics["intervals"] + 1) / (statistics["intervals"] + 1).sum()
    report, done = progress or (lambda _: None), 0.0
    pool = ThreadPoolExecutor(threads)
    try:
        for train, share in zip(found, shares, strict=True):
            _warn_of_times_as_series(train)
            errors = []
            for error in _errors(train, forecaster, count, seed, pool):
                errors.append(error)
                report(done + share * len(errors) / (2 + len(KINDS) * count))
            rows.append(_row(train, forecaster, np.array(errors)))
            done += share
    finally:
        # After Ctrl-C, do not work through the surrogates that are still queued.
        pool.shutdown(cancel_futures=True)
    report(1.0)
    return statistics.join(pd.DataFrame(rows))


def _warn_of_times_as_series(train: Train) -> None:
    if train.series and any(len(own) > 20 and (np.diff(own) > 0).all() for own in train.trials):
        warnings.warn(
            f"The values of {train.name!r} only ever rise. If they are spike times, leave out "
            "--series (series=True).",
            stacklevel=3,
        )


def _errors(
    train: Train, forecaster: Forecaster, count: int, seed: int, pool: Executor
) -> Iterator[float]:
    """The train's own error, then those of each kind of surrogate; none if it cannot be judged."""
    trials = train.intervals
    if forecaster.shortfall(trials) or train.constant:
        return iter(())

    def errors(job: tuple[str, range] | None) -> list[float]:
        series = [trials] if job is None else reorderings(trials, job[0], seed, job[1])
        return [forecaster.error(own) for own in series]

    jobs = product(KINDS, batches(count, sum(map(len, trials))))
    return chain.from_iterable(pool.map(errors, [None, *jobs]))


def _row(train: Train, forecaster: Forecaster, errors: Floats) -> dict[str, Any]:
    trials = train.intervals
    count, npe = forecaster.count(trials), errors[0] if len(errors) else math.nan
    if math.isnan(npe):
        errors = np.empty(0)
    shuffled, iaaft = errors[1:].reshape(len(KINDS), -1)
    p_shuffled, p = _p_value(npe, shuffled), _p_value(npe, iaaft)
    if math.isnan(npe):
        verdict = "too short" if forecaster.shortfall(trials) else "constant"
    elif 1 / (1 + len(iaaft)) > LEVEL:
        verdict = "not tested"
    elif p <= LEVEL:
        verdict = "predictable" if npe < 1 else "weakly predictable"
    else:
        verdict = "linear only" if p_shuffled <= LEVEL else "no evidence"
    return {
        "neighbours": count,
        "npe": npe,
        "chance": math.nan if math.isnan(npe) else chance_level(count),
        "shuffled": shuffled.mean() if len(shuffled) else math.nan,
        "iaaft": iaaft.mean() if len(iaaft) else math.nan,
        "p_shuffled": p_shuffled,
        "p": p,
        "verdict": verdict,
        "shuffled_errors": shuffled.tolist(),
        "iaaft_errors": iaaft.tolist(),
    }


def _p_value(error: float, others: Floats) -> float:
    if not len(others):
        return math.nan
    # A surrogate that ties with the train but for rounding, or has no error, counts against it.
    return (1 + int(np.count_nonzero(~(others > error + 1e-12)))) / (1 + len(others))
