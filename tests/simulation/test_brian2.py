"""The same networks in Brian2: spike for spike without noise, and in distribution with it.

Brian2 stamps a spike at the start of its step, and holds a refractory variable one step less.
"""

import numpy as np
import pytest
from scipy import stats

import distal as dl
from distal.units import Hz, ms, mV, second
from helpers import simulate

b2 = pytest.importorskip("brian2", reason="install the 'brian' extra")
b2.prefs.codegen.target = "numpy"


def brian_spikes(cells, *others, seconds):
    monitor = b2.SpikeMonitor(cells)
    b2.Network(cells, monitor, *others).run(seconds * b2.second, namespace={})
    return np.stack([np.rint(monitor.t_[:] / 1e-4).astype(int) + 1, monitor.i[:]], axis=1)


def our_spikes(sim, seconds, name="cells"):
    return sim.run(seconds * second).spikes(name)[["step", "neuron"]].to_numpy()


def test_a_plastic_network_with_delays_spike_for_spike():
    generator = np.random.default_rng(1)
    pre, post = np.nonzero(generator.random((60, 60)) < 0.2)
    delays, drive = generator.integers(0, 50, len(pre)) / 10, generator.uniform(14, 24, 60)
    equations = "dv/dt = (drive + g - v)/(20*ms) : volt (unless refractory)\n"
    equations += "dg/dt = -g/(5*ms) : volt\ndrive : volt"
    spiking = {"threshold": "v > 15*mV", "reset": "v = 0*mV"}
    traces = "dx/dt = -x/(20*ms) : 1 (event-driven)\ndy/dt = -y/(30*ms) : 1 (event-driven)\n"
    traces += "dr/dt = (1 - r)/(100*ms) : 1 (event-driven)\nw : 1"
    rule = {
        "on_pre": "g_post += 8*mV*w*r; r *= 0.7; w = clip(w - 0.06*y, 0, 1); x += 1",
        "on_post": "w = clip(w + 0.08*x, 0, 1); y += 1",
    }

    cells = b2.NeuronGroup(60, equations, refractory=2.1 * b2.ms, method="exact", **spiking)
    synapses = b2.Synapses(cells, cells, traces, **rule)
    synapses.connect(i=pre, j=post)
    synapses.post.order = synapses.pre.order - 1
    cells.drive, synapses.delay, synapses.w, synapses.r = drive * b2.mV, delays * b2.ms, 0.5, 1
    expected = brian_spikes(cells, synapses, seconds=1)

    net = dl.Network()
    net.add(
        "cells",
        dl.Model(equations, initial={"drive": drive * mV}, refractory=2 * ms, **spiking),
        60,
    )
    synapse = dl.Synapse(traces, initial={"w": 0.5, "r": 1}, **rule)
    net.connect("loop", "cells", "cells", synapse, dl.Pairs(pre, post), delay=delays * ms)
    sim = dl.Simulation(net, dt=0.1 * ms, record="cells.spikes")
    assert len(expected) > 1500 and synapses.w[:].std() > 0.1
    np.testing.assert_array_equal(our_spikes(sim, 1), expected)
    np.testing.assert_allclose(sim["loop.w"][0], synapses.w[:], atol=1e-9)


@pytest.mark.parametrize("method", ["euler", "rk4"])
def test_adaptive_cells_with_gap_junctions_spike_for_spike(method):
    equations = """
        dv/dt = (0.04*v**2 + 5*v + 140 - u + 6 + i + gap)/ms : 1
        du/dt = 0.02*(0.2*v - u)/ms : 1
        gap : 1"""
    options = {"threshold": "v >= 30", "reset": "v = -65; u += 8", "method": method}
    junction, neighbours = "gap_post = 0.05*(v_pre - v_post) : 1 (summed)", "abs(i - j) == 1"

    cells = b2.NeuronGroup(6, equations, **options)
    cells.v = -65
    junctions = b2.Synapses(cells, cells, junction)
    junctions.connect(neighbours)
    expected = brian_spikes(cells, junctions, seconds=0.5)

    net = dl.Network()
    net.add("cells", dl.Model(equations, initial={"v": -65}, **options), 6)
    net.connect("gaps", "cells", "cells", dl.Synapse(junction), dl.Where(neighbours))
    assert len(expected) > 40
    np.testing.assert_array_equal(
        our_spikes(dl.Simulation(net, dt=0.1 * ms, record="cells.spikes"), 0.5), expected
    )


def intervals(spikes):
    """Each neuron's second interval, so that the values are independent."""
    order = np.lexsort(spikes.T)
    steps, neurons = spikes[order].T
    third = (
        np.unique(neurons, return_index=True)[1][np.bincount(neurons)[np.unique(neurons)] > 2] + 2
    )
    return steps[third] - steps[third - 1]


def test_white_noise_and_poisson_input_in_distribution():
    equations = "dv/dt = -v/(10*ms) + 4*mV*xi/sqrt(10*ms) : volt"
    options = {"threshold": "v > 15*mV", "reset": "v = 0*mV", "method": "euler"}
    b2.seed(1)
    cells = b2.NeuronGroup(3000, equations, **options)
    background = b2.PoissonInput(
        cells, "v", 1000, 3 * b2.Hz, 0.45 * b2.mV, when="before_thresholds"
    )
    expected = intervals(brian_spikes(cells, background, seconds=0.4))

    model = dl.Model(
        equations, parameters={"rate": 3000 * Hz}, update="v += 0.45*mV*poisson(rate*dt)", **options
    )
    sim = simulate(model, 3000, record="cell.spikes")
    assert stats.ks_2samp(intervals(our_spikes(sim, 0.4, "cell")), expected).pvalue > 1e-3
    sim["cell.rate"] = 3200 * Hz
    assert stats.ks_2samp(intervals(our_spikes(sim, 0.4, "cell")), expected).pvalue < 1e-3
