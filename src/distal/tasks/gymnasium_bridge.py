"""A network as an agent in Gymnasium environments."""

import copy
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd

from distal.errors import ArgumentError, DistalError, require_count
from distal.network import indices
from distal.simulation import Simulation
from distal.tasks.ports import Input, Output, Pulse, Readout
from distal.tasks.timing import Clock, Integers
from distal.tasks.trials import Progress, counted, table, winners
from distal.units import Floats, ms, second


class GymnasiumBridge:
    """Each replica acts in an environment of its own, which restarts when an episode ends.

    In a step the observation scales the `stimulus`, the `readout`'s spikes during the `window`
    choose the action, and the environment's reward scales the `reward` pulse.

    Args:
        environment: A registered id, or a function that makes a new environment.
        encode: From an observation to a vector. The stimulus's neurons are split, in order, into
            one equal group for each entry. The default flattens it, so `Discrete` is one-hot.
        decode: From the spike count of each readout neuron to an action. The default, for
            `Discrete` actions, splits them into equal groups and takes the one that fires most.
            Ties are broken at random.
        interval: The network's time for one step of the environment.
        delay: From the window's end to the reward.
        yoked_to: For each replica, the position of the replica whose rewards it receives.
    """

    def __init__(
        self,
        sim: Simulation,
        environment: str | Callable[[], Any],
        *,
        stimulus: Pulse,
        readout: Readout | str,
        reward: Pulse,
        encode: Callable[[Any], Any] | None = None,
        decode: Callable[[Integers], Any] | None = None,
        window: Any = 20 * ms,
        interval: Any = 1 * second,
        delay: Any = 0,
        yoked_to: Any = None,
    ) -> None:
        self._sim, self._clock = sim, Clock(sim)
        self._stimulus = Input(sim, stimulus, "The stimulus")
        self._reward = Input(sim, reward, "The reward")
        self._window = self._clock.one(window, "window")
        self._intervals = self._clock.span(interval, "interval", self._window)
        self._delays = self._clock.span(delay, "delay")
        for name, function in (("encode", encode), ("decode", decode)):
            if function is not None and not callable(function):
                raise ArgumentError(f"{name} must be a function, but got {function!r}.")
        self._payers = _payers(yoked_to, self._clock.replicas)
        self._output = Output(sim, readout, "The readout")
        self.environments = _environments(environment, self._clock.replicas)
        self._spaces, self._encode, self._decode = _gymnasium().spaces, encode, decode
        try:
            self._check_actions()
            seeds = sim.random("gymnasium seeds").integers(2**32).tolist()
            pairs = zip(self.environments, seeds, strict=True)
            self._observations = [each.reset(seed=seed)[0] for each, seed in pairs]
            self._drive()
        except Exception:
            self.close()
            raise
        self._episodes, self._steps = np.ones(len(seeds), dtype=int), 0

    def run(self, steps: int, *, progress: Progress = None) -> pd.DataFrame:
        """Take more steps in every environment.

        Returns:
            Columns `replica`, `step`, `time` (seconds), `episode`, `observation`, `action`,
            `reward` (earned), `received` (which differs if yoked), `terminated` and `truncated`.
        """
        first = self._steps + 1
        rows = [self._step() for _ in counted(require_count(steps, "steps"), progress)]
        columns = {name: [row[name] for row in rows] for name in rows[0]}
        return table(columns, "step", first).infer_objects()

    def close(self) -> None:
        for environment in self.environments:
            environment.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _step(self) -> dict[str, Any]:
        sim, clock = self._sim, self._clock
        row = {"time": clock.seconds(clock.now()), "episode": self._episodes.copy()}
        row["observation"] = _objects(self._observations)
        length, wait, luck = sim.random("gymnasium").uniform(size=3).T
        self._stimulus.give(scale=self._drive())
        actions = self._actions(self._output.counts(sim.run(clock.time(self._window))), luck)
        outcomes = [each.step(act) for each, act in zip(self.environments, actions, strict=True)]
        observations, rewards, terminated, truncated, _ = zip(*outcomes, strict=True)
        earned = np.array([float(reward) for reward in rewards])
        received = earned[self._payers]
        paid = np.flatnonzero(received)
        self._reward.give(self._delays.at(wait)[paid], paid, received[paid, None])
        sim.run(clock.time(self._intervals.at(length) - self._window))

        self._observations, self._steps = list(observations), self._steps + 1
        for replica in np.flatnonzero(np.logical_or(terminated, truncated)):
            self._observations[replica] = self.environments[replica].reset()[0]
            self._episodes[replica] += 1
        row |= {"action": _objects(actions), "reward": earned, "received": received}
        return row | {"terminated": np.array(terminated), "truncated": np.array(truncated)}

    def _drive(self) -> Floats:
        """What the observations make of the stimulus, by (replica, neuron)."""
        space, width = self.environments[0].observation_space, self._stimulus.width
        encode = self._encode or (lambda observation: self._spaces.flatten(space, observation))
        vectors = np.array([np.ravel(encode(each)) for each in self._observations], dtype=float)
        if not np.isfinite(vectors).all():
            raise ArgumentError(f"An observation was encoded as {vectors}. Make it finite.")
        if not vectors.size or width % vectors.shape[1]:
            raise ArgumentError(
                f"An observation is encoded as {vectors.shape[1]} numbers, which do not divide the "
                f"stimulus's {width} neurons into equal groups. Change the neurons, or encode=."
            )
        return vectors.repeat(width // vectors.shape[1], axis=1)

    def _check_actions(self) -> None:
        space, width = self.environments[0].action_space, self._output.width
        if self._decode:
            return
        if not isinstance(space, self._spaces.Discrete):
            raise ArgumentError(
                f"The actions are {space}, which is not Discrete. Pass decode=, a function from "
                "the readout's spike counts to an action."
            )
        if width % space.n:
            raise ArgumentError(
                f"The readout's {width} neurons do not make equal groups for {space.n} actions. "
                "Change the neurons, or pass decode=."
            )

    def _actions(self, counts: Integers, luck: Floats) -> list[Any]:
        if self._decode:
            return [self._decode(own) for own in counts]
        space = self.environments[0].action_space
        best = winners(counts.reshape(len(counts), space.n, -1).sum(axis=2))
        picked = (best.cumsum(axis=1) > (luck * best.sum(axis=1))[:, None]).argmax(axis=1)
        return list((picked + space.start).tolist())


def _gymnasium() -> Any:
    try:
        import gymnasium
    except ImportError:
        raise DistalError(
            "The bridge needs Gymnasium. Install it with: pip install 'distal[gymnasium]'"
        ) from None
    return gymnasium


def _environments(environment: Any, count: int) -> list[Any]:
    gymnasium = _gymnasium()
    if isinstance(environment, str):
        try:
            return [gymnasium.make(environment) for _ in range(count)]
        except gymnasium.error.Error as error:
            raise ArgumentError(f"Gymnasium cannot make {environment!r}: {error}") from None
    made = [environment() for _ in range(count)] if callable(environment) else [None]
    if not all(isinstance(each, gymnasium.Env) for each in made) or len(set(map(id, made))) < count:
        raise ArgumentError(
            f"Each replica needs an environment of its own, but got {environment!r}. Give an id, "
            "or a function that makes a new one, such as lambda: gymnasium.make(id)."
        )
    return made


def _payers(yoked_to: Any, count: int) -> Integers:
    payers = indices(slice(None) if yoked_to is None else yoked_to, count, "the replicas")
    if payers.shape != (count,):
        raise ArgumentError(
            f"yoked_to is {yoked_to!r}. Give one position for each of the {count} replicas: its "
            "own for a replica that is not yoked."
        )
    return payers


def _objects(items: list[Any]) -> Any:
    """One cell an item, even if the items are arrays. Environments may reuse theirs."""
    return np.fromiter(map(copy.deepcopy, items), dtype=object, count=len(items))
