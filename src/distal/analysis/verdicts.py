"""Is a spike train predictable? Its prediction error beside chance and surrogates."""

import math
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from distal.analysis.intervals import interval_statistics
from distal.analysis.prediction import Forecaster, chance_level
from distal.analysis.significance import (
    ENOUGH_FOR_ONE,
    LOOKS,
    Contest,
    chance_jump,
    p_and_q,
    passes,
    still_open,
)
from distal.analysis.sources import as_trains
from distal.analysis.surrogate_data import KINDS, MAX_SURROGATES, batches, reorderings
from distal.analysis.trains import Floats, Train, joined, rounding_at
from distal.errors import require_count
from distal.machine import available_cores

if TYPE_CHECKING:
    import pandas as pd

FEW_TRAINS = 10
"""Up to this many, each starts with enough surrogates to be judged alone. More start with one."""
MEANINGS = {
    "predictable": "The error is below that of surrogates with the same values and linear "
    "correlations. That shows nonlinear or drifting structure; it does not prove chaos.",
    "weakly predictable": "The error is below that of the surrogates, but above 1: the order is "
    "not random, yet the forecast is no better than the mean.",
    "linear only": "The error is below that of shuffles, but not clearly below that of "
    "surrogates with the same linear correlations.",
    "no evidence": "The error is not clearly below that of the same values reordered.",
    "not tested": "It takes at least 19 surrogates for p to reach 0.05.",
    "too short": "There are too few intervals in a row to judge with these settings.",
    "constant": "The values do not vary, so there is nothing to predict.",
    "invalid": "The train could not be read, for the reason given.",
}


def predictability(
    trains: Any,
    *,
    series: bool = False,
    dimension: int = 3,
    horizon: int = 1,
    neighbours: int | None = None,
    theiler: int | None = None,
    surrogates: int | None = None,
    seed: int = 1,
    window: Any = None,
    threads: int | None = None,
    progress: Callable[[float], object] | None = None,
) -> "pd.DataFrame":
    """A row for each train, with a `verdict`. See docs/recordings.md for the columns.

    The verdicts are corrected for the number of trains. A train that cannot be read keeps its row,
    with the `reason`.

    Args:
        trains: Spike times (plain numbers are seconds), a list of such trains, a dict from names
            to a train or a list of its trials, a 0/1 raster, Neo or pynapple objects,
            `sim.spikes(name)`, `sim.results()`, or what `dl.io.read_trains` returns.
        series: The values are intervals or samples, to be analysed as they are.
        dimension, horizon, neighbours, theiler: As for `prediction_error`.
        surrogates: How many of each kind, shuffled and IAAFT, for every train. By default each
            train gets as many as can change its verdict.
        seed: Decides the surrogates.
        window: As for `interval_statistics`.
        threads: By default, the cores available. Results do not depend on it.
        progress: Called with the fraction done.
    """
    import pandas as pd

    forecaster = Forecaster(dimension, horizon, neighbours, theiler)
    if surrogates is not None:
        surrogates = require_count(surrogates, "surrogates", least=0, most=MAX_SURROGATES)
    threads = available_cores() if threads is None else threads
    threads = require_count(threads, "threads", most=4096)
    found = as_trains(trains, series)
    statistics = interval_statistics(found, window)
    for train in found:
        _warn_of_times_as_series(train)
    cases = [_Case(train, forecaster, seed) for train in found]
    pool = ThreadPoolExecutor(threads)
    try:
        _gather_evidence(cases, surrogates, _Work(pool, progress or (lambda _: None)))
    finally:
        # After Ctrl-C, do not work through the surrogates that are still queued.
        pool.shutdown(cancel_futures=True)
    _judge([case for case in cases if case.contests], surrogates)
    return statistics.join(pd.DataFrame([case.row() for case in cases]))


def _warn_of_times_as_series(train: Train) -> None:
    if train.series and any(len(own) > 20 and (np.diff(own) > 0).all() for own in train.trials):
        warnings.warn(
            f"The values of {train.name!r} only ever rise. If they are spike times, leave out "
            "--series (series=True).",
            stacklevel=3,
        )


