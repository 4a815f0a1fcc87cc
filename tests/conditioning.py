"""Two networks for the tests of tasks: one that only logs its inputs, and one that learns."""

import distal as dl
from distal.tasks import Pulse
from distal.units import ms, mV, second, uM

PAY = Pulse("payer.drive", 1)
REWARD = Pulse("dopamine.phasic", 0.5 * uM)


def relays(replicas=4, seed=1):
    """A cell fires once in the step of a pulse, so recorded spikes show what a task really did."""
    relay = dl.Model(
        "drive : 1\nlatest : 1\ntotal : 1",
        parameters={"bias": 0},
        update="latest = drive + bias; total += drive; drive = 0",
        threshold="latest > 0",
        reset="latest = 0",
    )
    net = dl.Network()
    net.add("cells", relay, size=8)
    net.add("payer", relay)
    record = ["cells.spikes", "payer.spikes"]
    return dl.Simulation(net, dt=1 * ms, seed=seed, replicas=replicas, record=record)


def poke(*neurons, **options):
    return Pulse("cells.drive", 1, neurons, **options)


def pulse_steps(sim, population, replica, neuron=0):
    """Spikes are stamped with the end of the step whose start the pulse came at."""
    spikes = sim.spikes(population).query("replica == @replica and neuron == @neuron")
    return (spikes.step - 1).tolist()


def steps(seconds):
    return (1000 * seconds.dropna()).round().astype(int).tolist()


def learner():
    """Sixteen replicas of 50 sensory cells, with plastic synapses onto 40 motor cells."""
    cell = dl.Model(
        "dv/dt = (g - v)/(10*ms) + 4*mV*sqrt(2/(10*ms))*xi : mV\ndg/dt = -g/(5*ms) : mV",
        threshold="v > 15*mV",
        reset="v = 0",
    )
    net = dl.Network()
    senses, motor = net.add("senses", cell, size=50), net.add("motor", cell, size=40)
    net.add("dopamine", dl.models.dopamine(tonic=0 * uM))
    rule = dl.models.dopamine_stdp("g", 3 * mV, 8 * mV, gain=3 * mV / (uM * second))
    net.connect("plastic", senses, motor, rule, dl.AllToAll())
    return dl.Simulation(net, dt=1 * ms, seed=1, replicas=16)
