"""The step statements of a projection."""

from collections.abc import Collection, Mapping

import numpy as np
from sympy import Expr, Symbol

from distal.compiler.block import Block
from distal.compiler.frames import Frame, NoClosedForm
from distal.compiler.integrators import integrate
from distal.compiler.linear import Rates
from distal.compiler.names import END, Names, ordered
from distal.compiler.sums import SumPlan
from distal.equations import TIME, Assignment, Place
from distal.errors import ModelError
from distal.network import Pairs

SIDES = ("pre", "post")


class ProjectionPlan:
    """`unshared` names the traces that must be kept for each synapse, as their values differ."""

    def __init__(
        self,
        names: Names,
        name: str,
        precision: str,
        unshared: Collection[Place],
        checked: Collection[Symbol],
    ) -> None:
        self.names, self.name, self.projection = names, name, names.projections[name]
        self.model, scope = self.projection.model, names.scopes[name]
        self.ends = {"pre": self.projection.source.population}
        self.ends["post"] = self.projection.target.population
        self._checked = checked
        self._variables = [scope.symbol(variable) for variable in self.model.variables]
        statements = {k: scope.assignments(v, k) for k, v in self.model.statements.items()}
        for kind, assignments in statements.items():
            self._check_targets(kind, assignments)
        events = {side: statements[f"on_{side}"] for side in SIDES}

        self.sweep = Block(names)
        """Run for every synapse at every step, when there is no closed form."""
        try:
            if self.model.method or statements["update"]:
                raise NoClosedForm("its model gives method= or update=")
            self._frame = Frame(names, name, scope.derivatives())
            self.method = "event-driven"
        except NoClosedForm as reason:
            self._frame = Frame(names, name, {})
            method = self._plan_sweep(scope.derivatives(), statements["update"])
            self.method = f"swept at every step ({method}), because {reason}"

        self.shareable = {
            trace: Place(name, f"#{side}:{Place.of(trace).name}", side)
            # One spike reaches synapses with different delays at different times.
            for side in (("post",) if self.projection.delays_vary else SIDES)
            for trace in self._decided_by(side, events)
        }
        """Where each trace that follows one side's spikes alone can be kept for each neuron."""
        self.shared = {v: p for v, p in self.shareable.items() if Place.of(v) not in unshared}
        self._homes = {variable: place.symbol for variable, place in self.shared.items()}
        self.columns = [Place.of(v).name for v in self._variables if v not in self.shared]
        self.readings = {v: self._frame.reading(v).xreplace(self._homes) for v in self._variables}
        self.fresh_frame = {Place.of(s).name: value for s, value in self._frame.fresh.items()}
        self.frame_step = self._frame.step()
        self.reverses, self.expired = self._frame.reverses(), self._frame.expired(precision)
        self.rebase = {side: self._plan_rebase(side) for side in ("", *SIDES)}
        """By where the values are kept: "" for synapses, or a side."""
        self.at_synapse = {side: self._plan_event(events[side], "") for side in SIDES}
        self.at_neuron = {side: self._plan_event(events[side], side) for side in SIDES}
        """Run once a spike, after `at_synapse` has run for each of the neuron's synapses."""
        self.sums = SumPlan(names, name, self.readings)
        self.assigned = {Place.of(a.target)._replace(side="") for e in events.values() for a in e}

    @property
    def needs_wiring(self) -> bool:
        """False when pooled sums are all that it does."""
        blocks = (self.sweep, *self.at_synapse.values(), self.sums.each_synapse)
        return bool(
            any(blocks) or self._variables or self.projection.is_delayed or not self.sums.totals
        )

    def is_independent(self, block: Block, fixed: str) -> bool:
        """Whether the synapses of one cell, on the side `fixed`, can run the block in any order."""
        stored = [place for place in map(Place.of, block.stored()) if place.side]
        if any(place.side == fixed for place in stored) or (stored and self._repeats_pairs()):
            return False
        used = {Place.of(s) for _, value in block.assignments for s in value.free_symbols}
        return not any(a[:2] == b[:2] and a.side != b.side for a in stored for b in used)

    def _repeats_pairs(self) -> bool:
        rule = self.projection.rule
        if not isinstance(rule, Pairs):
            return False
        return len(np.unique(rule.pre * self.ends["post"].size + rule.post)) < len(rule.pre)

    def _check_targets(self, kind: str, assignments: list[Assignment]) -> None:
        for (target, _), statement in zip(assignments, self.model.statements[kind], strict=True):
            if target.is_Symbol and Place.of(target).group == self.name:
                continue
            where = f"{statement.value.where} of {self.name!r}"
            variable, _, side = statement.target.rpartition("_")
            if variable not in self.ends[side].model.variables:
                raise ModelError(
                    f"{where}: {variable!r} is not a variable of {self.ends[side].name!r}, so a "
                    "statement cannot change it. Declare it there as 'name : unit'."
                )
            if kind == "update":
                raise ModelError(f"{where}: only on_pre and on_post can change a cell's variable.")

    def _plan_sweep(self, rates: Rates, update: list[Assignment]) -> str:
        block, names = self.sweep, self.names
        kind = "start" if self.model.method == "euler" else "mean"
        during = {
            s: names.snapshot(s, kind)
            for s in ordered({s for rate in rates.values() for s in rate.free_symbols})
            if Place.of(s).side and Place.of(s).name.isidentifier() and not names.is_constant(s)
        }
        rates = {variable: rate.xreplace(during) for variable, rate in rates.items()}
        method = integrate(block, self.name, rates, self.model.method)
        for target, value in update:
            block.assign(target, self._at_step_end(value))
        block.check(block.values[variable] for variable in block.changed())
        block.commit(block.changed())
        return method

    def _at_step_end(self, value: Expr) -> Expr:
        return self.names.current(value).xreplace({TIME: END})

    def _decided_by(self, side: str, events: Mapping[str, list[Assignment]]) -> list[Symbol]:
        """The traces that change only at this side's spikes, and by their own value alone."""
        elsewhere = {target for other in SIDES if other != side for target, _ in events[other]}

        def qualifies(trace: Symbol) -> bool:
            start = self.model.starts.get(Place.of(trace).name, np.zeros(()))
            reads = {s for target, v in events[side] if target == trace for s in v.free_symbols}
            return (
                trace not in elsewhere
                and not (self._frame.is_coupled(trace) or self._frame.is_eligibility(trace))
                and isinstance(start, np.ndarray)
                and start.ndim == 0
                and Place.of(trace).name not in self.projection.matrices
                and all(self.names.constant_in(self.name, symbol) for symbol in reads - {trace})
            )

        return list(filter(qualifies, self._frame.traces))

    def _kept_by(self, variable: Symbol) -> str:
        return self.shared[variable].side if variable in self.shared else ""

    def _plan_rebase(self, keeper: str) -> Block:
        block = Block(self.names)
        for variable, reading in self.readings.items():
            if self._kept_by(variable) == keeper and reading != variable:
                block.values[self._homes.get(variable, variable)] = block.let(reading)
        block.commit(block.values)
        return block

    def _plan_event(self, assignments: list[Assignment], keeper: str) -> Block:
        block = Block(self.names)
        block.values = {variable: block.let(reading) for variable, reading in self.readings.items()}
        if keeper:
            assignments = [a for a in assignments if self._kept_by(a.target) == keeper]
        for target, value in assignments:
            block.assign(target, self._at_step_end(value))
        targets = list(dict.fromkeys(target for target, _ in assignments))
        changed = [v for v in targets if v in self.readings and self._kept_by(v) == keeper]
        stored = self._frame.to_stored(block, changed)
        for variable, value in stored.items():
            block.store(self._homes.get(variable, variable), value)
        # A population notices by itself when a variable that it advances turns non-finite.
        in_cells = [Place.of(target) for target in targets if Place.of(target).side]
        unwatched = [p.symbol for p in in_cells if p._replace(side="").symbol not in self._checked]
        block.check([*stored.values(), *unwatched])
        return block
