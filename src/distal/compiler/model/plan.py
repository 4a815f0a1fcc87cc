"""The schedule of a whole network. Only this fixes the order of events in a step."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from sympy import Expr

from distal import ir
from distal.compiler.model.block import Block
from distal.compiler.model.coupling import Coupling, Probe
from distal.compiler.model.linear import closure
from distal.compiler.model.names import Names
from distal.compiler.model.phases import MapCells, MapStored, Phase, Reduce
from distal.compiler.model.populations import PopulationPlan
from distal.compiler.model.statements import Fail, Fault
from distal.compiler.model.storage import Storage
from distal.compiler.model.sums import lowered_shares
from distal.compiler.model.symbols import AMOUNT, REPLACES, is_draw
from distal.compiler.model.synapses import ProjectionPlan
from distal.equations import Assignment, Place, Role
from distal.equations import functions as fn
from distal.network import Network


class Schedule(NamedTuple):
    step: list[Phase]
    sums: list[Phase]
    """They follow each step, and each scheduled change."""
    shown_sums: list[Phase]
    """The same, for sums that no phase reads. They run only while something looks at them."""
    probe: Probe | None
    countdown: list[Phase]
    """Before a replica leaves the kernel."""


class Variable(NamedTuple):
    """One that has a place in a replica's row; those of synapses lie elsewhere."""

    place: Place
    type: ir.Type
    size: int

    @property
    def is_state(self) -> bool:
        return self.place.role not in (Role.START, Role.MEAN, Role.WORK)


