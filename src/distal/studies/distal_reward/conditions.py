"""An experiment's conditions, which run side by side as replicas of one simulation."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from distal.network import Network
from distal.simulation import Simulation
from distal.studies import style
from distal.studies.experiment import Progress
from distal.units import ms

MILLIVOLTS, SECONDS = {"units": "mV"}, {"units": "second"}
COLOURS = {"rewarded": style.BLUE, "yoked": style.ORANGE, "no reward": style.GREY}
COLOURS |= {"no trace": style.GREEN, "paired": style.BLUE, "unpaired": style.ORANGE}
COLOURS |= {"paper's rule": style.SKY}


def side_by_side(
    network: Network, networks: Mapping[Any, int], seed: int, **options: Any
) -> tuple[Simulation, NDArray[Any]]:
    """A simulation with so many networks in each condition, and each replica's condition.

    The k-th network of every condition has the same wiring, noise and task draws.
    """
    condition = np.repeat(list(networks), list(networks.values()))
    ids = np.concatenate([np.arange(count) for count in networks.values()])
    sim = Simulation(network, seed=seed, replicas=ids, **options)
    if "no trace" in networks:
        sim.write("plastic.tau_c", 50 * ms, replicas=condition == "no trace")
    return sim, condition


def labels(sim: Simulation, condition: NDArray[Any]) -> dict[str, Any]:
    return {"condition": ("replica", condition), "replica_id": ("replica", sim.replicas)}


def only(data: xr.Dataset, condition: Any) -> xr.Dataset:
    return data.isel(replica=data.condition == condition)


def means(values: xr.DataArray) -> dict[Any, float]:
    """The mean in each condition, in the order that they were run."""
    names = dict.fromkeys(values.condition.values.tolist())
    return {name: float(values.isel(replica=values.condition == name).mean()) for name in names}


def controls(values: xr.DataArray) -> dict[Any, float]:
    """`means` of every condition but the first."""
    return dict(list(means(values).items())[1:])


def listing(values: Mapping[Any, float], form: str = ".2f") -> str:
    return ", ".join(f"{name} {value:{form}}" for name, value in values.items())


def span(values: Any, form: str = ".2f") -> str:
    if not values.size:
        return "none"
    return " to ".join(
        dict.fromkeys(f"{float(end):{form}}" for end in (values.min(), values.max()))
    )


def part(progress: Progress, number: int, count: int) -> Progress:
    """Progress through one of several equal parts."""
    return lambda done: progress((number + done) / count)
