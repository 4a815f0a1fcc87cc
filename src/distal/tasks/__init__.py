"""Protocols that take many replicas of a network through trials."""

from distal.tasks import weather
from distal.tasks.cue_sequence import cue_sequence
from distal.tasks.gymnasium_bridge import GymnasiumBridge
from distal.tasks.instrumental import instrumental
from distal.tasks.pavlovian import pavlovian
from distal.tasks.ports import Pulse, Readout
from distal.tasks.two_choice import Choices, TwoChoice, input_currents

__all__ = [
    "Choices",
    "GymnasiumBridge",
    "Pulse",
    "Readout",
    "TwoChoice",
    "cue_sequence",
    "input_currents",
    "instrumental",
    "pavlovian",
    "weather",
]
