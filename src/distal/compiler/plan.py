"""The step statements of a whole network, and the order in which they run."""

from collections.abc import Collection

import sympy

from distal.compiler.linear import closure
from distal.compiler.names import Names, is_draw
from distal.compiler.populations import PopulationPlan
from distal.compiler.sums import check_summed
from distal.compiler.synapses import ProjectionPlan
from distal.equations import Place
from distal.equations import functions as fn
from distal.network import Network


class Plan:
    def __init__(self, network: Network, precision: str, unshared: Collection[Place] = ()) -> None:
        self.network, self.unshared = network.copy(), unshared
        self.names, self.precision = Names(network), precision
        plans = {name: PopulationPlan(self.names, name) for name in network.populations}
        reads = {n: [Place.of(s).group for s in plan.shared_reads()] for n, plan in plans.items()}
        needs = {name: closure(reads, name) for name in plans}
        # Outside a cycle, a reader needs all that its source needs and more, so it sorts later.
        self.populations = dict(sorted(plans.items(), key=lambda item: len(needs[item[0]])))
        for name, plan in self.populations.items():
            plan.advance(cycle=[other for other in needs[name] if name in needs[other]])
        checked = {variable for plan in plans.values() for variable in plan.checked}
        self.projections = {
            name: ProjectionPlan(self.names, name, precision, unshared, checked)
            for name in network.projections
        }
        assigned = {
            Place.of(v) for plan in plans.values() for v in (*plan.checked, *plan.reset.stored())
        }
        assigned = assigned.union(*(plan.assigned for plan in self.projections.values()))
        self.summed = check_summed({n: plan.sums for n, plan in self.projections.items()}, assigned)
        for plan in plans.values():
            plan.finish()
        self._readings = {
            (group, name): self.from_storage(self.names.value(group, name))
            for group, model in self.names.models.items()
            for name in model.units
        }

    def __deepcopy__(self, memo: object) -> "Plan":
        return self

    def unsharing(self, trace: Place) -> "Plan":
        """The same plan with this trace kept for each synapse. The layout does not change."""
        return Plan(self.network, self.precision, (*self.unshared, trace))

    def from_storage(self, expression: sympy.Expr) -> sympy.Expr:
        """An expression in users' variables, rewritten in terms of what is stored."""
        readings = {v: r for plan in self.projections.values() for v, r in plan.readings.items()}
        return expression.xreplace(readings)

    def reading(self, group: str, name: str) -> sympy.Expr:
        return self._readings[group, name]

    def reads_sums(self, group: str, name: str) -> bool:
        places = map(Place.of, self.reading(group, name).free_symbols)
        return bool(self.summed) and any(p._replace(side="") in self.summed for p in places)

    def is_random(self, group: str, name: str) -> bool:
        return any(map(is_draw, self.reading(group, name).free_symbols))

    def condition(self, text: str) -> tuple[sympy.Expr, list[float]]:
        """A stopping condition and its limits apart, so that a new limit needs no new kernel."""
        limits: list[float] = []

        def lift(node: sympy.Expr) -> sympy.Expr:
            if node.is_Rational:
                limits.append(float(node))
                return Place("", f"#limit:{len(limits) - 1}").symbol
            return node.func(*map(lift, node.args)) if fn.is_condition(node) else node

        return lift(self.names.condition(text)), limits
