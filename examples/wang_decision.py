"""Wang's spiking decision circuit (2002, Neuron 36:955), beside the reduced one derived from it.

Two pools of 240 cells compete through shared inhibition. One ramps up during the stimulus, and
stays active after it. Every cell reaches every other, but a synapse's gate depends only on its
source, so the gates live in the cells and each sum over synapses costs no more than the cells do.
"""

import matplotlib.pyplot as plt
import numpy as np

import distal as dl
from distal.units import Hz, ms, nA, nS, pF, second

MEMBRANE = """
    dv/dt = (g_L*(-70*mV - v) - (g_ext*s_ext + g_ampa*ampa + g_nmda*nmda*unblocked)*v
             - g_gaba*gaba*(v + 70*mV))/C : mV (unless refractory)
    unblocked = 1/(1 + exp(-0.062*v/mV)/3.57) : 1
    ds_ext/dt = -s_ext/(2*ms) : 1
    ampa : 1
    nmda : 1
    gaba : 1
    stimulus : Hz
"""
COMMON = {
    "update": "s_ext += poisson((2400*Hz + stimulus)*dt)",
    "initial": {"v": "-55*mV + 4*mV*rand()"},
    "threshold": "v > -50*mV",
    "reset": "v = -55*mV",
}
PYRAMIDAL = dl.Model(
    MEMBRANE
    + """
    ds_ampa/dt = -s_ampa/(2*ms) : 1
    dx/dt = -x/(2*ms) : 1
    ds_nmda/dt = -s_nmda/(100*ms) + 0.5*x*(1 - s_nmda)/ms : 1
    """,
    parameters={"C": 500 * pF, "g_L": 25 * nS, "g_ext": 2.1 * nS}
    | {"g_ampa": 0.05 * nS, "g_nmda": 0.165 * nS, "g_gaba": 1.3 * nS},
    refractory=2 * ms,
    **COMMON,
)
INTERNEURON = dl.Model(
    MEMBRANE + "ds_gaba/dt = -s_gaba/(5*ms) : 1",
    parameters={"C": 200 * pF, "g_L": 20 * nS, "g_ext": 1.62 * nS}
    | {"g_ampa": 0.04 * nS, "g_nmda": 0.13 * nS, "g_gaba": 1.0 * nS},
    refractory=1 * ms,
    **COMMON,
)
GLUTAMATE = dl.Synapse(
    "ampa_post = w*s_ampa_pre : 1 (summed)\nnmda_post = w*s_nmda_pre : 1 (summed)",
    parameters={"w": 1},
)
GABA = dl.Synapse("gaba_post = s_gaba_pre : 1 (summed)")
POOLS = {"A": slice(0, 240), "B": slice(240, 480), "rest": slice(480, 1600)}
W_PLUS = 1.7
W_MINUS = 1 - 0.15 * (W_PLUS - 1) / 0.85
ONSET, OFFSET, DURATION = 0.5 * second, 1.5 * second, 3 * second


def build(coherence=0.512, **options):
    net, everyone = dl.Network(), dl.AllToAll()
    cells, inhibitory = net.add("cells", PYRAMIDAL, 1600), net.add("inhibitory", INTERNEURON, 400)
    for name, group, gates in (
        ("glutamate", cells, "s_ampa_post += 1; x_post += 1"),
        ("gaba", inhibitory, "s_gaba_post += 1"),
    ):
        net.connect(name, group, group, dl.Synapse(on_pre=gates), dl.OneToOne(), delay=0.5 * ms)
    for source in POOLS:
        for target in "AB":
            rule = GLUTAMATE.replace(parameters={"w": W_PLUS if source == target else W_MINUS})
            net.connect(
                f"{source}_{target}", cells[POOLS[source]], cells[POOLS[target]], rule, everyone
            )
    net.connect("all_rest", cells, cells[POOLS["rest"]], GLUTAMATE, everyone)
    net.connect("all_inhibitory", cells, inhibitory, GLUTAMATE, everyone)
    net.connect("inhibitory_all", inhibitory, cells, GABA, everyone)
    net.connect("inhibitory_inhibitory", inhibitory, inhibitory, GABA, everyone)
    rates = [
        dl.Record("cells.firing_rate", neurons=POOLS[k], every=50 * ms, average="neuron", label=k)
        for k in "AB"
    ]
    sim = dl.Simulation(net, dt=0.1 * ms, record=["cells.spikes", *rates], **options)
    # Each pool's extra input is drawn afresh every 50 ms while the stimulus is on.
    drawn = sim.random("stimulus").normal(
        [[[40 + 40 * coherence, 40 - 40 * coherence]]], 4, (20, 2)
    )
    frames = np.pad(np.maximum(drawn, 0).repeat(240, axis=2), [(0, 0), (10, 1), (0, 1120)])
    sim.play("cells.stimulus", frames * Hz, every=50 * ms)
    return sim


def reduced(coherence=0.512, **options):
    """The two-variable circuit of Wong and Wang (2006), on the same trial."""
    parameters = {"J_ex": 0.2609 * nA, "J_in": 0.0497 * nA, "I0": 0.3255 * nA, "tau_s": 100 * ms}
    circuit = dl.models.decision_circuit(**parameters).replace(initial={"s_a": 0.1, "s_b": 0.1})
    net = dl.Network()
    net.add("cells", circuit)
    rates = [
        dl.Record(f"cells.rate_{k.lower()}", every=50 * ms, average="time", label=k) for k in "AB"
    ]
    sim = dl.Simulation(net, dt=0.1 * ms, record=rates, **options)
    for name, sign in (("cells.stimulus_a", 1), ("cells.stimulus_b", -1)):
        sim.schedule(name, set=5.2e-4 * 30 * (1 + sign * coherence) * nA, after=ONSET)
        sim.schedule(name, set=0, after=OFFSET)
    return sim


def measure(sim):
    """The favoured pool's mean rate before, late in and long after the stimulus."""
    rate = sim.results()["cells"]["A"]
    spans = {"rest_hz": (0.2, 0.5), "stimulus_hz": (1.3, 1.5), "memory_hz": (2.5, 3)}
    found = {name: float(rate.sel(time=slice(*span)).mean()) for name, span in spans.items()}
    return found | {"loser_hz": float(sim.results()["cells"]["B"].sel(time=slice(2.5, 3)).mean())}


def draw(spiking, rates):
    figure, axes = plt.subplots(1, 3, figsize=(12, 3.8), sharex=True, layout="constrained")
    dl.plot.raster(spiking.spikes("cells").query("neuron < 480 and neuron % 4 == 0"), ax=axes[0])
    axes[0].set_title("One trial: pool A below, pool B above")
    for ax, sim, title in (
        (axes[1], spiking, "Spiking circuit"),
        (axes[2], rates, "Reduced circuit"),
    ):
        for pool, colour in (("A", "C0"), ("B", "C1")):
            rate = sim.results()["cells"][pool].squeeze()
            ax.plot(rate.time, rate.T, color=colour, linewidth=0.8)[0].set_label(f"pool {pool}")
        ax.axvspan(ONSET.m, OFFSET.m, color="0.93", zorder=0, label="stimulus")
        ax.set(title=title, xlabel="Time (s)", ylabel="Rate (Hz)", ylim=(0, 55))
        ax.legend(frameon=False)
    return figure


if __name__ == "__main__":
    sims = build(seed=1, replicas=6), reduced(seed=1, replicas=6)
    for sim in sims:
        sim.run(DURATION)
    draw(*sims).savefig("wang_decision.png", dpi=150)
