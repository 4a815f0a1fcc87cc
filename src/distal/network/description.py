"""A network as plain values, for files."""

from typing import Any

from distal.equations import Model, Synapse
from distal.network import connectivity
from distal.network.network import Network
from distal.units import SECOND, attach

_RULES = {
    name: getattr(connectivity, name)
    for name in ("FixedOutdegree", "FixedProbability", "AllToAll", "OneToOne", "Pairs")
}


def describe(network: Network) -> dict[str, Any]:
    populations = {n: (p.model.arguments, p.size) for n, p in network.populations.items()}
    projections = {
        name: {
            "model": each.model.arguments,
            "ends": [(end.population.name, end.indices) for end in (each.source, each.target)],
            "rule": (type(each.rule).__name__, dict(vars(each.rule))),
            "delay": each.delay,
        }
        for name, each in network.projections.items()
    }
    return {"populations": populations, "projections": projections}


def rebuild(description: dict[str, Any]) -> Network:
    network = Network()
    for name, (arguments, size) in description["populations"].items():
        network.add(name, Model(**arguments), size)
    for name, each in description["projections"].items():
        source, target = (network.populations[group][cells] for group, cells in each["ends"])
        rule, delay = _RULES[each["rule"][0]](**each["rule"][1]), attach(each["delay"], SECOND)
        network.connect(name, source, target, Synapse(**each["model"]), rule, delay=delay)
    return network
