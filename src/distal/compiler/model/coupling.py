"""What the default method makes of coupling between cells, which it holds through a step.

A sum over synapses is held, and so is a population that is read in a cycle. That is sound only
while the coupling changes the state by less than its own size in a step, so two checks watch it.

- A summed conductance can grow at any moment. Its slope is added up with it, and tested each step.
- Any other loop shows in M, the matrix by which the held inputs change the state in a step. From
  time to time a probe vector is multiplied by it again and again, which brings out its strongest
  modes. The step is too long if they overshoot, or oscillate and gain more than they should.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import sympy
from sympy import Expr, Symbol

from distal.compiler.model.block import Block
from distal.compiler.model.doubts import with_jumps
from distal.compiler.model.exact import foreseen_means
from distal.compiler.model.names import Names
from distal.compiler.model.phases import MapCells, Phase
from distal.compiler.model.statements import Fail, Fault
from distal.compiler.model.sums import Shares, is_added_by_target, sum_phases, summed_places
from distal.compiler.model.symbols import INDEX, START, noises_in, on_side, ordered
from distal.equations import DT, TIME, Place, Role, differentiate
from distal.equations import functions as fn

SCALE = Place.own("", Role.GIVEN, "scale").symbol
# Multiples of this lie evenly between whole numbers, so the first probe has a part of every mode.
_GOLDEN_RATIO = sympy.Rational(610, 987)


@dataclass(frozen=True)
class Probe:
    start: Sequence[Phase]
    multiply: Sequence[Phase]
    renew: Sequence[MapCells]
    """Moves the vectors along, and divides them by `SCALE`, the product's largest entry."""
    vectors: Sequence[tuple[Place, ...]]
    """For each variable: the earlier probe, the probe and the product."""
    limit: float
    """For the probe's growth. Above 1 the state overshoots, and above 2 it does so ever more."""
    is_linear: bool
    """Whether M stays the same as the state moves, kinks apart, so that its modes last."""


