"""Trials in which a circuit of two competing populations chooses A or B."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from distal import analysis, models, units
from distal.equations import Model
from distal.errors import ArgumentError, require_count
from distal.network import Network
from distal.simulation import Simulation
from distal.units import Floats, Hz, ms, second

READOUT = 100 * ms
DECISIVE_LEAD = 8 * Hz
TRIAL = 2 * second
COUPLING = 5.2e-4
"""Current for each Hz of input and each microsiemens of synapses, in nA."""

Periods = Sequence[tuple[Any, Any]]
"""Each period's duration, and its currents: one for all, [A, B], or a row of two a replica."""

_NEEDED = ("s_a", "s_b", "rate_a", "rate_b", "stimulus_a", "stimulus_b")
_COUNTERS = "\ndcount_a/dt = rate_a : 1\ndcount_b/dt = rate_b : 1"
_CHECK_EVERY, _CHECKS_A_WINDOW = 5 * ms, 10
# Arithmetic on quantities would take longer than a trial of a few circuits, so units are attached.
_NANOAMP, _HERTZ = units.Unit.named("nA"), units.Unit.named("Hz")
_QUARTER, _HALF = TRIAL / 4, TRIAL / 2
_READOUT_SECONDS, _LEAD_HZ = READOUT.m_as(second), DECISIVE_LEAD.m_as(Hz)


class Choices(NamedTuple):
    chose_a: NDArray[np.bool_]
    decided: NDArray[np.bool_]
    """Whether the winner leads by over 8 Hz. Other choices are close to coin flips."""
    rates: Any
    """The mean over the last 100 ms, shaped (replica, [A, B])."""


def input_currents(weights: Any, coupling: float = COUPLING) -> Any:
    """30 Hz through 1000 synapses of 5.5 or 0.5 nS, of which the fraction `weights` is strong."""
    strong = _fractions(weights, "weights")
    return units.attach(coupling * 30 * (5.5 * strong + 0.5 * (1 - strong)), _NANOAMP)


