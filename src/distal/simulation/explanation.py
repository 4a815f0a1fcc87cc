"""The account that `Simulation.explain` gives."""

from distal.equations import Place
from distal.simulation.engine import Engine


def account(engine: Engine) -> str:
    build, memory = engine.build(), engine.memory
    plan, lines = memory.plan, []
    for name, population in plan.populations.items():
        lines.append(f"{name}: {population.size:,} neuron(s); {population.method}")
    for name, projection in plan.projections.items():
        counts = memory.wiring[name].counts
        span = " to ".join(f"{n:,}" for n in dict.fromkeys((counts.min(), counts.max())))
        lines.append(f"{name}: {span} synapse(s); {projection.method}")
        if projection.sums.totals:
            lines.append("  sums are pooled, at a cost in proportion to the cells")
        if projection.sums.each_synapse:
            lines.append("  sums go over every synapse at every step")
        for variable, home in projection.shared.items():
            lines.append(f"  {Place.of(variable).name} is kept for each {home.side}synaptic neuron")
    lines += [
        f"{len(memory.identities):,} replica(s) in {plan.precision}, {engine.rounds.describe()}",
        f"memory: about {memory.estimate_bytes() / 1e6:,.2f} MB, plus recordings",
        f"source: {build.kernel.path}",
    ]
    return "\n".join(lines)