class Coupling:
    def __init__(self, names: Names, shares: Shares, cycles: Mapping[str, Collection[str]]) -> None:
        """`cycles` gives the populations that each reads and that also read it."""
        self._names, self._shares, self._cycles = names, shares, cycles
        self.summed = summed_places(shares)
        self._responses = {
            variable: found
            for group in names.populations
            if names.models[group].method is None
            for variable, rate in names.rates[group].items()
            if (found := self._responses_to_held(group, rate))
        }
        """For each variable that held inputs drive: the change in a step, by each input's."""
        over_step = {
            g: {t: self._over_step(v) for t, v in own.items()} for g, own in shares.items()
        }
        driving = {symbol for found in self._responses.values() for symbol in found}
        self.seen_as = {
            place.symbol: _work(place.symbol, "over the step")
            for group, own in shares.items()
            for target, value in own.items()
            if over_step[group][target] != value
            and (place := Place.of(target).home).symbol in driving
        }
        """Sums of decaying traces reach the equations as their mean over the step, in these."""
        self._over_step_shares = {
            group: {_work(t, "over the step"): v for t, v in own.items() if self._is_averaged(t)}
            for group, own in over_step.items()
        }

    def phases(self, readings: Mapping[Symbol, Expr]) -> tuple[list[Phase], list[Phase]]:
        """Those that the equations need, and those for the sums that they do not see."""
        names, slopes = self._names, list(self._conductance_slopes())
        needed: dict[str, dict[Symbol, Expr]] = {}
        others: dict[str, dict[Symbol, Expr]] = {}
        for group, own in self._shares.items():
            needed[group] = {t: v for t, v in own.items() if not self._is_averaged(t)}
            needed[group] |= self._over_step_shares[group]
            others[group] = {t: v for t, v in own.items() if self._is_averaged(t)}
        changes: dict[Symbol, dict[Symbol, Expr]] = {}
        for group, target, variable, slope in slopes:
            place = _work(target, "slope", Place.of(variable).name)
            needed[group][place] = slope
            response = self._responses[variable][Place.of(target).home.symbol]
            changes.setdefault(variable, {})[place] = response * Place.of(place).home.symbol
        checks = [self._check(v, sympy.Add(*terms.values())) for v, terms in changes.items()]
        return [*sum_phases(names, needed, readings), *checks], sum_phases(names, others, readings)

    def probe(self, readings: Mapping[Symbol, Expr]) -> Probe | None:
        names = self._names
        shares = {
            group: {
                _work(t, "probe"): v for t, each in own.items() if (v := self._along(each)) != 0
            }
            for group, own in self._shares.items()
        }
        moved = {place.symbol for place in summed_places(shares)}
        changes = {}
        for variable, responses in self._responses.items():
            changes[variable] = sympy.S.Zero
            for symbol, response in responses.items():
                if Place.of(symbol).side == "shared":
                    changes[variable] += response * self._along(names.current(symbol))
                elif _work(symbol, "probe") in moved:
                    changes[variable] += response * _work(symbol, "probe")
        if all(change == 0 for change in changes.values()):
            return None
        # An overshoot could pass for a spike, and cells that spike are far from linear.
        spiking = any(
            names.populations[Place.of(variable).group].model.spiking for variable in changes
        )
        if not spiking:
            changes = {
                v: change + self._own_decay(v) * _work(v, "probe") for v, change in changes.items()
            }
        start, multiply, renew, vectors = [], sum_phases(names, shares, readings), [], []
        for number, (variable, change) in enumerate(changes.items(), start=1):
            earlier, probe, product = (_work(variable, n) for n in ("earlier", "probe", "product"))
            turns = (Place(Place.of(variable).group, INDEX).symbol + number) * _GOLDEN_RATIO
            first = turns - fn.floor(turns) - sympy.Rational(1, 4)
            start.append(self._set(dict.fromkeys((earlier, probe, product), first)))
            multiply.append(self._set({product: change}))
            renew.append(self._set({earlier: probe / SCALE, probe: product / SCALE}))
            vectors.append(tuple(map(Place.of, (earlier, probe, product))))
        entries = [*changes.values(), *(v for own in shares.values() for v in own.values())]
        is_linear = not spiking and self._is_linear(entries)
        return Probe(start, multiply, renew, vectors, 1 if spiking else 1.5, is_linear)

    def _own_decay(self, variable: Symbol) -> Expr:
        """In a step. The step follows it exactly, so it is kept too small to lead the probe."""
        rate = self._names.rates[Place.of(variable).group][variable]
        drift = rate.xreplace(dict.fromkeys(noises_in(rate), sympy.S.Zero) | {TIME: START})
        slope = DT * self._names.current(differentiate(drift, variable)).xreplace({TIME: START})
        return fn.maximum(fn.minimum(slope, 0), -sympy.S.Half)

    def _is_linear(self, entries: Sequence[Expr]) -> bool:
        rates = {v: rate for own in self._names.rates.values() for v, rate in own.items()}
        smooth = (with_jumps(entry, lambda _: sympy.S.One) for entry in entries)
        homes = {Place.of(symbol).home for entry in smooth for symbol in entry.free_symbols}
        if any(home in self.summed or home.symbol in rates for home in homes):
            return False
        # M holds no loop within a cell, and nothing that statements do.
        for v in self._responses:
            partners = [u for u in rates if u != v and rates[v].has(u) and rates[u].has(v)]
            if partners or self._names.statements[Place.of(v).group]["update"]:
                return False
        return True

    def _is_averaged(self, target: Symbol) -> bool:
        return Place.of(target).home.symbol in self.seen_as

    def _responses_to_held(self, group: str, rate: Expr) -> dict[Symbol, Expr]:
        held = [
            place.symbol
            for place in map(Place.of, ordered(rate.free_symbols))
            if place in self.summed
            or (place.side == "shared" and place.group in self._cycles[group])
        ]
        if not held:
            return {}
        drift = rate.xreplace(dict.fromkeys(noises_in(rate), sympy.S.Zero))
        slopes = {symbol: self._names.current(differentiate(drift, symbol)) for symbol in held}
        return {symbol: DT * slope.xreplace({TIME: START}) for symbol, slope in slopes.items()}

    def _over_step(self, share: Expr) -> Expr:
        means = {}
        for place in map(Place.of, share.free_symbols):
            if place.group and place.home.symbol in self._names.rates[place.group]:
                mean = foreseen_means(self._names, place.group, self.summed).get(place.home.symbol)
                if mean is not None:
                    means[place.symbol] = on_side(mean, place.group, place.side)
        return share.xreplace(means)

    def _along(self, expression: Expr) -> Expr:
        """Its change when the driven variables change by the probe."""
        driven = (s for s in expression.free_symbols if Place.of(s).home.symbol in self._responses)
        return sympy.Add(*(differentiate(expression, s) * _work(s, "probe") for s in driven))

    def _conductance_slopes(self) -> Iterator[tuple[str, Symbol, Symbol, Expr]]:
        """The projection, the sum, a variable that it drives, and its slope by that variable."""
        for group, own in self._shares.items():
            for target, share in own.items():
                if not is_added_by_target(self._names, group, target, share):
                    continue
                for variable, responses in self._responses.items():
                    if Place.of(target).home.symbol not in responses:
                        continue
                    slope = differentiate(share, Place.of(variable)._replace(side="post").symbol)
                    varying = (s for s in slope.free_symbols if not self._names.is_constant(s))
                    if any(Place.of(symbol).side != "post" for symbol in varying):
                        averaged = self._over_step(slope) if self._is_averaged(target) else slope
                        yield group, target, variable, averaged

    def _check(self, variable: Symbol, change: Expr) -> Phase:
        block, group = Block(self._names), Place.of(variable).group
        block.statements.append(Fail(fn.less(change, -1), Fault.COUPLING, group, -change))
        return MapCells(group, "check on summed conductances", block)

    def _set(self, values: Mapping[Symbol, Expr]) -> MapCells:
        block = Block(self._names)
        for target, value in values.items():
            block.store(target, value)
        return MapCells(Place.of(next(iter(values))).group, "probe", block)


def _work(symbol: Symbol, *words: str) -> Symbol:
    """A place beside a variable, seen from the same side."""
    group, name, side = Place.of(symbol)
    return Place.own(group, Role.WORK, name, *words)._replace(side=side).symbol
