"""The step statements of a population."""

from collections.abc import Collection

import sympy

from distal.compiler.block import FLAG, Block, finite, is_local, tainted
from distal.compiler.integrators import integrate
from distal.compiler.names import ELAPSED, END, START, WAIT, Names, is_draw, ordered
from distal.equations import DT, TIME, Assignment, Place
from distal.equations import functions as fn

ARMED = "#armed"


class PopulationPlan:
    """Built in stages, because what a population keeps depends on who reads it."""

    def __init__(self, names: Names, name: str) -> None:
        self.names, self.name = names, name
        self.model, self.size = names.populations[name].model, names.populations[name].size
        scope = self._scope = names.scopes[name]
        self._rates = scope.derivatives()
        self._update = scope.assignments(self.model.statements["update"], "update")
        self._conditions = {
            k: scope.lower(c, k).condition() for k, c in self.model.conditions.items()
        }
        self.hidden: dict[str, float] = {"spike_count": 0.0} if self.model.spiking else {}
        """The engine's own variables, with their initial values."""
        self.snapshot, self.step, self.reset = Block(names), Block(names), Block(names)
        """`snapshot` runs before any population advances, and `reset` at each spike."""
        self.counting = [Block(names), Block(names)]
        """Poisson counts, drawn just before `step`: a quick try for all, and then the rest."""
        self.checked: list[sympy.Symbol] = []
        """A raised flag is a spike if the sum of these is finite."""
        self.may_fire: sympy.Expr | None = None
        """What else must then hold. It is tested apart, as it seldom matters."""
        self.method = ""

    def shared_reads(self) -> list[sympy.Symbol]:
        parts = [*self._rates.values(), *self._conditions.values()]
        parts += [value for _, value in self._update]
        return ordered({s for p in parts for s in p.free_symbols if Place.of(s).side == "shared"})

    def advance(self, cycle: Collection[str]) -> None:
        """`cycle` holds the populations that this one reads and that also read it."""
        names, block, reads = self.names, self.step, self.shared_reads()
        early = {s: names.snapshot(s, "start") for s in reads if Place.of(s).group in cycle}
        kind = "start" if self.model.method == "euler" else "mean"
        in_rates = set().union(*(rate.free_symbols for rate in self._rates.values()))
        during = {s: names.snapshot(s, kind) for s in reads if s in in_rates and s not in early}
        rates = {v: rate.xreplace(during | early) for v, rate in self._rates.items()}

        def after(expression: sympy.Expr) -> sympy.Expr:
            return names.current(expression.xreplace(early)).xreplace({TIME: END})

        threshold = self._conditions.get("threshold") if self.model.statements["reset"] else None
        cutoff = None if threshold is None else after(threshold)
        self.method = integrate(block, self.name, rates, self.model.method, cutoff)
        for target, value in self._update:
            block.assign(target, after(value))
        self.checked = block.changed()
        conditions = {k: block.read(after(c)) for k, c in self._conditions.items()}
        if conditions or self.checked:
            block.store(FLAG, self._flag(self._fires(conditions) if conditions else None))
        if self.model.spiking:
            self._plan_reset()

    def finish(self) -> None:
        """Keep what others read, then store the variables."""
        for place in sorted(p for p in self.names.snapshots if p.group == self.name):
            kind, _, variable = place.name.partition(":")
            value = self.names.value(self.name, variable)
            self.hidden[place.name] = 0.0
            if kind == "#start":
                self.snapshot.store(place.symbol, value.xreplace({TIME: START}))
            else:
                end = self.step.read(value.xreplace({TIME: END}))
                self.step.store(place.symbol, (self._scope.symbol(f"#start:{variable}") + end) / 2)
        self.step.commit(self.step.changed())
        self._count_ahead()

    def _count_ahead(self) -> None:
        """Finishing a Poisson count takes a branch, which would stop the step from vectorising."""
        calls = {call for _, value in self.step.assignments for call in value.atoms(fn.all_events)}
        ready = (call for call in calls if not any(map(is_local, call.free_symbols)))
        counts = {}
        for number, call in enumerate(sorted(ready, key=sympy.default_sort_key)):
            self.hidden[f"#count:{number}"] = 0.0
            count = counts[call] = self._scope.symbol(f"#count:{number}")
            self.counting[0].store(count, call.args[0])
            self.counting[1].store(count, fn.all_events(count, *call.args[1:]))
        if counts:
            self.step.assignments = [
                Assignment(target, value.xreplace(counts))
                for target, value in self.step.assignments
            ]

    def _flag(self, fires: sympy.Expr | None) -> sympy.Expr:
        """Whether the cell fires, or has turned non-finite."""
        values = [self.step.values[variable] for variable in self.checked]
        total = sympy.Add(*values)
        if fires is None:
            return fn.negation(finite(total))

        def is_vouched_for(side: sympy.Expr) -> bool:
            core = side.as_coeff_Mul()[1]
            return core == 1 or core in values or (core.is_Symbol and self.names.is_constant(core))

        opposite = {fn.less: fn.at_most, fn.at_most: fn.less}.get(fires.func)
        if opposite and total.free_symbols and all(map(is_vouched_for, fires.args)):
            # A comparison with NaN is false, so one serves for both questions.
            return fn.negation(opposite(tainted(fires.args[1], total), fires.args[0]))
        return fn.either(fires, fn.negation(finite(total)))

    def _fires(self, conditions: dict[str, sympy.Expr]) -> sympy.Expr:
        block, fires, rearm = self.step, conditions["threshold"], conditions.get("rearm")
        random = any(map(is_draw, self._conditions["threshold"].free_symbols))
        if rearm is None and not self.model.statements["reset"] and not random:
            rearm = fn.negation(fires)
        if self.names.refractory_time(self.name) is not None:
            self.hidden[WAIT] = 0.0
            rested = fn.at_most(self._scope.symbol(WAIT), ELAPSED + 1)
            if rearm is None and self._is_held_below_threshold():
                self.may_fire = rested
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
        reset = {self._scope.symbol(each.target) for each in self.model.statements["reset"]}
        return all(
            self.names.is_constant(s) or (s in reset and self.names.is_held(s))
            for s in self._conditions["threshold"].free_symbols
        )

    def _plan_reset(self) -> None:
        block, count = self.reset, self._scope.symbol("spike_count")
        block.assign(count, count + 1)
        for target, value in self._scope.assignments(self.model.statements["reset"], "reset"):
            block.assign(target, self.names.current(value).xreplace({TIME: END}), hold=False)
        block.check(block.values[v] for v in block.changed() if v != count)
        block.commit(block.changed())
        if (seconds := self.names.refractory_time(self.name)) is not None:
            block.store(
                self._scope.symbol(WAIT), fn.floor(seconds / DT + sympy.S.Half) + ELAPSED + 1
            )
