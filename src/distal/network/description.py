"""A network as plain values, for files."""

from typing import Any

from distal.equations import Model, Synapse
from distal.network.connectivity import Connectivity, FixedIndegree
from distal.network.network import Network, Projection
from distal.network.pairwise import PairTable, PairText
from distal.units import SECOND, attach

_KINDS: list[Any] = [*Connectivity.__subclasses__(), FixedIndegree]
_RULES = {rule.__name__: rule for rule in _KINDS}


def describe(network: Network) -> dict[str, Any]:
    populations = {n: (p.model.arguments, p.size) for n, p in network.populations.items()}
    projections = {
        name: {
            "model": each.model.arguments,
            "ends": [(end.population.name, end.indices) for end in (each.source, each.target)],
            "rule": (type(each.rule).__name__, each.rule.arguments),
            "delay": _delay(each),
            "initial": {variable: table.given() for variable, table in each.matrices.items()},
        }
        for name, each in network.projections.items()
    }
    return {"populations": populations, "projections": projections}


def _delay(projection: Projection) -> Any:
    delay = projection.delay
    if isinstance(delay, PairText):
        return delay.text
    return delay.given() if isinstance(delay, PairTable) else attach(delay, SECOND)


def rebuild(description: dict[str, Any]) -> Network:
    network = Network()
    for name, (arguments, size) in description["populations"].items():
        network.add(name, Model(**arguments), size)
    for name, each in description["projections"].items():
        source, target = (network.populations[group][cells] for group, cells in each["ends"])
        synapse, rule = Synapse(**each["model"]), _RULES[each["rule"][0]](**each["rule"][1])
        options = {key: each[key] for key in ("delay", "initial")}
        network.connect(name, source, target, synapse, rule, **options)
    return network
