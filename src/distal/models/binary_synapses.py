"""Two-state synapses that switch at random after a trial's outcome."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal import units
from distal.errors import ArgumentError, require_count
from distal.simulation import Simulation


class BinarySynapses:
    """Pools of weak-or-strong synapses, for every replica (Cheng, Deng and Yang 2009).

    After a reward, each weak synapse of an active pool turns strong with probability `p_plus`;
    after none, each strong one turns weak with probability `p_minus`. The synapses of a pool are
    alike, so only the number of strong ones is kept, in ``sim.state[name]``.

    Args:
        pools: Their number, or a shape such as (stimuli, choices).
        size: Synapses in each pool.
        p_plus, p_minus: One value, or one a replica.
        weight: The fraction that starts strong.
    """

    def __init__(
        self,
        sim: Simulation,
        pools: int | tuple[int, ...],
        *,
        size: int = 1000,
        p_plus: Any = 0.01,
        p_minus: Any = 0.01,
        weight: float = 0.5,
        name: str = "binary_synapses",
    ) -> None:
        self._sim, self._name, self.size = sim, name, require_count(size, "size")
        axes = pools if isinstance(pools, tuple) else (pools,)
        self._shape = (len(sim.replicas), *(require_count(n, "pools") for n in axes))
        self._p_plus = self._per_replica(p_plus, "p_plus")
        self._p_minus = self._per_replica(p_minus, "p_minus")
        strong = np.rint(self._per_replica(weight, "weight") * size).astype(np.int64)
        if name in sim.state:
            raise ArgumentError(f"sim.state already holds {name!r}. Pass another name=.")
        sim.state[name] = np.broadcast_to(strong, self._shape).copy()

    @property
    def weights(self) -> NDArray[np.float64]:
        """The fraction that is strong, shaped (replica, *pools)."""
        return np.asarray(self._sim.state[self._name] / self.size)

    def learn(self, active: Any, rewarded: Any) -> None:
        """`active` is true for the pools that took part; `rewarded` has one entry a replica."""
        if np.shape(active) != self._shape:
            raise ArgumentError(f"active needs shape {self._shape}, but has {np.shape(active)}.")
        won, strong = self._per_replica(rewarded, "rewarded") > 0, self._sim.state[self._name]
        movable = np.where(active, np.where(won, self.size - strong, strong), 0)
        chance = np.where(won, self._p_plus, self._p_minus)
        strong += np.where(won, 1, -1) * self._sim.random(self._name).binomial(movable, chance)

    def _per_replica(self, value: Any, what: str) -> NDArray[np.float64]:
        numbers = units.magnitude(value, units.ONE, what)
        if numbers.size not in (1, self._shape[0]) or not ((numbers >= 0) & (numbers <= 1)).all():
            raise ArgumentError(
                f"{what} must be from 0 to 1: one value, or one a replica. Got {value}."
            )
        return numbers.reshape(-1, *[1] * (len(self._shape) - 1))
