"""Ours: a circuit in which learned, delayed inhibition cancels a predicted reward.

    cue -> delay line -(plastic)-> striatum -(inhibits)-> vta -> dopamine
    US  -> striatum and vta

The US fires striatal cells just after one place in the delay line, and the dopamine that it
releases strengthens those synapses. Their inhibition then arrives with the US, or without it.
Learning stops when it cancels the US's dopamine.
"""

from distal import models
from distal.equations import Model, Synapse
from distal.network import AllToAll, FixedProbability, Network, OneToOne
from distal.tasks import Pulse
from distal.units import ms, mV, second, uM

LINKS, LINK_TIME, CELLS = 300, 5 * ms, 100
STEP = 1 * ms
CUE, US = Pulse("line.drive", 1, [0]), Pulse("us.drive", 1)

_RELAY = Model("drive : 1", threshold="drive > 0", reset="drive = 0")
_CELL = Model(
    """
    dv/dt = (bias + excitation - inhibition - v)/tau + 3*mV*sqrt(2/tau)*xi : mV
    dexcitation/dt = -excitation/tau_e : mV
    dinhibition/dt = -inhibition/(50*ms) : mV
    """,
    parameters={"bias": 0 * mV, "tau": 10 * ms, "tau_e": 10 * ms},
    threshold="v > 15*mV",
    reset="v = 0",
)
# Synapses see dopamine above or below its recent mean, so steady firing teaches nothing. It
# starts where the VTA's resting rate of 7 Hz holds it.
_DOPAMINE = Model(
    """
    dlevel/dt = -level/(200*ms) : uM
    dusual/dt = (level - usual)/(20*second) : uM
    d = level - usual : uM
    """,
    initial={"level": 0.57 * uM, "usual": 0.57 * uM},
)


def network() -> Network:
    net = Network()
    line, us = net.add("line", _RELAY, size=LINKS), net.add("us", _RELAY)
    striatum = net.add("striatum", _CELL.replace(parameters={"bias": 3 * mV}), size=CELLS)
    vta = net.add("vta", _CELL.replace(parameters={"bias": 9.5 * mV, "tau_e": 40 * ms}), size=CELLS)
    dopamine = net.add("dopamine", _DOPAMINE)
    onward, fixed = Synapse(on_pre="drive_post = 1"), models.static_synapse
    rule = models.dopamine_stdp("excitation", 0 * mV, 40 * mV, gain=20 * mV / (uM * second))
    net.connect("onward", line[:-1], line[1:], onward, OneToOne(), delay=LINK_TIME - STEP)
    net.connect("plastic", line, striatum, rule, FixedProbability(0.5))
    net.connect("teach", us, striatum, fixed("excitation", 22 * mV), AllToAll())
    net.connect("excite", us, vta, fixed("excitation", 8 * mV), AllToAll())
    net.connect("inhibit", striatum, vta, fixed("inhibition", 0.03 * mV), AllToAll())
    net.connect("release", vta, dopamine, fixed("level", 0.004 * uM), AllToAll())
    return net
