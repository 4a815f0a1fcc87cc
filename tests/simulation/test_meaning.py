"""Text and calls mean what they say, or are refused."""

import numpy as np
import pytest

import distal as dl
from distal.units import ms, second
from helpers import simulate

PACER = dl.Model("v : 1", threshold="True", refractory=1 * ms)


def joined(synapse, target=PACER, rule=None, size=3):
    net = dl.Network()
    source, target = net.add("source", PACER, size=size), net.add("target", target, size=size)
    net.connect("link", source, target, synapse, rule or dl.OneToOne())
    return dl.Simulation(net, dt=0.1 * ms, seed=1)


@pytest.mark.parametrize("size", [3, 40])
def test_each_synapse_sees_the_noise_of_its_own_cell(size):
    cell = dl.Model("kick = xi/sqrt(ms) : 1/ms\ndv/dt = kick : 1")
    sim = joined(dl.Synapse("dseen/dt = kick_post : 1"), cell, size=size)
    sim.run(2 * ms)
    np.testing.assert_allclose(sim["link.seen"], sim["target.v"])
    assert len(np.unique(sim["target.v"])) == size
    with pytest.raises(dl.ArgumentError, match="drawn afresh"):
        sim["target.kick"]


@pytest.mark.parametrize("option", ["threshold", "update", "reset", "initial"])
def test_a_subexpression_with_the_name_of_an_option_has_its_own_draws(option):
    model = dl.Model(
        f"{option} = rand() : 1\nsame : 1",
        update=f"same += {option} == rand()",
        threshold=f"rand() != {option}",
        reset=f"same += {option} == rand()",
    )
    sim = simulate(model)
    assert sim.run(10 * ms).counts("cell") == 100 and sim["cell.same"] == 0


@pytest.mark.parametrize(
    ("synapse", "advice"),
    [
        (dl.Synapse("w : 1", on_pre="v = w; w += v"), "Write v_post"),
        (dl.Synapse("v_post : 1", on_pre="v_post += 1"), "hides the 'v' of 'target'"),
        (
            dl.Synapse("w : 1", parameters={"v_pre": 1}, on_pre="w += v_pre"),
            "hides the 'v' of 'source'",
        ),
    ],
)
def test_a_name_that_would_hide_a_cell_s_variable_is_refused(synapse, advice):
    with pytest.raises(dl.ModelError, match=advice):
        joined(synapse)


def test_a_trace_may_be_named_after_a_side_if_it_hides_nothing():
    sim = joined(dl.Synapse("a_pre : 1", on_pre="step = 2; a_pre += step"))
    sim.run(1 * ms)
    assert (sim["link.a_pre"] == 2).all()


def test_a_rule_that_picks_only_the_pairs_it_leaves_out_is_refused():
    def count(rule):
        net = dl.Network()
        net.connect("link", net.add("cells", PACER, size=5), "cells", dl.Synapse("w : 1"), rule)
        return len(dl.Simulation(net, dt=1 * ms).synapses("link"))

    with pytest.raises(dl.ArgumentError, match="self_connections=True"):
        count(dl.Where("i == j"))
    assert count(dl.Where("i == j", self_connections=True)) == 5
    assert [count(dl.Where(text)) for text in ("abs(i - j) < 2", "i > 9")] == [8, 0]


def test_only_a_level_has_to_be_crossed_again():
    def count(equations="", **options):
        return simulate(dl.Model(equations, **options)).run(1 * second).counts("cell").item()

    assert count(threshold="t > 50*ms", refractory=100 * ms) == 10
    assert abs(count("u : 1", update="u = randn()", threshold="u > 0") - 5000) < 200
    assert count("dv/dt = 1/ms : 1", threshold="v > 1", refractory=100 * ms) == 1


def test_a_held_variable_waits_for_rearm():
    text = "dv/dt = 1/ms : 1 (unless refractory)\ndwait/dt = -1/ms : 1"
    model = dl.Model(text, threshold="v > 0.95", reset="v = 0; wait = 3.95", rearm="wait < 0")
    assert simulate(model).run(100 * ms).counts("cell") == 20


def test_a_star_import_gives_the_units_and_nothing_else():
    names = {}
    exec("from distal.units import *", names)
    assert names.keys() - {"__builtins__"} == set(dl.units.NAMES)
