"""The layout of a simulation's results, and the joining of results that came in parts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import xarray as xr

Array = NDArray[Any]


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
    for label, each in samples.items():
        replica = _dimension(node, "replica", label, each.rows)
        node.coords[f"{replica}_id"] = (replica, each.identities)
        dimensions = [replica, _dimension(node, "time", label, each.times, units="second")]
        if each.elements is not None:
            shared = each.elements if each.elements.ndim == 1 else None
            dimensions.append(_dimension(node, each.axis, label, shared))
            if shared is None:
                node.coords[f"{each.axis}_of_{label}"] = ((replica, dimensions[2]), each.elements)
        node[label] = (dimensions, each.values, {"units": each.unit})
    return node


def _dimension(node: "xr.Dataset", name: str, label: str, ticks: Any, **attributes: str) -> str:
    """Recorders share a dimension where they agree on it; otherwise it takes their label."""
    agree = name in node.coords and ticks is not None and np.array_equal(node[name], ticks)
    if name in node.dims and not agree:
        name = f"{name}_{label}"
    if ticks is not None:
        node.coords[name] = (name, ticks, attributes)
    return name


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
    elements = node.get(f"{axis}_of_{label}", node[element[0]]).values if element else None
    labels = node[replica].values, node[f"{replica}_id"].values, node[time].values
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
    import xarray as xr

    trains = xr.concat([piece[["spikes"]] for piece in pieces], "spike", combine_attrs="drop")
    trains = trains.isel(spike=np.argsort(trains["spike_replica"].values, kind="stable"))
    trains["spikes"].attrs = pieces[-1]["spikes"].attrs
    listening = {k: v for k, v in pieces[-1].coords.items() if str(k).startswith("spiking_")}
    return trains.assign_coords(listening)
