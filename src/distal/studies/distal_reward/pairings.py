"""The closed loop of experiment 1: dopamine follows each pairing at one chosen synapse."""

from typing import Any

import numpy as np
import pandas as pd

from distal.simulation import Record, Run, Simulation
from distal.studies.distal_reward import cortex
from distal.units import Floats, ms, mV, second

LONGEST_GAP_MS, DELAYS_MS = 10, (1000, 3000)


class PairingTask:
    """Picks a synapse between excitatory cells in each replica, and starts it at `weight`.

    A pairing is a spike of its target 1 to 10 ms after its source's latest. Each earns the
    replica's multiple, in `factors`, of the paper's reward.
    """

    def __init__(self, sim: Simulation, weight: Any, factors: Any, seconds: int) -> None:
        synapses = sim.synapses("plastic")
        options = synapses[synapses.post < cortex.EXCITATORY]
        counts = options.groupby("replica").size().to_numpy()
        chosen = options.take(counts.cumsum() - counts + sim.random("target").integers(counts))
        self.synapse, self.cells = (
            chosen[["synapse"]].to_numpy(),
            chosen[["pre", "post"]].to_numpy(),
        )
        sim.write("plastic.w", weight, synapses=self.synapse)
        sim.record(Record("cells.spikes", neurons=self.cells))
        self._sim, self._factors, self._now = sim, np.asarray(factors, dtype=float), 0
        self._latest = np.full(len(counts), -2 * LONGEST_GAP_MS)
        # Counts in each second. A reward may fall due up to 3 s after the end.
        self.rewards, self.pairings = np.zeros((2, len(counts), seconds + 4), dtype=np.int16)

    def weight(self) -> Floats:
        return np.asarray(self._sim.read("plastic.w", synapses=self.synapse).m_as(mV)[:, 0])

    def pay(self, replicas: Any, steps: Any, factors: Any = 1.0) -> None:
        """Rewards at these clock times, in ms."""
        after = (steps - 1000 * self._now) * ms
        amounts = factors * cortex.REWARD
        self._sim.schedule("dopamine.phasic", add=amounts, after=after, replicas=replicas)
        np.add.at(self.rewards, (replicas, steps // 1000), 1)

    def run_a_second(self) -> Run:
        """The shortest delay is 1 s, so looking at the spikes this often is never too late."""
        run, self._now = self._sim.run(1 * second), self._now + 1
        found = np.array(self._find(run.spikes("cells")), dtype=int).reshape(-1, 3)
        size = int(found[:, 2].max(initial=0)) + 1
        delays = self._sim.random("delay").integers(DELAYS_MS[0], DELAYS_MS[1] + 1, size=size)
        np.add.at(self.pairings[:, self._now - 1], found[:, 0], 1)
        if len(earned := found[self._factors[found[:, 0]] != 0]):
            replicas, steps, ranks = earned.T
            self.pay(replicas, steps + delays[replicas, ranks], self._factors[replicas])
        return run

    def _find(self, spikes: pd.DataFrame) -> list[tuple[int, int, int]]:
        """(replica, step, how many of that replica's pairings precede it here)."""
        replicas, neurons, steps = (spikes[k].to_numpy() for k in ("replica", "neuron", "step"))
        from_source = neurons == self.cells[replicas, 0]
        found, counts = [], np.zeros(len(self.cells), dtype=int)
        for spike in np.lexsort((from_source, steps)):
            replica, step = replicas[spike], steps[spike]
            if from_source[spike]:
                self._latest[replica] = step
            elif step - self._latest[replica] <= LONGEST_GAP_MS:
                found.append((replica, step, counts[replica]))
                counts[replica] += 1
        return found
