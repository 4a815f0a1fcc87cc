"""The phases of a population."""

from collections.abc import Collection, Mapping

import sympy
from sympy import Expr, Symbol

from distal.compiler.model.block import Block
from distal.compiler.model.integrators import Integration
from distal.compiler.model.names import Names
from distal.compiler.model.phases import Detect, MapCells, Phase, PlayTimetable
from distal.compiler.model.statements import Fail, Fault, Flag
from distal.compiler.model.symbols import (
    ARMED,
    ELAPSED,
    END,
    SPIKE_COUNT,
    START,
    WAIT,
    finite,
    ordered,
    tainted,
)
from distal.compiler.model.thresholds import is_crossing
from distal.equations import DT, TIME, Place, Role, role_of
from distal.equations import functions as fn


class PopulationPlan:
    """Built in stages, because what a population keeps depends on who reads it."""

    def __init__(self, names: Names, name: str) -> None:
        self.names, self.name = names, name
        self.model, self.size = names.populations[name].model, names.populations[name].size
        self._scope, self._statements = names.scopes[name], names.statements[name]
        self._conditions = {
            option: self._scope.condition(text, option)
            for option, text in self.model.conditions.items()
        }
        self.hidden: dict[str, float] = {SPIKE_COUNT: 0.0} if self.model.spiking else {}
        """The engine's own state, with its initial values."""
        self.checked: list[Symbol] = []
        """The variables whose turning non-finite the step notices."""
        self._snapshot, self._step = Block(names), Block(names)
        self._may_fire: Expr | None = None

    def shared_reads(self) -> list[Symbol]:
        parts = [*self.names.rates[self.name].values(), *self._conditions.values()]
        parts += [value for _, value in self._statements["update"]]
        return ordered({s for p in parts for s in p.free_symbols if Place.of(s).side == "shared"})

    def advance(self, cycle: Collection[str], sums: Mapping[Symbol, Expr]) -> None:
        """`cycle` holds the populations that this one reads and that also read it.

        `sums` gives what the equations should see in place of a summed variable.
        """
        names, block, reads = self.names, self._step, self.shared_reads()
        early = {s: names.snapshot(s, Role.START) for s in reads if Place.of(s).group in cycle}
        role = Role.START if self.model.method == "euler" else Role.MEAN
        in_rates = set().union(*(rate.free_symbols for rate in names.rates[self.name].values()))
        during = {s: names.snapshot(s, role) for s in reads if s in in_rates and s not in early}
        seen = {**during, **early, **sums}
        rates = {v: rate.xreplace(seen) for v, rate in names.rates[self.name].items()}

        def after(expression: Expr) -> Expr:
            return names.current(expression.xreplace(early)).xreplace({TIME: END})

        threshold = self._conditions.get("threshold") if self._statements["reset"] else None
        cutoff = None if threshold is None else after(threshold)
        self._integration = Integration(block, self.name, rates, self.model.method, cutoff)
        for target, value in self._statements["update"]:
            block.assign(target, after(value))
        self.checked = block.changed()
        conditions = {option: block.read(after(c)) for option, c in self._conditions.items()}
        if conditions or self.checked:
            fires = self._fires(conditions) if conditions else None
            block.statements.append(Flag(self._flag(fires)))

    def finish(self) -> None:
        """Keep what others read, store the variables, and set the phases."""
        for place in sorted(p for p in self.names.snapshots if p.group == self.name):
            name = place.name.partition(":")[2]
            if place.role is Role.START:
                value = self.names.value(self.name, name).xreplace({TIME: START})
                self._snapshot.store(place.symbol, value)
            else:
                self._step.store(place.symbol, self._mean(name))
        self._step.commit(self._step.changed())
        self.method = self._integration.method
        self.snapshot = MapCells(self.name, "values that others read", self._snapshot)
        self.step: list[Phase] = [
            MapCells(self.name, "equations, update and threshold", self._step)
        ]
        if self.model.spike_times is not None:
            self.step.append(PlayTimetable(self.name, "given spikes"))
        self.detect = None
        if self.model.spiking or self.checked:
            is_sound = finite(sympy.Add(*self.checked))
            self.detect = Detect(self.name, "reset", is_sound, self._may_fire, self._reset())
        self.countdown = MapCells(self.name, "refractory time", self._countdown())

    def _mean(self, name: str) -> Expr:
        """The mean of the two ends, put right for each variable whose true mean is known."""
        block, value = self._step, self.names.value(self.name, name)
        updated = {target for target, _ in self._statements["update"]}
        means = {v: self._integration.mean(v) for v in ordered(value.free_symbols - updated)}
        known = {variable: mean for variable, mean in means.items() if mean is not None}
        if all(s in known or self.names.is_constant(s) for s in value.free_symbols):
            return value.xreplace(known)
        start = Place.own(self.name, Role.START, name).symbol
        ends = (start + block.read(value.xreplace({TIME: END}))) / 2
        if not known:
            return ends
        halfway = {v: (v + block.values[v]) / 2 for v in block.changed()} | {TIME: END}
        return ends + value.xreplace(halfway | known) - value.xreplace(halfway)

    def _flag(self, fires: Expr | None) -> Expr:
        """Whether the cell fires, or has turned non-finite."""
        values = [self._step.values[variable] for variable in self.checked]
        total = sympy.Add(*values)
        if fires is None:
            return fn.negation(finite(total))

        def is_vouched_for(side: Expr) -> bool:
            core = side.as_coeff_Mul()[1]
            return core == 1 or core in values or (core.is_Symbol and self.names.is_constant(core))

        opposite = {fn.less: fn.at_most, fn.at_most: fn.less}.get(fires.func)
        if opposite and total.free_symbols and all(map(is_vouched_for, fires.args)):
            # A comparison with NaN is false, so one serves for both questions.
            return fn.negation(opposite(tainted(fires.args[1], total), fires.args[0]))
        return fn.either(fires, fn.negation(finite(total)))

    def _fires(self, conditions: dict[str, Expr]) -> Expr:
        block, fires, rearm = self._step, conditions["threshold"], conditions.get("rearm")
        if rearm is None and is_crossing(self.names, self.name, self._conditions["threshold"]):
            rearm = fn.negation(fires)
        if self.names.refractory_time(self.name) is not None:
            self.hidden[WAIT] = 0.0
            rested = fn.at_most(self._scope.symbol(WAIT), ELAPSED + 1)
            if rearm is None and self._is_held_below_threshold():
                self._may_fire = rested
            else:
                fires = fn.both(fires, rested)
        if rearm is not None:
            self.hidden[ARMED] = 1.0
            armed = fn.either(fn.less(0, self._scope.symbol(ARMED)), rearm)
            fires = fn.both(fires, armed)
            block.values[self._scope.symbol(ARMED)] = block.let(fn.both(armed, fn.negation(fires)))
        return fires

    def _is_held_below_threshold(self) -> bool:
        """A guess, on which only speed depends: all that the threshold reads is reset and held."""
        reset = {target for target, _ in self._statements["reset"]}
        read = [
            s for s in self._conditions["threshold"].free_symbols if not self.names.is_constant(s)
        ]
        return bool(read) and all(s in reset and self.names.is_held(s) for s in read)

    def _reset(self) -> Block:
        block, count = Block(self.names), self._scope.symbol(SPIKE_COUNT)
        if not self.model.spiking:
            return block
        if (chance := self._chance_of_a_source()) is not None:
            too_high = fn.less(sympy.Rational(1_000_001, 1_000_000), chance)
            block.statements.append(Fail(too_high, Fault.SPIKE_RATE, self.name, chance))
        block.assign(count, count + 1)
        for target, value in self._statements["reset"]:
            block.assign(target, self.names.current(value).xreplace({TIME: END}), hold=False)
        block.check(block.values[v] for v in block.changed() if v != count)
        block.commit(block.changed())
        if (seconds := self.names.refractory_time(self.name)) is not None:
            steps = fn.floor(seconds / DT + sympy.S.Half)
            block.store(self._scope.symbol(WAIT), steps + ELAPSED + 1)
        return block

    def _chance_of_a_source(self) -> Expr | None:
        """rate * dt, for a Poisson source. Only a reset or a dead time excuses one above 1."""
        threshold = self._conditions.get("threshold")
        if threshold is None or self._statements["reset"] or self.model.refractory:
            return None
        if threshold.func not in (fn.less, fn.at_most) or not threshold.args[1].has(DT):
            return None
        factor, draw = threshold.args[0].as_coeff_Mul()
        if not (draw.is_Symbol and role_of(draw) is Role.UNIFORM):
            return None
        return self.names.current(threshold.args[1] / factor).xreplace({TIME: END})

    def _countdown(self) -> Block:
        block, wait = Block(self.names), self._scope.symbol(WAIT)
        if WAIT in self.hidden:
            block.store(wait, fn.select(self.names.is_refractory(self.name), wait - ELAPSED, 0))
        return block
