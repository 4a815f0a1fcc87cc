"""The recordings that are in memory as a labelled tree, and the wiring as a table."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from distal.equations import Place
from distal.simulation.memory import Memory
from distal.simulation.recording import Recorders
from distal.storage import group_node, versions

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


def labelled(memory: Memory, recorders: Recorders, chosen: NDArray[np.bool_]) -> "xr.DataTree":
    """All the spikes, and the samples of the replicas in the mask `chosen`."""
    import xarray as xr

    about = {"seed": memory.seed, "dt": memory.grid.dt, "precision": memory.plan.precision}
    nodes = {"/": xr.Dataset(attrs=about | versions())}
    for group, plan in (memory.plan.populations | memory.plan.projections).items():
        own = [recorder for recorder in recorders.samplers if recorder.place.group == group]
        nodes[group] = group_node(
            {"equations": plan.model.equations, "model": repr(plan.model), "method": plan.method},
            {recorder.label: recorder.collected(memory, chosen) for recorder in own},
            _spikes(memory, recorders, group) if group in recorders.spikes.began else None,
        )
    return xr.DataTree.from_dict(nodes)


def _spikes(memory: Memory, recorders: Recorders, group: str) -> "xr.Dataset":
    """The "spiking" coordinates say who was listened to and when, since silence leaves no spike."""
    import xarray as xr

    spikes, seconds, unit = (
        recorders.spikes.of(group),
        memory.grid.seconds,
        {"units": "second"},
    )
    listen = recorders.spikes.listen[:, memory.layout.neurons[group].cells]
    rows, neurons = np.flatnonzero(listen.any(axis=1)), np.flatnonzero(listen.any(axis=0))
    return xr.Dataset(
        {"spikes": ("spike", seconds(spikes.step), unit)},
        coords={
            "spike_replica": ("spike", spikes.replica),
            "spike_neuron": ("spike", spikes.neuron),
            "spiking_replica": rows,
            "spiking_neuron": neurons,
            "spiking_id": ("spiking_replica", memory.identities[rows]),
            "spiking_start": (
                "spiking_replica",
                seconds(recorders.spikes.began[group][rows]),
                unit,
            ),
            "spiking_stop": ("spiking_replica", seconds(memory.clocks[rows]), unit),
            "spiking_recorded": (
                ("spiking_replica", "spiking_neuron"),
                listen[np.ix_(rows, neurons)],
            ),
        },
    )


def synapse_table(memory: Memory, name: str) -> "pd.DataFrame":
    import pandas as pd

    place, shape = Place(name, ""), (len(memory.state), memory.size(name))
    selection = memory.select(place, memory.all_rows)
    exists = np.broadcast_to(memory.exists(place, selection), shape)
    columns: dict[str, Any] = dict(zip(("replica", "synapse"), np.nonzero(exists), strict=True))
    for side in ("pre", "post"):
        columns[side] = np.broadcast_to(memory.cells(selection, side), shape)[exists].astype(int)
    if (delays := memory.wiring[name].tables.delays) is not None:
        columns["delay"] = memory.grid.seconds(np.broadcast_to(selection.of(delays), shape)[exists])
    return pd.DataFrame(columns, copy=False)
