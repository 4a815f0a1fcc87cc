"""This study's experiments with their settings open. Each replica is one trial, or one learner."""

from typing import Any

import numpy as np

from distal import models
from distal.equations import Model
from distal.studies.experiment import Progress
from distal.studies.runnable import Protocol, Setting
from distal.tasks.two_choice import COUPLING, TwoChoice
from distal.units import nA, second

_NOISE = {"sigma": Setting(0.02 * nA, "noise amplitude")}


def _task(
    settings: dict[str, Any], replicas: Any, seed: int, circuit: Model | None = None
) -> TwoChoice:
    task = TwoChoice(circuit, seed=seed, replicas=replicas)
    task.sim["circuit.sigma"] = settings["sigma"]
    return task


def _choice(settings: dict[str, Any], replicas: Any, seed: int, _: Progress) -> dict[str, Any]:
    weights = settings["mean_w"] + settings["dw"] * [0.5, -0.5]
    choices = _task(settings, replicas, seed).single_stimulus(weights)
    return {"chose_a": choices.chose_a, "decided": choices.decided}


def _learning(
    settings: dict[str, Any], replicas: Any, seed: int, progress: Progress
) -> dict[str, Any]:
    task, trials = _task(settings, replicas, seed), settings["trials"]
    rates = {name: settings[name] for name in ("p_plus", "p_minus")}
    history = task.train(
        models.BinarySynapses(task.sim, (1, 2), **rates),
        np.stack([settings["pays_a"], settings["pays_b"]], axis=-1),
        trials,
        explore=settings["explore"][:, 0],
        progress=progress,
    )
    late = history.isel(trial=slice(trials // 3, None), stimulus=0).mean("trial")
    w_a, w_b = late["weight"].values.T
    return {"w_a": w_a, "w_b": w_b, "chose_a": late["chose_a"].values}


def _reaction(settings: dict[str, Any], replicas: Any, seed: int, _: Progress) -> dict[str, Any]:
    task = _task(settings, replicas, seed, models.wong_wang_circuit())
    trials = task.reaction_time(COUPLING * 30 * (1 + settings["coherence"] * [1, -1]) * nA)
    outcomes = {"correct": trials["chose_a"], "decided": trials["decided"]}
    return {**outcomes, "time": trials["time"].to_numpy() * second}


PROTOCOLS = (
    Protocol(
        "choice-curve",
        "One trial of the decision circuit a replica.",
        {
            "dw": Setting(0.05, "w_A - w_B"),
            "mean_w": Setting(0.5, "mean of the two weights"),
            **_NOISE,
        },
        _choice,
    ),
    Protocol(
        "learning-curve",
        "Binary synapses under reward; means over the last two thirds of the trials.",
        {
            "pays_a": Setting(0.7, "probability that A is rewarded"),
            "pays_b": Setting(0.3, "probability that B is rewarded"),
            "p_plus": Setting(0.01, "probability of turning strong"),
            "p_minus": Setting(0.01, "probability of turning weak"),
            "explore": Setting(0.0, "share of random choices"),
            "trials": Setting(1500, "trials of 2 s"),
            **_NOISE,
        },
        _learning,
    ),
    Protocol(
        "reaction-time",
        "One reaction-time trial a replica, with the couplings of Wong and Wang (2006).",
        {"coherence": Setting(0.064, "as a fraction", fraction=True), **_NOISE},
        _reaction,
    ),
)
