"""Weather prediction (Yang and Shadlen 2007): four shapes each give odds on which target pays."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy.special import expit

from distal import analysis, units
from distal.errors import ArgumentError, require_choice
from distal.tasks.two_choice import COUPLING, Periods, TwoChoice, input_currents
from distal.units import Floats, ms, nA

EVIDENCE = np.array([-np.inf, -0.9, -0.7, -0.5, -0.3, 0.3, 0.5, 0.7, 0.9, np.inf])
"""Each shape's base-10 log odds that A pays."""
EVIDENCE.flags.writeable = False
PROTOCOLS = ("literal", "simultaneous", "hold-and-go")
_SHAPES_A_TRIAL = 4
_PRIOR = 10 * np.log(10)


def chance_a_pays(evidence: Any) -> Floats:
    return np.asarray(expit(np.log(10) * np.asarray(evidence)))


def ideal_weights() -> Floats:
    """Each option's probability of reward, shaped (shape, [A, B])."""
    return chance_a_pays(np.outer(EVIDENCE, [1, -1]))


def total_evidence(evidence: Floats) -> Floats:
    """The sum over the last axis, in which opposite certainties cancel in pairs."""
    certain = np.isinf(evidence)
    balance = np.where(certain, np.sign(evidence), 0).sum(axis=-1)
    finite = np.where(certain, 0, evidence).sum(axis=-1).round(12)
    return np.asarray(np.where(balance == 0, finite, np.copysign(np.inf, balance)))


def predict(
    task: TwoChoice,
    weights: Any,
    protocol: str = "literal",
    *,
    coupling: float = COUPLING,
    hold: Any = 0.012 * nA,
    gain: Any = 0.009 * nA,
) -> xr.Dataset:
    """One 2 s trial a replica, with four shapes drawn at random and 200 ms for each from 0.4 s.

    Args:
        weights: Of each shape onto each population, shaped (10, [A, B]). They do not learn here.
        protocol: "literal": each shape's currents replace the last one's. "simultaneous": their
            mean is on throughout. "hold-and-go", which is our own: the populations get `hold`
            plus and minus half of `gain` times the shape's weight difference, and then a common
            current from 1.2 to 1.6 s forces the choice.
        coupling: As in `input_currents`.

    Returns:
        By trial: the `evidence` at each position, its `total`, `chose_a`, `decided`, `rewarded`.
    """
    require_choice(protocol, PROTOCOLS, "protocol")
    weights = units.magnitude(weights, units.ONE, "weights")
    if weights.shape != (len(EVIDENCE), 2):
        raise ArgumentError(f"weights needs shape (10, 2), but has {weights.shape}.")
    shapes = task.sim.random("shapes").integers(len(EVIDENCE), size=_SHAPES_A_TRIAL)
    currents, ending = input_currents(weights, coupling)[shapes.T], [(800 * ms, 0)]
    if protocol == "simultaneous":
        currents = [currents.mean(axis=0)] * _SHAPES_A_TRIAL
    elif protocol == "hold-and-go":
        level, scale = (
            units.magnitude(value, units.Unit.named("nA"), name)
            for name, value in (("hold", hold), ("gain", gain))
        )
        currents = (level + scale * (weights - weights[:, ::-1])[shapes.T] / 2) * nA
        ending = [(400 * ms, input_currents(0.5, coupling)), (400 * ms, 0)]
    periods: Periods = [(400 * ms, 0), *((200 * ms, each) for each in currents), *ending]
    chose_a, decided, _ = task.trial(periods)
    total = total_evidence(EVIDENCE[shapes])
    a_pays = task.sim.random("weather").uniform() < chance_a_pays(total)
    columns: dict[str, NDArray[Any]] = {"total": total, "chose_a": chose_a, "decided": decided}
    return xr.Dataset(
        {name: ("trial", values) for name, values in columns.items()}
        | {"rewarded": ("trial", chose_a == a_pays)}
        | {"evidence": (("trial", "position"), EVIDENCE[shapes])},
        coords={"position": np.arange(1, _SHAPES_A_TRIAL + 1)},
    )


def slope(trials: xr.Dataset) -> float:
    """Base-10 log odds of choosing A for each unit of total evidence. Matching gives 1."""
    return float(_influence(trials, "total")[0])


def position_weights(trials: xr.Dataset) -> Floats:
    """The same for the shape at each position. They are equal if the evidence is summed.

    Both fits leave out trials with a certain shape. A normal prior with a standard deviation of
    10 keeps them finite when one position decides every choice.
    """
    return _influence(trials, "evidence")


def _influence(trials: xr.Dataset, name: str) -> Floats:
    finite = np.isfinite(trials["evidence"].values).all(axis=1)
    evidence, chose_a = trials[name].values[finite], trials["chose_a"].values[finite]
    return np.asarray(analysis.logistic_weights(evidence, chose_a, prior=_PRIOR) / np.log(10))