class Plan:
    def __init__(
        self, network: Network, precision: str, dt: float, unshared: Collection[Place] = ()
    ) -> None:
        self.network, self.precision, self._dt = network.copy(), precision, dt
        self.unshared = unshared
        names = self.names = Names(network)
        plans = {name: PopulationPlan(names, name) for name in network.populations}
        reads = {n: [Place.of(s).group for s in plan.shared_reads()] for n, plan in plans.items()}
        needs = {name: closure(reads, name) for name in plans}
        cycles = {name: [other for other in needs[name] if name in needs[other]] for name in plans}
        coupling = Coupling(names, lowered_shares(names), cycles)
        self.summed = coupling.summed
        # Outside a cycle, a reader needs all that its source needs and more, so it sorts later.
        self.populations = dict(sorted(plans.items(), key=lambda item: len(needs[item[0]])))
        for name, plan in self.populations.items():
            plan.advance(cycles[name], coupling.seen_as)
        checked = {variable for plan in plans.values() for variable in plan.checked}
        self.projections = {
            name: ProjectionPlan(names, name, precision, unshared, checked)
            for name in network.projections
        }
        for plan in plans.values():
            plan.finish()
        self._stored = {
            v: r for plan in self.projections.values() for v, r in plan.readings.items()
        }
        self.schedule = self._schedule(coupling)
        swept = [name for name, plan in self.projections.items() if plan.sweep]
        self.storage = Storage(names, precision, dt, [*plans, *swept])
        self.variables = self._variables()
        probing = self.schedule.probe.multiply if self.schedule.probe else ()
        self.probed = set[Place]().union(*(phase.reads for phase in probing))
        """After a change of one of these, the coupling must be checked again."""
        self._readings = {
            (group, name): self.from_storage(names.value(group, name))
            for group, model in names.models.items()
            for name in model.units
        }

    def __deepcopy__(self, memo: object) -> "Plan":
        return self

    def _schedule(self, coupling: Coupling) -> Schedule:
        cells, links = self.populations.values(), self.projections.values()
        step = _present(
            [plan.snapshot for plan in cells],
            [phase for plan in cells for phase in plan.step],
            [phase for plan in links for phase in (plan.sweep, plan.advance)],
            [plan.detect for plan in cells],
            [plan.deliveries["post"] for plan in links],
            [plan.deliveries["pre"] for plan in links],
        )
        sums, shown = coupling.phases(self._stored)
        unseen = set(map(Place.of, coupling.seen_as))
        if shown and any(phase.reads & unseen for phase in (*step, *sums)):
            sums, shown = shown + sums, []
        countdown = _present(plan.countdown for plan in cells)
        return Schedule(step, sums, shown, coupling.probe(self._stored), countdown)

    def _variables(self) -> list[Variable]:
        schedule, sizes = self.schedule, dict[Place, int]()
        for name, plan in self.populations.items():
            sizes |= {Place(name, v): plan.size for v in (*plan.model.variables, *plan.hidden)}
        for name, link in self.projections.items():
            sizes |= {Place(name, variable): 1 for variable in link.fresh_frame}
            sizes |= {place.home: link.ends[place.side].size for place in link.shareable.values()}
        phases = [*schedule.step, *schedule.sums, *schedule.shown_sums]
        if schedule.probe:
            phases += [*schedule.probe.start, *schedule.probe.multiply]
        for place in sorted(set().union(*(phase.writes for phase in phases))):
            if place.group in self.populations:
                sizes.setdefault(place, self.populations[place.group].size)
        return [Variable(place, self.storage.type_of(place), size) for place, size in sizes.items()]

    def phases_of(self, group: str) -> list[Phase]:
        schedule = self.schedule
        return [
            p for p in (*schedule.step, *schedule.sums, *schedule.shown_sums) if p.group == group
        ]

    def needs_wiring(self, name: str) -> bool:
        """False when pooled sums are all that the projection does."""
        plan, phases = self.projections[name], self.phases_of(name)
        is_pooled = bool(phases) and all(isinstance(phase, Reduce) for phase in phases)
        return bool(not is_pooled or plan.model.variables or plan.projection.is_delayed)

    def unsharing(self, trace: Place) -> "Plan":
        """The same plan with this trace kept for each synapse. Its variables lie as before."""
        return Plan(self.network, self.precision, self._dt, (*self.unshared, trace))

    def from_storage(self, expression: Expr) -> Expr:
        """An expression in users' variables, rewritten in terms of what is stored."""
        return expression.xreplace(self._stored)

    def reading(self, group: str, name: str) -> Expr:
        return self._readings[group, name]

    def reads_sums(self, expression: Expr) -> bool:
        return any(Place.of(symbol).home in self.summed for symbol in expression.free_symbols)

    def is_random(self, group: str, name: str) -> bool:
        return any(map(is_draw, self.reading(group, name).free_symbols))

    def condition(self, text: str) -> tuple[Expr, list[float]]:
        """A stopping condition and its limits apart, so that a new limit needs no new code."""
        limits: list[float] = []

        def lift(node: Expr) -> Expr:
            if node.is_Rational:
                limits.append(float(node))
                return Place.own("", Role.GIVEN, "limit", len(limits) - 1).symbol
            return node.func(*map(lift, node.args)) if fn.is_condition(node) else node

        return lift(self.names.condition(text)), limits

    def change(self, place: Place) -> Block:
        """A scheduled change of one neuron's or synapse's variable, as a statement of its own."""
        target, kind = place.symbol, self.names.number_type(place.symbol)
        value = fn.select(fn.truth(REPLACES), AMOUNT, target + AMOUNT)
        if kind != "real":
            value = fn.trunc(value) if kind == "integer" else fn.truth(value)
        if place.group in self.projections:
            return self.projections[place.group].plan_event([Assignment(target, value)])
        block = Block(self.names)
        block.assign(target, value, hold=False)
        block.commit([target])
        return block

    def bounds_set_by(self, parameter: Place) -> list[Place]:
        limits = self.names.models[parameter.group].limits
        return [
            Place(parameter.group, name) for name, ends in limits.items() if parameter.name in ends
        ]

    def clip(self, group: str) -> list[MapStored | MapCells]:
        """Brings the group's variables within bounds that have moved."""
        names, clipping, check = self.names, Block(self.names), Block(self.names)
        for variable in (Place(group, name).symbol for name in names.models[group].limits):
            low, high = names.bounds(variable)
            if low is not None and high is not None:
                check.statements.append(Fail(fn.less(high, low), Fault.BOUNDS, group))
            clipping.store(variable, names.bounded(variable, variable))
        if group in self.projections:
            phase = self.projections[group].clip()
            phase.frame.statements += check.statements
            return [phase]
        return [MapCells(group, "bounds", block) for block in (check, clipping)]


def _present(*lists: Iterable[Phase | None]) -> list[Phase]:
    return [phase for phases in lists for phase in phases if phase]
