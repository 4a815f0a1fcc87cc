"""Recordings as a labelled tree, and the account that `explain` gives."""

from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np

from distal.equations import Place
from distal.simulation.engine import Engine
from distal.simulation.recording import SampleRecorder

if TYPE_CHECKING:
    import xarray as xr


def labelled(engine: Engine) -> "xr.DataTree":
    import xarray as xr

    memory, recorders = engine.memory, engine.recorders
    about = {"seed": memory.seed, "dt": memory.grid.dt, "precision": memory.plan.precision}
    nodes = {"/": xr.Dataset(attrs=about | {"distal_version": version("distal")})}
    for group, plan in (memory.plan.populations | memory.plan.projections).items():
        node = xr.Dataset(attrs={"equations": plan.model.equations, "method": plan.method})
        for recorder in recorders.samplers:
            if recorder.place.group == group:
                _add_samples(node, recorder, engine)
        if group in recorders.spiking:
            spikes = recorders.spike_columns(group, [], recorders.marks())
            node["spikes"] = ("spike", spikes["time"], {"units": "second"})
            node.coords.update({f"spike_{k}": ("spike", spikes[k]) for k in ("replica", "neuron")})
        nodes[group] = node
    return xr.DataTree.from_dict(nodes)


def _add_samples(node: "xr.Dataset", recorder: SampleRecorder, engine: Engine) -> None:
    memory, label, (steps, values) = engine.memory, recorder.label, recorder.collected()

    def dimension(name: str, labels: Any, **attributes: str) -> str:
        """Recorders share a dimension where they agree on it; otherwise it takes the label."""
        agree = name in node.coords and labels is not None and np.array_equal(node[name], labels)
        if name in node.dims and not agree:
            name = f"{name}_{label}"
        if labels is not None:
            node.coords[name] = (name, labels, attributes)
        return name

    replica = dimension("replica", recorder.rows)
    node.coords[f"{replica}_id"] = (replica, memory.identities[recorder.rows])
    dimensions = [replica, dimension("time", memory.grid.seconds(steps), units="second")]
    if recorder.sampler.sums_elements:
        values = values[..., 0]
    elif len(recorder.picked) == 1:
        dimensions.append(dimension(recorder.axis, recorder.picked[0]))
    else:
        dimensions.append(dimension(recorder.axis, None))
        node.coords[f"{label}_{recorder.axis}"] = ((replica, dimensions[-1]), recorder.picked)
    unit = memory.plan.names.models[recorder.place.group].units[recorder.place.name]
    node[label] = (dimensions, values, {"units": str(unit)})


def account(engine: Engine) -> str:
    build, memory = engine.build(), engine.memory
    plan, lines = memory.plan, []
    for name, population in plan.populations.items():
        lines.append(f"{name}: {population.size:,} neuron(s); {population.method}")
    for name, projection in plan.projections.items():
        counts = memory.wiring[name].counts
        span = " to ".join(f"{n:,}" for n in dict.fromkeys((counts.min(), counts.max())))
        lines.append(f"{name}: {span} synapse(s); {projection.method}")
        for variable, home in projection.shared.items():
            lines.append(f"  {Place.of(variable).name} is kept for each {home.side}synaptic neuron")
    lines += [
        f"{len(memory.identities):,} replica(s) in {plan.precision}, up to {memory.layout.width} a "
        f"tile, on up to {engine.threads} thread(s)",
        f"memory: about {memory.estimate_bytes() / 1e6:,.2f} MB, plus recordings",
        f"source: {build.kernel.path}",
    ]
    return "\n".join(lines)
