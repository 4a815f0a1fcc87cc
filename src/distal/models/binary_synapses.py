"""Two-state synapses that switch at random after a trial's outcome."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from distal import units
from distal.errors import ArgumentError, require_count

if TYPE_CHECKING:
    from distal.simulation import Simulation


class BinarySynapses:
    """Pools of weak-or-strong synapses, for every replica (Cheng, Deng and Yang 2009).

    After a reward, each weak synapse of an active pool turns strong with probability `p_plus`;
    after none, each strong one turns weak with probability `p_minus`. The synapses of a pool are
    alike, so only the number of strong ones is kept, in ``sim.state[name]``.

    `learn` is that rule. For outcomes that come late, call `mark`, `wait` and `reinforce` as the
    events happen. Without `tau_c` the pools marked last take all the credit. With it, each pool
    has an eligibility trace as in Izhikevich (2007), which rises by 1 at each mark, decays, and
    scales the probabilities. Joining the two papers in this way is our own addition.

    Args:
        pools: Their number, or a shape such as (stimuli, choices).
        size: Synapses in each pool.
        p_plus, p_minus: One value, or one a replica.
        weight: The fraction that starts strong.
        tau_c: The time constant of the eligibility trace: one value, or one a replica.
    """

    def __init__(
        self,
        sim: "Simulation",
        pools: int | tuple[int, ...],
        *,
        size: int = 1000,
        p_plus: Any = 0.01,
        p_minus: Any = 0.01,
        weight: float = 0.5,
        tau_c: Any = None,
        name: str = "binary_synapses",
    ) -> None:
        self._sim, self._name, self.size = sim, name, require_count(size, "size")
        axes = pools if isinstance(pools, tuple) else (pools,)
        self._shape = (len(sim.replicas), *(require_count(n, "pools") for n in axes))
        self._p_plus = self._per_replica(p_plus, "p_plus")
        self._p_minus = self._per_replica(p_minus, "p_minus")
        strong = np.rint(self._per_replica(weight, "weight") * size).astype(np.int64)
        self._tau_c = None if tau_c is None else self._seconds(tau_c, "tau_c")
        if self._tau_c is not None and not self._tau_c.all():
            raise ArgumentError(f"tau_c must be positive, or None for no trace. Got {tau_c}.")
        if name in sim.state:
            raise ArgumentError(f"sim.state already holds {name!r}. Pass another name=.")
        sim.state[name] = np.broadcast_to(strong, self._shape).copy()
        sim.state[f"{name}.eligibility"] = np.zeros(self._shape)

    @property
    def weights(self) -> NDArray[np.float64]:
        """The fraction that is strong, shaped (replica, *pools)."""
        return np.asarray(self._sim.state[self._name] / self.size)

    @property
    def eligibility(self) -> NDArray[np.float64]:
        """Shaped like `weights`."""
        return self._trace.copy()

    def learn(self, active: Any, rewarded: Any) -> None:
        """`active` is true for the pools that took part; `rewarded` has one entry a replica."""
        self.mark(active)
        self.reinforce(rewarded)

    def mark(self, active: Any) -> None:
        """Make the pools that took part in a choice eligible."""
        if np.shape(active) != self._shape:
            raise ArgumentError(f"active needs shape {self._shape}, but has {np.shape(active)}.")
        self._trace[:] = np.asarray(active, bool) + (0 if self._tau_c is None else self._trace)

    def wait(self, duration: Any) -> None:
        """Let the traces decay, for one duration or one a replica."""
        seconds = self._seconds(duration, "The duration")
        if self._tau_c is not None:
            self._trace[:] *= np.exp(-seconds / self._tau_c)

    def reinforce(self, rewarded: Any, arrived: Any = True) -> None:
        """Switch eligible synapses, in the replicas where an outcome has `arrived`."""
        won, strong = self._per_replica(rewarded, "rewarded") > 0, self._sim.state[self._name]
        chance = np.minimum(1, np.where(won, self._p_plus, self._p_minus) * self._trace)
        moving = (chance > 0) & (self._per_replica(arrived, "arrived") > 0)
        movable = np.where(moving, np.where(won, self.size - strong, strong), 0)
        strong += np.where(won, 1, -1) * self._sim.random(self._name).binomial(movable, chance)

    @property
    def _trace(self) -> NDArray[np.float64]:
        return np.asarray(self._sim.state[f"{self._name}.eligibility"])

    def _seconds(self, value: Any, what: str) -> NDArray[np.float64]:
        return self._column(units.magnitude(value, units.SECOND, what), value, what, np.inf)

    def _per_replica(self, value: Any, what: str) -> NDArray[np.float64]:
        return self._column(units.magnitude(value, units.ONE, what), value, what, 1)

    def _column(
        self, numbers: NDArray[np.float64], given: Any, what: str, most: float
    ) -> NDArray[np.float64]:
        if (
            numbers.size not in (1, self._shape[0])
            or not ((numbers >= 0) & (numbers <= most)).all()
        ):
            span = "from 0 to 1" if most == 1 else "0 or more"
            raise ArgumentError(f"{what} must be {span}: one value, or one a replica. Got {given}.")
        return numbers.reshape(-1, *[1] * (len(self._shape) - 1))
