import numpy as np
import pandas as pd
import pytest

import distal as dl
from conditioning import PAY, REWARD, learner, poke, pulse_steps, relays, steps
from distal.tasks import Pulse, Readout, cue_sequence, instrumental, pavlovian
from distal.units import ms, mV, second

STIMULI = {"tone": poke(0), "light": poke(1, 2), "smell": poke(3, 4, 5)}
ANSWERS = {"A": Readout("cells", range(4)), "B": Readout("cells", range(4, 8))}


def condition(sim, trials=30, stimuli=STIMULI, **options):
    options = {"rewarded": "tone", "reward": PAY, "readout": "cells"} | options
    return pavlovian(sim, stimuli, trials=trials, **options)


def train(sim, trials=30, stimulus=STIMULI["smell"], answers=ANSWERS, **options):
    options = {"target": "B", "reward": PAY, "interval": (2 * second, 3 * second)} | options
    return instrumental(sim, stimulus, answers, trials=trials, **options)


def cue(sim, trials=30, cues=STIMULI, **options):
    options = {"readout": "cells", "interval": (3 * second, 6 * second)} | options
    return cue_sequence(sim, cues, trials=trials, **options)


def test_the_pavlovian_table_tells_what_the_network_got():
    sim = relays()
    table = condition(sim, trials=600, yoked=[False, False, True, True], delay=70 * ms)
    for replica, own in table.groupby("replica"):
        assert own.trial.tolist() == list(range(1, 601))
        for neuron, name in ((0, "tone"), (1, "light"), (3, "smell")):
            assert pulse_steps(sim, "cells", replica, neuron) == steps(
                own.time[own.stimulus == name]
            )
        assert pulse_steps(sim, "payer", replica) == steps(own.reward_time)
        tone = own.stimulus == "tone"
        assert own.rewarded.sum() == tone.sum()
        hits = own.rewarded[tone].mean()
        assert hits == 1 if replica < 2 else hits == pytest.approx(1 / 3, abs=4 * 0.028)
    assert (table.response == table.stimulus.map({"tone": 1, "light": 2, "smell": 3})).all()
    assert set(steps(table.reward_time - table.time)) == {70}
    gaps = steps(table.groupby("replica").time.diff())
    assert (min(gaps), max(gaps)) == (100, 300)
    assert table.stimulus.value_counts().to_numpy() == pytest.approx(800, abs=4 * 23)


def test_instrumental_answers_ties_and_delays():
    sim = relays()
    # A beats B by 3 to 1, B beats A by 3 to 1, a tie, and A alone.
    pulse = Pulse("cells.drive", 1, [[0, 1, 2, 4], [0, 4, 5, 6], [0, 1, 4, 5], [0, 1, 2, 3]])
    table = train(sim, 2, pulse, target=["A", "B"], delay=(100 * ms, 400 * ms))
    assert table.A.tolist() == [3, 3, 1, 1, 2, 2, 4, 4]
    assert table.answer.fillna("none").tolist() == [*"AABB", "none", "none", *"AA"]
    assert table.correct.tolist() == table.rewarded.tolist() == [1, 0, 0, 1, 0, 0, 1, 0]
    assert steps(table.reward_time - table.time) == [220, 220, 120]
    for replica, own in table.groupby("replica"):
        assert pulse_steps(sim, "payer", replica) == steps(own.reward_time)


def test_yoked_rewards_ignore_the_answer():
    table = train(relays(), 200, target="A", yoked=[True, True, True, False], yoked_chance=0.3)
    assert not table.correct.any() and not table.rewarded[table.replica == 3].any()
    assert table.rewarded[table.replica < 3].mean() == pytest.approx(0.3, abs=4 * 0.019)


def test_cues_come_in_order_or_spread_out():
    sim = relays()
    table = cue(sim, cues=STIMULI | {"light": None}, unpaired=[False, False, False, True])
    assert table[list(STIMULI)].drop_duplicates().to_numpy().tolist() == [[1, 0, 3]]
    for replica, own in table.groupby("replica"):
        assert pulse_steps(sim, "cells", replica, 3) == steps(own.smell_time)
        gaps, length = own.smell_time - own.light_time, -own.tone_time.diff(-1)
        assert length.dropna().between(3, 6).all()
        if replica < 3:
            assert gaps.round(3).between(0.75, 1.25).all() and gaps.std() > 0.1
        else:
            assert (gaps - length / 3).abs().max() < 0.001


@pytest.mark.parametrize("task", [condition, train, cue])
def test_the_seed_alone_decides_a_replica(task):
    def rows(table, replica):
        own = table[table.replica == replica].drop(columns=["replica", "trial"])
        return own.reset_index(drop=True)

    together, other = task(relays()), relays(replicas=[9, 2, 7, 5])
    in_two_calls = pd.concat([task(other, 12), task(other, 18)])
    pd.testing.assert_frame_equal(rows(together, 2), rows(in_two_calls, 1))
    assert not rows(together, 2).equals(rows(together, 1))
    assert not together.equals(task(relays(seed=2)))


