"""The COBAHH benchmark (Brette et al. 2007, J Comput Neurosci 23:349, benchmark 3).

4000 Hodgkin-Huxley cells with conductance synapses keep up irregular firing with no input.
"""

import matplotlib.pyplot as plt

import distal as dl
from distal.units import ms, mV, nS, pF, second

CELL = dl.Model(
    """
    dv/dt = (g_L*(E_L - v) + g_e*(E_e - v) + g_i*(E_i - v)
             + g_Na*m**3*h*(E_Na - v) + g_K*n**4*(E_K - v))/C : mV
    u = v/mV + 63 : 1
    dm/dt = (0.32*(13 - u)/(exp((13 - u)/4) - 1)*(1 - m)
             - 0.28*(u - 40)/(exp((u - 40)/5) - 1)*m)/ms : 1
    dh/dt = (0.128*exp((17 - u)/18)*(1 - h) - 4/(1 + exp((40 - u)/5))*h)/ms : 1
    dn/dt = (0.032*(15 - u)/(exp((15 - u)/5) - 1)*(1 - n) - 0.5*exp((10 - u)/40)*n)/ms : 1
    dg_e/dt = -g_e/(5*ms) : nS
    dg_i/dt = -g_i/(10*ms) : nS
    """,
    parameters={"C": 200 * pF, "g_L": 10 * nS, "g_Na": 20_000 * nS, "g_K": 6000 * nS}
    | {"E_L": -60 * mV, "E_Na": 50 * mV, "E_K": -90 * mV, "E_e": 0 * mV, "E_i": -80 * mV},
    initial={
        "v": "E_L + (5*randn() - 5)*mV",
        "g_e": "(40 + 15*randn())*nS",
        "g_i": "(200 + 120*randn())*nS",
    },
    threshold="v > -20*mV",
    refractory=3 * ms,
)
DURATION = 1 * second


def build(dt=0.1 * ms, **options):
    net = dl.Network()
    cells, wiring = net.add("cells", CELL, size=4000), dl.FixedProbability(0.02)
    net.connect("excite", cells[:3200], cells, dl.Synapse(on_pre="g_e_post += 6*nS"), wiring)
    net.connect("inhibit", cells[3200:], cells, dl.Synapse(on_pre="g_i_post += 67*nS"), wiring)
    record = ["cells.spikes", dl.Record("cells.v", neurons=[0, 1])]
    return dl.Simulation(net, dt=dt, record=record, **options)


def measure(sim):
    spikes = sim.spikes("cells").query("time > 0.2")
    intervals = spikes.groupby("neuron").time.diff().groupby(spikes.neuron)
    cv = (intervals.std(ddof=0) / intervals.mean())[intervals.count() >= 5].mean()
    return {"rate_hz": len(spikes) / 4000 / 0.8, "cv": cv}


def draw(sim):
    figure, (top, bottom) = plt.subplots(2, sharex=True, figsize=(9, 6), layout="constrained")
    dl.plot.raster(sim.spikes("cells").query("neuron < 200"), ax=top).set_xlabel("")
    dl.plot.traces(sim.results()["cells"]["v"], ax=bottom)
    top.set_title("COBAHH: {rate_hz:.1f} Hz, interval CV {cv:.2f}".format(**measure(sim)))
    return figure


if __name__ == "__main__":
    sim = build(seed=1)
    sim.run(DURATION)
    draw(sim).savefig("cobahh.png", dpi=150)