@dataclass
class _Case:
    """What is known so far about one train."""

    train: Train
    forecaster: Forecaster
    seed: int
    contests: dict[str, Contest] = field(default_factory=dict)
    """By kind of surrogate. A train without an error has none."""
    findings: dict[str, Any] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return sum(map(len, self.train.trials))

    def _error(self, trials: Sequence[Floats]) -> float:
        return self.forecaster.error(trials, float(rounding_at(self.train.latest)))

    def begin(self) -> None:
        """Find the train's own error, if it has one."""
        trials = self.train.intervals
        if self.forecaster.shortfall(trials) or self.train.constant:
            return
        if math.isnan(error := self._error(trials)):
            return
        moments, count = self.forecaster.moments(trials), self.forecaster.count(trials)
        # This is the standard deviation of the error of independent values.
        at_chance = error > chance_level(count) - math.sqrt(2 / (moments * count))
        jump = chance_jump(joined(trials), moments, count)
        self.contests = {kind: Contest(error, at_chance, jump) for kind in KINDS}

    def surrogate_errors(self, kind: str, numbers: range) -> list[float]:
        made = reorderings(self.train.intervals, kind, self.seed, numbers, pad=True)
        return [self._error(own) for own in made]

    def row(self) -> dict[str, Any]:
        trials = self.train.intervals
        count = self.forecaster.count(trials)
        row: dict[str, Any] = {"neighbours": count}
        row |= dict.fromkeys(("npe", "chance", *KINDS, "p_shuffled", "p", "q"), math.nan)
        row["verdict"] = "too short" if self.forecaster.shortfall(trials) else "constant"
        if self.train.fault:
            row["verdict"] = "invalid"
        row |= {f"{kind}_errors": [] for kind in KINDS}
        for kind, contest in self.contests.items():
            row |= {"npe": contest.error, "chance": chance_level(count)}
            if contest.others:
                row |= {kind: np.mean(contest.others), f"{kind}_errors": contest.others}
        return row | self.findings


@dataclass
class _Work:
    """Runs rounds of jobs, and reports progress although the number of rounds is not known."""

    pool: Executor
    report: Callable[[float], object]
    done: float = 0.0

    def run(self, jobs: Sequence[tuple[int, Callable[[], Any]]], later: float) -> list[Any]:
        """Each job comes with its size. `later` guesses the size of all further rounds."""
        results, rate = [], (1 - self.done) / (sum(size for size, _ in jobs) + later + 1)
        for (size, _), result in zip(jobs, self.pool.map(lambda job: job[1](), jobs), strict=True):
            results.append(result)
            self.done += size * rate
            self.report(self.done)
        return results

    def add_surrogates(self, wanted: list[tuple[_Case, str, int]], later: float) -> None:
        """Bring each case's surrogates of a kind up to a total."""
        jobs, contests = [], []
        for case, kind, total in wanted:
            for numbers in batches(range(len(case.contests[kind].others), total), case.size):
                job = partial(case.surrogate_errors, kind, numbers)
                jobs.append((case.size * len(numbers), job))
                contests.append(case.contests[kind])
        for contest, errors in zip(contests, self.run(jobs, later), strict=True):
            contest.others += errors


def _gather_evidence(cases: list[_Case], surrogates: int | None, work: _Work) -> None:
    size = sum(case.size for case in cases)
    expected = surrogates or 0
    if surrogates is None:
        expected = ENOUGH_FOR_ONE if len(cases) <= FEW_TRAINS else 3
    work.run([(case.size, case.begin) for case in cases], later=len(KINDS) * expected * size)
    cases = [case for case in cases if case.contests]
    first, later = surrogates, 0.0
    if first is None:
        first, later = ENOUGH_FOR_ONE if len(cases) <= FEW_TRAINS else 1, 2.0 * size
    work.add_surrogates([(case, kind, first) for case in cases for kind in KINDS], later)
    # Shuffles decide only between the verdicts of trains that do not beat IAAFT.
    for kind in ("iaaft", "shuffled") if surrogates is None else ():
        contests = [case.contests[kind] for case in cases]
        while unsettled := still_open(contests):
            totals = [min(n for n in LOOKS if n > len(contests[at].others)) for at in unsettled]
            wanted = [(cases[at], kind, n) for at, n in zip(unsettled, totals, strict=True)]
            work.add_surrogates(wanted, later=sum(case.size * n for case, _, n in wanted))
        cases = list(compress(cases, ~passes(p_and_q(contests)[1])))
    work.report(1.0)


def _judge(cases: list[_Case], surrogates: int | None) -> None:
    rest = []
    for case, p, q in zip(cases, *p_and_q([c.contests["iaaft"] for c in cases]), strict=True):
        verdict = "predictable" if case.contests["iaaft"].error < 1 else "weakly predictable"
        p_shuffled = case.contests["shuffled"].p(len(cases))
        case.findings = {"p_shuffled": p_shuffled, "p": p, "q": q, "verdict": verdict}
        if surrogates is not None and surrogates < ENOUGH_FOR_ONE:
            case.findings["verdict"] = "not tested"
        elif not passes(q):
            rest.append(case)
    for case, p, q in zip(rest, *p_and_q([c.contests["shuffled"] for c in rest]), strict=True):
        case.findings |= {"p_shuffled": p, "verdict": "linear only" if passes(q) else "no evidence"}