def test_pulses_with_lags_durations_and_a_value_for_each_replica():
    sim = relays()
    poke(0, 1, lags=[0, 7] * ms).give(sim, after=[10, 20, 30, 40] * ms)
    Pulse("cells.bias", [[1], [0], [1], [0]], [5], duration=3 * ms).give(sim, 2 * ms)
    sim.run(100 * ms)
    assert [pulse_steps(sim, "cells", 1, neuron) for neuron in (0, 1, 5)] == [[20], [27], []]
    assert pulse_steps(sim, "cells", 2, 5) == [2, 3, 4]


@pytest.mark.parametrize("task", [condition, train, cue])
def test_progress_ends_at_one(task):
    seen = []
    task(relays(), 4, progress=seen.append)
    assert seen == [0.25, 0.5, 0.75, 1]


def test_a_network_learns_the_rewarded_answer_and_a_yoked_one_does_not():
    answers = {"A": Readout("motor", range(20)), "B": Readout("motor", range(20, 40))}
    stimulus, yoked = Pulse("senses.v", 40 * mV, range(10)), np.arange(16) >= 8
    table = train(learner(), 120, stimulus, answers, reward=REWARD, yoked=yoked)
    table["yoked"] = yoked[table.replica]
    late = table[table.trial > 100].groupby("yoked").correct.mean()
    assert late[False] > 0.8 and late[True] < 0.65
    lines = dl.plot.learning_curve(table, by="yoked").lines
    assert [line.get_ydata()[-1] for line in lines] == pytest.approx(late.tolist())
    with pytest.raises(dl.ArgumentError, match="Did you mean 'correct'"):
        dl.plot.learning_curve(table, "corect")


@pytest.mark.parametrize(
    ("task", "options", "phrase"),
    [
        (condition, {"rewarded": "tones"}, "Did you mean 'tone'"),
        (condition, {"stimuli": [poke(0)]}, "must be a dict"),
        (condition, {"stimuli": {"tone": range(3)}}, "must be a dl.tasks.Pulse"),
        (condition, {"stimuli": {"tone": poke(8)}}, "Index 8 is outside"),
        (condition, {"stimuli": {"tone": poke()}}, "not empty"),
        (condition, {"reward": Pulse("payer.drve", 1)}, "Did you mean 'payer.drive'"),
        (condition, {"reward": Pulse("payer.drive", 1 * mV)}, "has the unit mV"),
        (condition, {"reward": Pulse("payer.drive", np.nan)}, "finite"),
        (condition, {"reward": Pulse("payer.drive", [1, 0, 1, 0])}, "ambiguous"),
        (condition, {"reward": Pulse("payer.drive", [[1], [0]])}, r"\(4, 1\)"),
        (condition, {"readout": "cell"}, "Did you mean 'cells'"),
        (condition, {"readout": range(3)}, "Readout"),
        (condition, {"trials": 0}, "trials must be"),
        (condition, {"interval": 10 * ms}, "shorten the window"),
        (condition, {"interval": (3 * second, 1 * second)}, "shortest time first"),
        (condition, {"delay": 1}, "no unit"),
        (condition, {"delay": -1 * ms}, "not negative"),
        (condition, {"delay": [1, 2, 3] * ms}, "one a replica"),
        (condition, {"delay": [1 * ms] * 4}, "a pair"),
        (condition, {"window": 0.5 * ms}, "multiple of dt"),
        (condition, {"window": 0}, "positive"),
        (condition, {"yoked": [0, 1]}, "True or False"),
        (train, {"target": "C"}, "Unknown answer 'C'"),
        (train, {"target": ["A", "B"]}, "2 names for 30 trials"),
        (train, {"answers": {"B": "cells"}}, "at least 2"),
        (train, {"answers": {"B": "cells", "correct": "cells"}}, "Rename"),
        (train, {"yoked_chance": 65}, "from 0 to 1"),
        (cue, {"interval": 2 * second}, "do not fit"),
        (cue, {"cues": {"a": None, "a_time": None}}, "Rename"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(task, options, phrase):
    sim = relays()
    with pytest.raises(dl.DistalError, match=phrase):
        task(sim, **options)
    assert not sim.t.magnitude.any() and not sim.run(5 * second).counts("cells").any()


@pytest.mark.parametrize(
    ("variable", "phrase"), [("dopamine.d", "subexpression"), ("plastic.w", "made of synapses")]
)
def test_a_reward_that_cannot_be_given_is_refused_before_it_is_earned(variable, phrase):
    sim, answers = learner(), {"A": "motor", "B": "senses"}
    with pytest.raises(dl.ArgumentError, match=phrase):
        train(sim, 1, Pulse("senses.v", 0), answers, reward=Pulse(variable, 0))
    assert not sim.t.magnitude.any()


def test_a_network_is_not_a_simulation():
    with pytest.raises(dl.ArgumentError, match=r"needs a dl\.Simulation"):
        condition(dl.Network())
