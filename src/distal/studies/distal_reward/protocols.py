"""This study's experiments with their settings open. Each replica is one network."""

from typing import Any

import numpy as np

from distal import tasks
from distal.network import Network
from distal.simulation import Simulation
from distal.studies.distal_reward import cortex, dopamine_shift, instrumental, pavlovian
from distal.studies.distal_reward.pairings import PairingTask
from distal.studies.experiment import Progress
from distal.studies.runnable import Protocol, Setting
from distal.units import mV, second, uM

_GAIN = mV / (uM * second)
_RULE = {
    "gain": Setting(10 * _GAIN, "learning gain"),
    "a_minus": Setting(1.5, "depression, relative to potentiation"),
    "tau_c": Setting(1.0 * second, "how long eligibility lasts"),
}
_REWARD = {"reward": Setting(cortex.REWARD, "dopamine for each reward")}


def _simulation(net: Network, settings: dict[str, Any], replicas: Any, seed: int) -> Simulation:
    sim = Simulation(net, seed=seed, replicas=replicas)
    for name in _RULE:
        sim[f"plastic.{name}"] = settings[name]
    return sim


def _factors(settings: dict[str, Any]) -> Any:
    return (settings["reward"] / cortex.REWARD).m_as("")[:, 0]


def _one_synapse(settings: dict[str, Any], replicas: Any, seed: int, progress: Progress) -> Any:
    sim, seconds = _simulation(cortex.network(), settings, replicas, seed), settings["seconds"]
    task = PairingTask(sim, 0 * mV, _factors(settings), seconds)
    for done in range(seconds):
        task.run_a_second()
        progress(done / seconds)
    others = sim["plastic.w"].mean(axis=1)
    return {
        "weight": task.weight() * mV,
        "mean_weight": others,
        "pairings": task.pairings.sum(axis=1),
    }


def _pavlovian(settings: dict[str, Any], replicas: Any, seed: int, progress: Progress) -> Any:
    sim = _simulation(cortex.network(), settings, replicas, seed)
    sets = pavlovian.draw_sets(sim)
    tasks.pavlovian(
        sim,
        {name: cortex.stimulus(cells) for name, cells in sets.items()},
        rewarded="S1",
        reward=cortex.reward(_factors(settings)),
        readout="cells",
        trials=settings["trials"],
        progress=progress,
    )
    weights, of_s1 = cortex.weights(sim), list(map(np.isin, cortex.ends(sim)[0], sets["S1"]))
    return {
        "s1_weight": weights.mean(axis=1, where=of_s1) * mV,
        "mean_weight": weights.mean(axis=1) * mV,
    }


def _instrumental(settings: dict[str, Any], replicas: Any, seed: int, progress: Progress) -> Any:
    trials, groups = settings["trials"], instrumental.GROUPS
    table = tasks.instrumental(
        _simulation(cortex.network(), settings, replicas, seed),
        cortex.stimulus(groups["S"]),
        {name: tasks.Readout("cells", groups[name]) for name in "AB"},
        target=["A"] * trials + ["B"] * trials,
        reward=cortex.reward(_factors(settings)),
        trials=2 * trials,
        delay=(settings["shortest_delay"][:, 0], instrumental.DELAYS[1]),
        progress=progress,
    )
    correct = table["correct"].to_numpy().reshape(-1, 2, trials)[..., trials // 2 :].mean(axis=2)
    return {"correct_on_a": correct[:, 0], "correct_on_b": correct[:, 1]}


def _dopamine_shift(settings: dict[str, Any], replicas: Any, seed: int, progress: Progress) -> Any:
    sim, phases = (
        _simulation(dopamine_shift.network(), settings, replicas, seed),
        dopamine_shift.PHASES,
    )
    dopamine_shift.make_us_innate(sim)
    for number, names in enumerate(phases):
        cues = {name: dopamine_shift.CUES[name] for name in names}
        table = tasks.cue_sequence(
            sim, cues, readout=dopamine_shift.VTAP, trials=settings["trials"]
        )
        progress((number + 1) / len(phases))
    late = table.groupby("replica").tail(dopamine_shift.LAST_TRIALS).groupby("replica")
    return {f"{name}_response": late[name].mean() for name in phases[-1]}


PROTOCOLS = (
    Protocol(
        "one-synapse",
        "Rewards follow the pairings at one synapse.",
        {**_RULE, **_REWARD, "seconds": Setting(3600, "duration")},
        _one_synapse,
    ),
    Protocol(
        "pavlovian",
        "One of 100 stimuli is rewarded.",
        {**_RULE, **_REWARD, "trials": Setting(18_000, "stimuli, 0.2 s apart on average")},
        _pavlovian,
    ),
    Protocol(
        "instrumental",
        "Answer A is rewarded, then B; the share correct in each phase's second half.",
        _RULE
        | {"gain": _RULE["gain"]._replace(default=instrumental.GAIN * _GAIN)}
        | {"a_minus": _RULE["a_minus"]._replace(default=instrumental.A_MINUS)}
        | {"shortest_delay": Setting(instrumental.DELAYS[0], "of the reward; the longest is 1 s")}
        | {**_REWARD, "trials": Setting(400, "trials of 10 s in each phase")},
        _instrumental,
    ),
    Protocol(
        "dopamine-shift",
        "The dopamine cells' response to each cue, at the end of the third phase.",
        {**_RULE, "trials": Setting(100, "trials in each phase")},
        _dopamine_shift,
    ),
)
