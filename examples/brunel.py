"""Brunel's balanced network (2000, J Comput Neurosci 8:183, model A and Fig. 8).

One network of 12,500 cells is regular or irregular, and synchronous or not, depending on the
strength of inhibition `g` and on the external `drive`. Each regime is a replica here.
"""

import matplotlib.pyplot as plt
import numpy as np

import distal as dl
from distal.units import Hz, ms, mV, second

REGIMES = {
    "synchronous, regular": (3, 2),
    "synchronous, irregular, fast": (6, 4),
    "asynchronous, irregular": (5, 2),
    "synchronous, irregular, slow": (4.5, 0.9),
}
# The drive is in units of the input rate that brings the mean potential to threshold.
CELL = dl.Model(
    "dv/dt = -v/tau : mV (unless refractory)",
    update="v += J*poisson(drive*theta/(J*tau)*dt)",
    parameters={"tau": 20 * ms, "theta": 20 * mV, "J": 0.1 * mV, "drive": 2},
    initial={"v": "theta*rand()"},
    threshold="v > theta",
    reset="v = 10*mV",
    refractory=2 * ms,
)
DURATION = 1 * second


def build(regimes=("asynchronous, irregular",), **options):
    net = dl.Network()
    cells, wiring = net.add("cells", CELL, size=12_500), dl.FixedIndegree
    excite = dl.Synapse(on_pre="v_post += 0.1*mV")
    inhibit = dl.Synapse(on_pre="v_post -= g*0.1*mV", parameters={"g": 5})
    net.connect("excite", cells[:10_000], cells, excite, wiring(1000), delay=1.5 * ms)
    net.connect("inhibit", cells[10_000:], cells, inhibit, wiring(250), delay=1.5 * ms)
    record = [
        dl.Record("cells.spikes", neurons=range(50)),
        dl.Record("cells.firing_rate", every=0.5 * ms, average="neuron"),
    ]
    sim = dl.Simulation(net, dt=0.1 * ms, replicas=len(regimes), record=record, **options)
    settings = np.array([REGIMES[name] for name in regimes])
    sim["inhibit.g"], sim["cells.drive"] = settings[:, :1], settings[:, 1:]
    return sim


def measure(sim, replica=0):
    rate = sim.results()["cells"]["firing_rate"][replica, 400:].values
    power = abs(np.fft.rfft(rate - rate.mean())) ** 2
    peak = np.fft.rfftfreq(len(rate), 0.0005)[power.argmax()] * Hz
    return {"rate_hz": rate.mean(), "peak_hz": peak.m_as(Hz), "synchrony": rate.std() / rate.mean()}


def draw(sim):
    figure, axes = plt.subplots(4, 2, sharex=True, figsize=(11, 8), layout="constrained")
    rates = sim.results()["cells"]["firing_rate"].sel(time=slice(0.8, 1))
    for replica, name in enumerate(REGIMES):
        top, bottom = axes[replica // 2 * 2 :, replica % 2][:2]
        dl.plot.raster(sim.spikes("cells").query("time > 0.8"), replica, top).set_xlabel("")
        dl.plot.traces(rates[replica], bottom).set(ylabel="Rate (Hz)", ylim=(0, None))
        top.set_title(f"{name}: {measure(sim, replica)['rate_hz']:.1f} Hz")
    return figure


if __name__ == "__main__":
    sim = build(REGIMES, seed=1)
    sim.run(DURATION)
    draw(sim).savefig("brunel.png", dpi=150)
