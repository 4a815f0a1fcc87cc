"""The layout of a simulation's results, and the joining of results that came in parts."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import xarray as xr

Array = NDArray[Any]
_SPIKE_NAMES = {"spike", "spike_replica", "spike_neuron"} | {
    f"spiking_{what}" for what in ("replica", "neuron", "id", "start", "stop", "recorded")
}


def own_names(axis: str, has_spikes: bool) -> set[str]:
    """The names that a group's results need for themselves, so that no recorder can have them."""
    return {"spikes", "time", "replica", "replica_id", axis} | (
        _SPIKE_NAMES if has_spikes else set()
    )


def free_name(name: str, taken: Collection[Any]) -> str:
    while name in taken:
        name += "_"
    return name


@dataclass(frozen=True)
class Samples:
    values: Array
    """(replica, time, element), or (replica, time) for a mean over elements."""
    unit: str
    rows: Array
    identities: Array
    times: Array
    axis: str
    elements: Array | None
    """One list for all replicas, or one row each."""


def group_node(
    attributes: Mapping[Any, Any], samples: Mapping[str, Samples], spikes: "xr.Dataset | None"
) -> "xr.Dataset":
    import xarray as xr

    node = (xr.Dataset() if spikes is None else spikes).assign_attrs(attributes)

    def unused(name: str) -> str:
        """A name made from a label gives way to the recorders, and to whatever has it already."""
        return free_name(name, {*samples, *node.variables, *node.dims})

    def dimension(name: str, label: str, ticks: Any, **attributes: str) -> str:
        """Recorders share a dimension where they agree on it; otherwise it takes their label."""
        agree = name in node.coords and ticks is not None and np.array_equal(node[name], ticks)
        if name in node.dims and not agree:
            name = unused(f"{name}_{label}")
        if ticks is not None:
            node.coords[name] = (name, ticks, attributes)
        return name

    for label, each in samples.items():
        replica = dimension("replica", label, each.rows)
        ids = "replica_id" if replica == "replica" else unused(f"{replica}_id")
        node.coords[ids] = (replica, each.identities)
        dimensions = [replica, dimension("time", label, each.times, units="second")]
        if each.elements is not None:
            shared = each.elements if each.elements.ndim == 1 else None
            dimensions.append(dimension(each.axis, label, shared))
            if shared is None:
                listing = unused(f"{each.axis}_of_{label}")
                node.coords[listing] = ((replica, dimensions[2]), each.elements)
        node[label] = (dimensions, each.values, {"units": each.unit})
    return node


def with_own_spans(parts: Iterable["xr.DataTree"]) -> Iterator["xr.DataTree"]:
    """A part's file says when the whole recording began, but its spikes follow the last part's."""
    stops: dict[str, Any] = {}
    for part in parts:
        for group, node in part.children.items():
            if "spikes" not in node:
                continue
            if group in stops:
                start = node.dataset["spiking_start"]
                before = stops[group].reindex(start["spiking_replica"].values, fill_value=0)
                start.values[:] = np.maximum(start.values, before.to_numpy())
            stops[group] = node["spiking_stop"].to_series()
        yield part


def merged(parts: Sequence["xr.DataTree"]) -> "xr.DataTree":
    """One tree from the successive parts of a recording."""
    import xarray as xr

    nodes = {"/": parts[-1].to_dataset()}
    for group in parts[-1].children:
        pieces = [part.children[group].to_dataset() for part in parts]
        found: dict[str, list[Samples]] = {}
        for piece in pieces:
            for label in (str(name) for name in piece.data_vars if name != "spikes"):
                found.setdefault(label, []).append(_samples(piece, label))
        spikes = [piece for piece in pieces if "spikes" in piece]
        nodes[group] = group_node(
            pieces[-1].attrs,
            {label: _joined(each) for label, each in found.items()},
            _joined_spikes(spikes) if spikes else None,
        )
    return xr.DataTree.from_dict(nodes)


def _samples(node: "xr.Dataset", label: str) -> Samples:
    variable = node[label]
    replica, time, *element = map(str, variable.dims)
    axis = element[0].partition("_")[0] if element else ""
    # By their dimensions, since their names may have given way to a recorder's.
    listings = {c.dims: c.values for name, c in variable.coords.items() if name not in node.dims}
    elements = listings.get((replica, *element), node[element[0]].values) if element else None
    labels = node[replica].values, listings[(replica,)], node[time].values
    return Samples(variable.values, variable.attrs["units"], *labels, axis, elements)


def _joined(pieces: Sequence[Samples]) -> Samples:
    first = pieces[0]
    rows, seen_at = np.unique(np.concatenate([p.rows for p in pieces]), return_index=True)
    times = np.unique(np.concatenate([piece.times for piece in pieces]))
    values = np.full((len(rows), len(times), *first.values.shape[2:]), np.nan, first.values.dtype)
    for piece in pieces:
        lines, at = rows.searchsorted(piece.rows), times.searchsorted(piece.times)
        # Whole runs are copied several times as fast as single samples.
        is_run = len(at) and (np.diff(at) == 1).all()
        where: Any = (lines, slice(at[0], at[-1] + 1)) if is_run else np.ix_(lines, at)
        missing = np.isnan(piece.values)
        values[where] = (
            np.where(missing, values[where], piece.values) if missing.any() else piece.values
        )
    elements = first.elements
    if elements is not None and elements.ndim == 2:
        elements = np.concatenate([np.asarray(piece.elements) for piece in pieces])[seen_at]
    identities = np.concatenate([piece.identities for piece in pieces])[seen_at]
    return replace(
        first, values=values, rows=rows, identities=identities, times=times, elements=elements
    )


def _joined_spikes(pieces: Sequence["xr.Dataset"]) -> "xr.Dataset":
    import pandas as pd
    import xarray as xr

    trains = xr.concat([piece[["spikes"]] for piece in pieces], "spike", combine_attrs="drop")
    trains = trains.isel(spike=np.argsort(trains["spike_replica"].values, kind="stable"))
    trains["spikes"].attrs = pieces[-1]["spikes"].attrs
    listening = {
        k: v.variable for k, v in pieces[-1].coords.items() if str(k).startswith("spiking_")
    }
    starts = pd.concat([piece["spiking_start"].to_series() for piece in pieces])
    listening["spiking_start"] = listening["spiking_start"].copy(data=starts.groupby(level=0).min())
    return trains.assign_coords(listening)
