import sys

import gymnasium
import numpy as np
import pandas as pd
import pytest

import distal as dl
from conditioning import PAY, REWARD, learner, pulse_steps, relays, steps
from distal.tasks import GymnasiumBridge, Pulse
from distal.units import ms, mV, second


def bridge(sim, environment="CartPole-v1", **options):
    ports = {"stimulus": Pulse("cells.drive", 1), "readout": "cells", "reward": PAY}
    return GymnasiumBridge(sim, environment, **ports | {"interval": 50 * ms} | options)


def lake():
    """The goal lies to the right of one start and to the left of the other."""
    return gymnasium.make("FrozenLake-v1", desc=["HSGSH"], is_slippery=False)


def test_the_network_learns_the_lake_and_a_yoked_one_does_not():
    options = {"stimulus": Pulse("senses.v", 40 * mV), "readout": "motor", "reward": REWARD}
    options |= {"interval": 2 * second, "delay": 200 * ms, "yoked_to": [*range(8)] * 2}
    with bridge(learner(), lake, **options) as agent:
        table = agent.run(300)
    received = table.pivot(index="replica", columns="step", values="received").to_numpy()
    assert (received[:8] == received[8:]).all()
    ends = table[table.terminated & (table.step > 250)]
    success = ends.groupby(ends.replica >= 8).reward.mean()
    assert success[False] > 0.85 and success[True] < 0.7


def test_the_table_replays_in_gymnasium_and_matches_the_spikes():
    sim = relays()
    table = bridge(sim, delay=5 * ms).run(120)
    seeds = relays().random("gymnasium seeds").integers(2**32)
    for replica, own in table.groupby("replica"):
        environment = gymnasium.make("CartPole-v1")
        observation, episode = environment.reset(seed=int(seeds[replica]))[0], 1
        for row in own.itertuples():
            assert (row.observation == observation).all() and row.episode == episode
            left, right = (observation > 0).reshape(2, 2).sum(axis=1)
            assert left == right or row.action == (right > left)
            observation, reward, terminated, _, _ = environment.step(row.action)
            assert (row.reward, row.terminated) == (reward, terminated)
            if terminated:
                observation, episode = environment.reset()[0], episode + 1
        assert episode > 1
        assert pulse_steps(sim, "payer", replica) == steps(own.time + 0.025)


def test_ties_are_broken_evenly():
    table = bridge(relays(), lake, encode=lambda observation: [0]).run(100)
    assert table.action.value_counts().to_numpy() == pytest.approx([100] * 4, abs=4 * 8.7)


def test_the_seed_alone_decides_a_replica():
    together, agent = bridge(relays()).run(40), bridge(relays(replicas=[9, 2, 7, 5]))
    parts = pd.concat([agent.run(15), agent.run(25)])
    first, second, other = (
        np.stack(table[table.replica == replica].observation)
        for table, replica in ((together, 2), (parts, 1), (together, 1))
    )
    assert (first == second).all() and (first != other).any()
    assert parts[parts.replica == 1].step.tolist() == list(range(1, 41))


def test_continuous_actions_and_negative_rewards():
    sim = relays()
    coding = {"encode": lambda seen: seen[:2], "decode": lambda counts: counts[:1] * 2.0 - 1}
    table = bridge(sim, "Pendulum-v1", **coding).run(5)
    assert [a[0] for a in table.action] == [1 if seen[0] > 0 else -1 for seen in table.observation]
    assert (table.reward < 0).all()
    assert sim["payer.total"][:, 0] == pytest.approx(table.groupby("replica").reward.sum())


SHARED = lake()


@pytest.mark.parametrize(
    ("environment", "options", "phrase"),
    [
        ("CartPol-v1", {}, "cannot make"),
        (SHARED, {}, "of its own"),
        (lambda: SHARED, {}, "of its own"),
        (lake, {}, "5 numbers"),
        ("Pendulum-v1", {}, "not Discrete"),
        ("MountainCar-v0", {}, "3 actions"),
        ("CartPole-v1", {"yoked_to": [0, 0]}, "each of the 4"),
        ("CartPole-v1", {"encode": lambda seen: [np.nan]}, "finite"),
        ("CartPole-v1", {"encode": 3}, "must be a function"),
    ],
)
def test_bad_input(environment, options, phrase):
    with pytest.raises(dl.ArgumentError, match=phrase):
        bridge(relays(), environment, **options)


def test_without_the_extra_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    with pytest.raises(dl.DistalError, match=r"distal\[gymnasium\]"):
        bridge(relays())
