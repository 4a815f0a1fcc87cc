"""Protocols that take many replicas of a network through trials."""

from distal.tasks import weather
from distal.tasks.two_choice import Choices, TwoChoice, input_currents

__all__ = ["Choices", "TwoChoice", "input_currents", "weather"]
