"""Populations and the synapses between them. Descriptions only."""

from distal.network.connectivity import (
    AllToAll,
    Connectivity,
    FixedOutdegree,
    FixedProbability,
    OneToOne,
    Pairs,
)
from distal.network.description import describe, rebuild
from distal.network.network import Cells, Network, Population, Projection, indices

__all__ = [
    "AllToAll",
    "Cells",
    "Connectivity",
    "FixedOutdegree",
    "FixedProbability",
    "Network",
    "OneToOne",
    "Pairs",
    "Population",
    "Projection",
    "describe",
    "indices",
    "rebuild",
]