class TwoChoice:
    """One circuit a replica, each trial starting from rest. See docs/two-choice.md.

    Args:
        circuit: By default `models.decision_circuit()`. Any model will do that has its names:
            gates `s_a` and `s_b`, rates `rate_a` and `rate_b`, and `stimulus_a` and `stimulus_b`.
        options: Passed to `Simulation`, such as `seed`, `replicas` and `record`.

    Attributes:
        sim: Its one population is "circuit". There `count_a` and `count_b` integrate the rates.
    """

    def __init__(self, circuit: Model | None = None, *, dt: Any = 0.1 * ms, **options: Any) -> None:
        circuit = models.decision_circuit() if circuit is None else circuit
        if missing := [name for name in _NEEDED if name not in getattr(circuit, "units", ())]:
            raise ArgumentError(f"The circuit must be a dl.Model that defines {missing}.")
        net = Network()
        counting = circuit.replace(equations=circuit.equations + _COUNTERS, initial=_rest(circuit))
        net.add("circuit", counting)
        self.sim = Simulation(net, dt=dt, **options)
        self.replicas = len(self.sim.replicas)

    def present(self, currents: Any) -> None:
        """Set the stimulus: one current for all, [A, B], or a row of two for each replica."""
        values = units.magnitude(currents, _NANOAMP, "The stimulus")
        if values.shape not in ((), (2,), (1, 2), (self.replicas, 2)):
            raise ArgumentError(
                f"The stimulus has shape {values.shape}. Give one current, [A, B], or shape "
                f"({self.replicas}, 2)."
            )
        pairs = np.broadcast_to(values, (self.replicas, 2))
        self.sim["circuit.stimulus_a"] = units.attach(pairs[:, :1], _NANOAMP)
        self.sim["circuit.stimulus_b"] = units.attach(pairs[:, 1:], _NANOAMP)

    def start(self, periods: Periods) -> None:
        """Begin a trial from rest, and run these periods of it."""
        self.sim.reset()
        for duration, currents in periods:
            self.present(currents)
            self.sim.run(duration)

    def trial(self, periods: Periods) -> Choices:
        """The choice is the population with the higher mean rate over the last 100 ms."""
        *earlier, (last, currents) = periods or [(0, 0)]
        remaining = units.magnitude(last, units.SECOND, "The duration") - _READOUT_SECONDS
        if np.any(remaining < 0):
            raise ArgumentError(
                f"The last period holds the readout of {READOUT}, but lasts {last}."
            )
        self.start([*earlier, (units.attach(remaining, units.SECOND), currents)])
        before = self._counts()
        self.sim.run(READOUT)
        rates = (self._counts() - before) / _READOUT_SECONDS
        lead = rates[:, 0] - rates[:, 1]
        return Choices(lead > 0, abs(lead) > _LEAD_HZ, units.attach(rates, _HERTZ))

    def single_stimulus(self, weights: Any) -> Choices:
        """A 2 s trial with the input of these weights, [A, B], on from 0.5 to 1 s."""
        return self.trial([(_QUARTER, 0), (_QUARTER, input_currents(weights)), (_HALF, 0)])

    def reaction_time(
        self, currents: Any, *, threshold: Any = 15 * Hz, deadline: Any = 4 * second
    ) -> pd.DataFrame:
        """After 0.5 s of rest, the stimulus stays on until a rate exceeds the threshold.

        Rates are means over the last 50 ms, checked every 5 ms.

        Returns:
            For each replica `chose_a`, `decided`, and the `time` from onset in seconds, which is
            NaN if the deadline passed.
        """
        step = _CHECK_EVERY.m_as(second)
        needed = units.magnitude(threshold, units.ONE / units.SECOND, "threshold")
        checks = units.magnitude(deadline, units.SECOND, "deadline") / step + 1e-9
        if needed.ndim or checks.ndim or not (needed > 0 and 1 <= checks < np.inf):
            raise ArgumentError(
                f"Give one positive threshold and one deadline of {_CHECK_EVERY} or more, not "
                f"{threshold} and {deadline}."
            )
        self.start([(500 * ms - _CHECKS_A_WINDOW * _CHECK_EVERY, 0)])
        window = deque([self._counts()], maxlen=_CHECKS_A_WINDOW + 1)
        times = np.full(self.replicas, np.nan)
        chose_a = np.zeros(self.replicas, bool)
        for check in range(1 - _CHECKS_A_WINDOW, int(checks) + 1):
            if check == 1:
                self.present(currents)
            if not (going := np.isnan(times)).any():
                break
            self.sim.run(going * _CHECK_EVERY)
            window.append(self._counts())
            rates = (window[-1] - window[0]) / (_CHECKS_A_WINDOW * step)
            chose_a[going] = (rates[:, 0] > rates[:, 1])[going]
            times[going & (rates.max(axis=1) > needed) & (check > 0)] = check * step
        return pd.DataFrame({"chose_a": chose_a, "decided": ~np.isnan(times), "time": times})

    def train(
        self,
        synapses: models.BinarySynapses,
        pays: Any,
        trials: int,
        *,
        explore: Any = 0.0,
        delay: Any = 0,
        progress: Callable[[float], object] | None = None,
    ) -> xr.Dataset:
        """Single-stimulus trials back to back, each with a stimulus drawn at random.

        Args:
            synapses: With pools=(stimuli, 2).
            pays: The probability of reward, broadcast to (replica, stimulus, [A, B]).
            explore: The share of choices made at random: one value, or one a replica.
            delay: From a choice to its outcome, likewise. Other trials go on meanwhile, and
                outcomes still due at the end are dropped.

        Returns:
            By (trial, replica): `shown`, `chose_a`, `decided` and `rewarded`, and the `weight` of
            each stimulus and option when the next trial begins.
        """
        shape, rows = synapses.weights.shape, np.arange(self.replicas)
        if len(shape) != 3 or shape[::2] != (self.replicas, 2):
            raise ArgumentError(f"The synapses need pools=(stimuli, 2), but have {shape[1:]}.")
        pays = _fitted(_fractions(pays, "pays"), shape, "pays")
        explore = _fitted(_fractions(explore, "explore"), shape[:1], "explore")
        behind, into_trial = self._split_delay(delay)
        after_outcome = TRIAL - into_trial
        outcomes = np.zeros((require_count(trials, "trials"), self.replicas), bool)
        history = []
        for trial in range(trials):
            draws = self.sim.random("training").uniform(size=4).T
            shown = (draws[0] * shape[1]).astype(int)
            chose_a, decided, _ = self.single_stimulus(synapses.weights[rows, shown])
            chose_a = np.where(draws[1] < explore, draws[2] < 0.5, chose_a)
            active = np.zeros(shape, bool)
            active[rows, shown, 1 - chose_a] = True
            outcomes[trial] = draws[3] < pays[active]
            synapses.mark(active)
            synapses.wait(into_trial)
            synapses.reinforce(outcomes[np.maximum(trial - behind, 0), rows], trial >= behind)
            synapses.wait(after_outcome)
            history.append((shown, chose_a, decided, outcomes[trial], synapses.weights))
            if progress:
                progress((trial + 1) / trials)
        return _labelled(history)

    def _counts(self) -> Floats:
        return np.hstack([self.sim["circuit.count_a"], self.sim["circuit.count_b"]])

    def _split_delay(self, delay: Any) -> tuple[NDArray[np.int64], Any]:
        """Whole trials, and the time left over."""
        seconds = _fitted(units.magnitude(delay, units.SECOND, "delay"), (self.replicas,), "delay")
        if not (np.isfinite(seconds) & (seconds >= 0)).all():
            raise ArgumentError(f"delay must be finite and not negative, but got {delay}.")
        behind, rest = np.divmod(seconds, TRIAL.m_as(second))
        return behind.astype(np.int64), rest * second


