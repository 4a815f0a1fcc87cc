"""The phases of a projection."""

from collections.abc import Callable, Collection, Mapping

import numpy as np
import sympy
from sympy import Expr, Symbol

from distal.compiler.model.block import Block
from distal.compiler.model.frames import Frame, NoClosedForm
from distal.compiler.model.integrators import Integration
from distal.compiler.model.names import Names
from distal.compiler.model.phases import AdvanceFrame, Deliver, MapStored, MapSynapses
from distal.compiler.model.symbols import END, SIDES, noises_in, ordered
from distal.equations import TIME, Assignment, Place, Role, split_linear
from distal.errors import ModelError
from distal.network import Pairs


class ProjectionPlan:
    def __init__(
        self,
        names: Names,
        name: str,
        precision: str,
        unshared: Collection[Place],
        checked: Collection[Symbol],
    ) -> None:
        """`unshared` names the traces that must be kept for each synapse, as their values differ.

        `checked` holds the cells' variables that their populations watch for themselves.
        """
        self.names, self.name, self.projection = names, name, names.projections[name]
        self.model, statements = self.projection.model, names.statements[name]
        self.ends = {"pre": self.projection.source.population}
        self.ends["post"] = self.projection.target.population
        self._checked = checked
        self._variables = [Place(name, variable).symbol for variable in self.model.variables]
        for kind, assignments in statements.items():
            self._check_targets(kind, assignments)
        events = {side: statements[f"on_{side}"] for side in SIDES}

        sweep = Block(names)
        try:
            if self.model.method or statements["update"]:
                raise NoClosedForm("its model gives method= or update=")
            self._frame = Frame(names, name, names.rates[name])
            self.method = "event-driven"
        except NoClosedForm as reason:
            self._frame = Frame(names, name, {})
            self.method = f"swept at every step ({self._plan_sweep(sweep)}), because {reason}"

        self.shareable = {
            trace: Place.own(name, Role(side), Place.of(trace).name)._replace(side=side)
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

        self.sweep = MapSynapses(name, "equations and update", sweep)
        self.rebase = self._map_stored("rebase", self.readings.__getitem__, self._frame.fresh)
        self.advance = AdvanceFrame(
            name,
            "frame",
            self._frame.step(),
            self._frame.reverses(),
            self._frame.expired(precision),
            self.rebase,
        )
        self.deliveries = {side: self._plan_delivery(side, events[side]) for side in SIDES}

    def clip(self) -> MapStored:
        """Brings the variables of a fresh frame within their bounds."""
        return self._map_stored(
            "bounds", lambda v: self.names.bounded(v, self._homes.get(v, v)), frame={}
        )

    def plan_event(self, assignments: list[Assignment], keeper: str = "") -> Block:
        """`keeper` is "" for a synapse's statements, or the side whose traces they change."""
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
        in_cells = [Place.of(target) for target in targets if Place.of(target).side]
        unwatched = [place.symbol for place in in_cells if place.home.symbol not in self._checked]
        block.check([*stored.values(), *unwatched])
        return block

    def _plan_delivery(self, side: str, assignments: list[Assignment]) -> Deliver:
        blocks = Block(self.names), Block(self.names)
        if assignments:
            blocks = self.plan_event(assignments), self.plan_event(assignments, side)
        return Deliver(
            self.name, f"on_{side}", side, *blocks, self._is_independent(blocks[0], side)
        )

    def _is_independent(self, block: Block, fixed: str) -> bool:
        """Whether the synapses of one cell, on the side `fixed`, can run the block in any order."""
        stored = [place for place in map(Place.of, block.writes()) if place.side]
        if any(place.side == fixed for place in stored) or (stored and self._repeats_pairs()):
            return False
        used = list(map(Place.of, block.reads()))
        return not any(a.home == b.home and a.side != b.side for a in stored for b in used)

    def _repeats_pairs(self) -> bool:
        rule = self.projection.rule
        if isinstance(rule, Pairs):
            return len(np.unique(rule.pre * self.ends["post"].size + rule.post)) < len(rule.pre)
        return rule.may_repeat_pairs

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

    def _plan_sweep(self, block: Block) -> str:
        role, rates = Role.START if self.model.method == "euler" else Role.MEAN, {}
        for variable, rate in self.names.rates[self.name].items():
            # A cell's mean depends on its noise, so as a factor of that noise it would add a bias.
            linear = split_linear(rate, noises_in(rate))
            assert linear is not None
            noise = (self._seen(factor, Role.START) * n for n, factor in linear[0].items())
            rates[variable] = self._seen(linear[1], role) + sum(noise)
        method = Integration(block, self.name, rates, self.model.method).method
        for target, value in self.names.statements[self.name]["update"]:
            block.assign(target, self._at_step_end(value))
        block.check(block.values[variable] for variable in block.changed())
        block.commit(block.changed())
        return method

    def _seen(self, expression: Expr, role: Role) -> Expr:
        """With other groups' variables as they are during the step."""
        names, places = self.names, map(Place.of, ordered(expression.free_symbols))
        outside = (place.symbol for place in places if place.side and place.role is Role.USER)
        return expression.xreplace(
            {s: names.snapshot(s, role) for s in outside if not names.is_constant(s)}
        )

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

    def _map_stored(
        self, title: str, new_value: Callable[[Symbol], Expr], frame: Mapping[Symbol, float]
    ) -> MapStored:
        blocks = {keeper: Block(self.names) for keeper in ("", *SIDES, "frame")}
        for variable in self._variables:
            block, home = blocks[self._kept_by(variable)], self._homes.get(variable, variable)
            if (value := new_value(variable)) != home:
                block.values[home] = block.let(value)
        blocks["frame"].values = {symbol: sympy.Integer(value) for symbol, value in frame.items()}
        for block in blocks.values():
            block.commit(block.values)
        return MapStored(self.name, title, *blocks.values())
