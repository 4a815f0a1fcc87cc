"""Populations and the synapses between them. Descriptions only."""

from distal.network.ambiguities import refuse_ambiguities
from distal.network.connectivity import (
    AllToAll,
    Connectivity,
    FixedIndegree,
    FixedOutdegree,
    FixedProbability,
    Matrix,
    OneToOne,
    Pairs,
    Where,
)
from distal.network.description import describe, is_own_rule, rebuild
from distal.network.network import Cells, Network, Population, Projection, indices
from distal.network.pairwise import PairTable, PairText

__all__ = [
    "AllToAll",
    "Cells",
    "Connectivity",
    "FixedIndegree",
    "FixedOutdegree",
    "FixedProbability",
    "Matrix",
    "Network",
    "OneToOne",
    "PairTable",
    "PairText",
    "Pairs",
    "Population",
    "Projection",
    "Where",
    "describe",
    "indices",
    "is_own_rule",
    "rebuild",
    "refuse_ambiguities",
]