def _rest(circuit: Model) -> dict[str, float]:
    """The stable state with the least activity, when there is no stimulus."""
    gates, quiet = {"s_a": (0, 1), "s_b": (0, 1)}, {"stimulus_a": 0, "stimulus_b": 0}
    points = analysis.fixed_points(circuit, gates, at=quiet)
    stable = points.loc[points["stable"], list(gates)].to_numpy()
    totals = np.sort(stable.sum(axis=1))
    if not len(totals) or np.isclose(totals[1:2], totals[0]).any():
        raise ArgumentError(
            "With no stimulus the circuit has no single resting state to start a trial from. "
            "Lower its background current or its coupling."
        )
    return dict(zip(gates, stable[stable.sum(axis=1).argmin()].tolist(), strict=True))


def _fractions(values: Any, what: str) -> Floats:
    numbers = units.magnitude(values, units.ONE, what)
    if len(outside := numbers[~((numbers >= 0) & (numbers <= 1))]):
        raise ArgumentError(f"{what} must be from 0 to 1, but got {outside[0]}.")
    return numbers


def _fitted(values: Floats, shape: tuple[int, ...], what: str) -> Floats:
    try:
        return np.broadcast_to(values, shape)
    except ValueError:
        raise ArgumentError(f"{what} has shape {values.shape}, but must fit {shape}.") from None


def _labelled(history: Iterable[tuple[Any, ...]]) -> xr.Dataset:
    *events, weights = (np.array(column) for column in zip(*history, strict=True))
    names, axes = ("shown", "chose_a", "decided", "rewarded"), ("trial", "replica")
    return xr.Dataset(
        {name: (axes, values) for name, values in zip(names, events, strict=True)}
        | {"weight": ((*axes, "stimulus", "option"), weights)},
        coords={"trial": np.arange(1, len(weights) + 1), "option": ["A", "B"]},
    )
