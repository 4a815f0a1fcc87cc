"""Chooses how a group's equations take a step, and puts the parts together.

Outside the exact method, white noise is a forcing that is fixed for the step, with its factor
taken at the step's start. That makes every method converge to the Ito solution.
"""

from collections.abc import Callable, Iterator
from functools import partial

import sympy
from sympy import Expr, Symbol

from distal.compiler.model.block import Block
from distal.compiler.model.doubts import Doubt, Step, refined
from distal.compiler.model.exact import ExactStep
from distal.compiler.model.explicit import guarded_heun, runge_kutta
from distal.compiler.model.linear import Rates
from distal.compiler.model.splitting import find_order, split_step
from distal.compiler.model.symbols import (
    MIDDLE,
    START,
    any_of,
    listed,
    noises_in,
    normal_for,
    ordered,
)
from distal.equations import DT, TIME, split_linear
from distal.equations import functions as fn
from distal.runtime.stiff import TOLERANCE


class Integration:
    """Advances the variables in `block.values`."""

    def __init__(
        self, block: Block, group: str, rates: Rates, method: str | None, cutoff: Expr | None = None
    ) -> None:
        """Where `cutoff` holds, the cell is about to be reset."""
        self._block, self._group, self._cutoff = block, group, cutoff
        self._methods: list[str] = []
        self._means: dict[Symbol, Callable[[], Expr]] = {}
        ends: dict[Symbol, Expr] = {}
        if method is None:
            ends = self._by_default(rates)
        elif rates:
            self._methods.append(f"{method} for {listed(rates)}")
            ends = runge_kutta(block, self._forced(rates), method)
        block.values |= {variable: block.fitted(variable, end) for variable, end in ends.items()}

    @property
    def method(self) -> str:
        return ", then ".join(self._methods) or "no differential equations"

    def mean(self, variable: Symbol) -> Expr | None:
        """Over the step, if the method knows better than the mean of the two ends."""
        if variable not in self._means:
            return None
        return self._block.let(self._block.names.bounded(variable, self._means[variable]()))

    def _by_default(self, given: Rates) -> dict[Symbol, Expr]:
        block, rates = self._block, dict(given)
        ends: dict[Symbol, Expr] = {}
        means: dict[Symbol, Expr | None] = {}
        doubts: list[Doubt] = []
        noisy: list[Symbol] = []
        while (exact := ExactStep(block, self._group, rates)).variables:
            self._methods.append(f"exact for {listed(exact.variables)}")
            if not ends:
                noisy = list(filter(exact.system.is_noisy, exact.variables))
            for variable in exact.variables:
                del rates[variable]
                ends[variable] = exact.end(variable)
                self._means[variable] = partial(exact.mean, variable)
            read = [v for v in exact.variables if any(rate.has(v) for rate in rates.values())]
            means |= {variable: self.mean(variable) for variable in read}
            for variable in (v for v in read if v not in noisy):
                speeds = map(exact.system.own_rate, exact.system.reach(variable))
                doubts += self._doubts_about_mean(variable, ends[variable], list(speeds), given)
            rates = {variable: rate.xreplace(means) for variable, rate in rates.items()}
        if rates:
            step = self._quick_step(self._forced(rates))
            ends |= step.ends
            doubts += step.doubts
            self._means |= {v: partial(step.means.__getitem__, v) for v in step.means}
        if doubts:
            # Noise has no path within a step to follow, so those variables stay at their means.
            stay = {variable: means[variable] for variable in noisy if variable in means}
            others = {v: rate.xreplace(stay) for v, rate in given.items() if v not in noisy}
            ends |= refined(block, self._forced(others), ends, doubts, self._cutoff)
            self._methods.append("Rosenbrock substeps wherever that is not safe")
        return ends

    def _quick_step(self, rates: Rates) -> Step:
        if order := find_order(rates):
            self._methods.append(f"second-order exponential splitting for {listed(rates)}")
            return split_step(self._block, rates, order)
        self._methods.append(f"heun for {listed(rates)}")
        return guarded_heun(self._block, rates, self._cutoff)

    def _doubts_about_mean(
        self, variable: Symbol, end: Expr, speeds: list[Expr], rates: Rates
    ) -> Iterator[Doubt]:
        """The mean of a fast variable stands in for it only where it enters linearly."""
        is_fast = any_of(fn.less(1, fn.absolute(2 * DT * speed)) for speed in speeds if speed != 0)
        for reader, rate in rates.items():
            if split_linear(rate, {variable}) is None and any(speed != 0 for speed in speeds):
                drift = rate.xreplace(dict.fromkeys(noises_in(rate), sympy.S.Zero) | {TIME: MIDDLE})
                first, middle, last = (
                    drift.xreplace({variable: value})
                    for value in (variable, (variable + end) / 2, end)
                )
                error = DT * fn.absolute(first + last - 2 * middle)
                yield Doubt(
                    is_fast, fn.less(sympy.Rational(TOLERANCE) * fn.absolute(reader), error)
                )

    def _forced(self, rates: Rates) -> Rates:
        """With white noise as a forcing, and 0 for what is held while the cell is refractory."""
        names, forced = self._block.names, {}
        for variable, rate in rates.items():
            linear = split_linear(rate, noises_in(rate))
            assert linear is not None
            factors, drift = linear
            terms = (factors[n] / fn.sqrt(DT) * normal_for(n) for n in ordered(factors))
            forced[variable] = drift + self._block.let(sympy.Add(*terms).xreplace({TIME: START}))
            if names.is_held(variable):
                forced[variable] = fn.select(names.is_refractory(self._group), 0, forced[variable])
        return forced
