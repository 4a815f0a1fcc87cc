"""A network as plain values, for files."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal.equations import Model, Synapse
from distal.errors import ArgumentError
from distal.network.connectivity import Chunks, Connectivity, Ends, FixedIndegree
from distal.network.network import Network, Projection
from distal.network.pairwise import PairTable, PairText
from distal.units import SECOND, attach

_KINDS: list[Any] = [*Connectivity.__subclasses__(), FixedIndegree]
_RULES = {rule.__name__: rule for rule in _KINDS if rule.__module__ == Connectivity.__module__}
_BEHAVIOUR = ("pairs", "expected_count", "random")


@dataclass(frozen=True, eq=False)
class _Drawn(Connectivity):
    """Stands in for a user's own rule. A file holds no code, but it holds what the rule drew."""

    description: Any
    counts: NDArray[Any]
    """The synapses in each replica, or in all alike."""

    @property
    def random(self) -> bool:
        return len(self.counts) > 1

    def expected_count(self, ends: Ends) -> float:
        return float(self.counts.mean())

    def pairs(self, ends: Ends, generator: np.random.Generator) -> Chunks:
        raise ArgumentError(f"The wiring rule {self.description[0]!r} is not in the checkpoint.")


def is_own_rule(rule: Connectivity) -> bool:
    """Whether it takes the user's code to draw the synapses."""
    return _ready_kind(rule) is None


def _ready_kind(rule: Connectivity) -> Any:
    """A subclass that only picks the arguments of a ready rule draws as that rule does."""
    kind = next((kind for kind in type(rule).__mro__ if kind in _RULES.values()), None)
    same = kind and all(getattr(kind, name) is getattr(type(rule), name) for name in _BEHAVIOUR)
    return kind if same else None


def _rule(projection: Projection) -> Any:
    rule = projection.rule
    if isinstance(rule, _Drawn):
        return rule.description
    if kind := _ready_kind(rule):
        given = kind.arguments.fget(rule)
        wanted = inspect.signature(kind).parameters
        missing = {name: getattr(rule, name) for name in wanted if name not in given}
        return kind.__name__, {name: v for name, v in given.items() if name in wanted} | missing
    if projection.is_all_to_all and projection.model.sums:
        raise ArgumentError(
            f"{type(rule).__name__} derives from AllToAll but has wiring of its own, so the sums "
            f"of {projection.name!r} cannot be stored. Derive it from distal.network.Connectivity."
        )
    # These only tell one network from another, so what cannot be stored is left out.
    plain = {
        name: value
        for name, value in rule.arguments.items()
        if type(value) in (bool, int, float, str)
        or (type(value) is np.ndarray and not value.dtype.hasobject)
    }
    return f"own {type(rule).__name__}", plain


def describe(network: Network) -> dict[str, Any]:
    populations = {n: (p.model.arguments, p.size) for n, p in network.populations.items()}
    projections = {
        name: {
            "model": each.model.arguments,
            "ends": [(end.population.name, end.indices) for end in (each.source, each.target)],
            "rule": _rule(each),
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


def rebuild(description: dict[str, Any], counts: Mapping[str, NDArray[Any]]) -> Network:
    """`counts` gives the synapses that were drawn, by projection and then replica."""
    network = Network()
    for name, (arguments, size) in description["populations"].items():
        network.add(name, Model(**arguments), size)
    for name, each in description["projections"].items():
        source, target = (network.populations[group][cells] for group, cells in each["ends"])
        synapse, (kind, arguments) = Synapse(**each["model"]), each["rule"]
        rule = _RULES[kind](**arguments) if kind in _RULES else _Drawn(each["rule"], counts[name])
        options = {key: each[key] for key in ("delay", "initial")}
        network.connect(name, source, target, synapse, rule, **options)
    return network
