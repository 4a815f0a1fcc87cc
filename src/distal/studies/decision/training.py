"""Learning runs over a grid of conditions, one replica for each."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from distal.models import BinarySynapses
from distal.studies.experiment import Progress
from distal.tasks import TwoChoice


def train(
    seed: int,
    grid: Mapping[str, Sequence[Any]],
    pays: Any,
    trials: int,
    progress: Progress | None,
    rule: Mapping[str, Any] | None = None,
    **protocol: Any,
) -> xr.Dataset:
    """`TwoChoice.train`, with the replica axis unfolded into the axes of `grid`.

    `rule` is for `BinarySynapses`. Values that have one entry a replica follow the flattened grid.
    """
    sizes = [len(labels) for labels in grid.values()]
    task = TwoChoice(seed=seed, replicas=math.prod(sizes))
    synapses = BinarySynapses(task.sim, np.shape(pays)[-2:], **rule or {})
    history = task.train(synapses, pays, trials, progress=progress, **protocol)
    unfolded = {
        name: (("trial", *grid, *data.dims[2:]), data.values.reshape(-1, *sizes, *data.shape[2:]))
        for name, data in history.items()
    }
    return xr.Dataset(unfolded, coords={**history.coords, **{k: list(v) for k, v in grid.items()}})
