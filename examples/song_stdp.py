"""Competitive STDP (Song, Miller and Abbott 2000, Nat Neurosci 3:919, Fig. 2).

1000 Poisson inputs compete for one cell. Their weights part towards the two bounds, and fewer stay
strong when the inputs fire faster, which keeps the cell's own rate nearly the same.
"""

import matplotlib.pyplot as plt
import numpy as np

import distal as dl
from distal.units import Hz, ms, mV, second

# Conductances are in units of the leak. The 200 inhibitory inputs at 10 Hz are a background.
CELL = dl.Model(
    """
    dv/dt = (-70*mV - v + g_e*(0*mV - v) + g_i*(-70*mV - v))/(20*ms) : mV
    dg_e/dt = -g_e/(5*ms) : 1
    dg_i/dt = -g_i/(5*ms) : 1
    """,
    update="g_i += 0.05*poisson(200*10*Hz*dt)",
    initial={"v": -60 * mV},
    threshold="v > -54*mV",
    reset="v = -60*mV",
)
G_MAX = 0.015
DURATION = 1000 * second


def build(rates=(10,), **options):
    net = dl.Network()
    net.add("inputs", dl.models.poisson(), size=1000)
    net.add("cell", CELL)
    rule = dl.models.stdp("g_e", G_MAX, G_MAX, a_plus=0.005, a_minus=1.05 * 0.005)
    net.connect("plastic", "inputs", "cell", rule, dl.AllToAll())
    record = dl.Record("cell.firing_rate", every=10 * second)
    sim = dl.Simulation(net, dt=0.1 * ms, replicas=len(rates), record=record, **options)
    sim["inputs.rate"] = np.array(rates)[:, None] * Hz
    return sim


def measure(sim, replica=0):
    w, rate = sim["plastic.w"][replica] / G_MAX, sim.results()["cell"]["firing_rate"][replica]
    late = float(rate[len(rate) // 2 :].mean())
    return {
        "rate_hz": late,
        "mean_w": w.mean(),
        "strong": np.mean(w > 0.8),
        "weak": np.mean(w < 0.2),
    }


def draw(sim):
    figure, (*histograms, rates) = plt.subplots(1, 3, figsize=(11, 3.5), layout="constrained")
    labels = [f"inputs at {rate:g} Hz" for rate in sim["inputs.rate"][:, 0].m_as(Hz)]
    for replica, ax in enumerate(histograms):
        ax.hist(sim["plastic.w"][replica] / G_MAX, np.linspace(0, 1, 21), color=f"C{replica}")
        ax.set(xlabel="Weight / maximum", ylabel="Synapses", title=labels[replica])
    dl.plot.traces(sim.results()["cell"]["firing_rate"], rates).legend(labels)
    rates.set(ylabel="The cell's rate (Hz)", yscale="log")
    return figure


if __name__ == "__main__":
    sim = build((10, 40), seed=1)
    sim.run(DURATION)
    draw(sim).savefig("song_stdp.png", dpi=150)
