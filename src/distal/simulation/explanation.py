"""The account that `Simulation.explain` gives."""

from distal import ir
from distal.codegen.passes import prune
from distal.compiler.model.phases import MapSynapses, Reduce
from distal.equations import Place
from distal.simulation.engine import Engine


def account(engine: Engine, with_ir: bool) -> str:
    memory, plan, lines = engine.memory, engine.memory.plan, []
    for name, population in plan.populations.items():
        lines.append(f"{name}: {population.size:,} neuron(s); {population.method}")
    for name, projection in plan.projections.items():
        counts = memory.wiring[name].counts
        span = " to ".join(f"{n:,}" for n in dict.fromkeys((counts.min(), counts.max())))
        lines.append(f"{name}: {span} synapse(s); {projection.method}")
        sums = [p for p in (*plan.schedule.sums, *plan.schedule.shown_sums) if p.group == name]
        if any(isinstance(phase, Reduce) and phase.totals for phase in sums):
            lines.append("  sums are pooled, at a cost in proportion to the cells")
        if any(isinstance(phase, MapSynapses) for phase in sums):
            lines.append("  sums go over every synapse at every step")
        for variable, home in projection.shared.items():
            lines.append(f"  {Place.of(variable).name} is kept for each {home.side}synaptic neuron")
    if plan.precision == "float32":
        places = (
            Place(g, name) for g, model in plan.names.models.items() for name in model.variables
        )
        if wide := [str(p.symbol) for p in places if plan.storage.type_of(p) == ir.FLOAT64]:
            lines.append(f"kept in float64: {', '.join(wide)}")
    shape = memory.kernels.shape
    threads = "" if shape.is_on_gpu else f", on up to {engine.threads} thread(s)"
    lines += [
        f"{len(memory.all_rows):,} replica(s) in {plan.precision}, {shape.value}{threads}",
        f"memory: about {memory.estimate_bytes() / 1e6:,.2f} MB, plus recordings",
        f"kernel: {memory.kernels.digest}",
    ]
    if with_ir:
        unit = [prune(function) for function in memory.kernels.whole_unit(engine.hooks())]
        lines += ["", ir.show(unit, folded=True)]
    return "\n".join(lines)
