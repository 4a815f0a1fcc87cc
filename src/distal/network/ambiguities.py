"""Refuses text that reads as one thing and would mean another."""

from distal.errors import ArgumentError, ModelError
from distal.network.connectivity import Where
from distal.network.network import Network, Projection


def refuse_ambiguities(network: Network) -> None:
    for projection in network.projections.values():
        _refuse_hidden_cell_variables(projection)
        rule = projection.rule
        if isinstance(rule, Where) and rule.picks_only_excluded_pairs(projection.ends):
            raise ArgumentError(
                f"The rule of {projection.name!r} holds only where a cell would reach itself, and "
                "Where leaves those pairs out. Pass self_connections=True, or use dl.OneToOne()."
            )


def _refuse_hidden_cell_variables(projection: Projection) -> None:
    synapse = projection.model
    cells = {"pre": projection.source.population, "post": projection.target.population}
    for name in synapse.units.keys() - synapse.sums.keys():
        variable, _, side = name.rpartition("_")
        if side in cells and variable in cells[side].model.units:
            raise ModelError(
                f"The synapses of {projection.name!r} declare {name!r}, which hides the "
                f"{variable!r} of {cells[side].name!r}. Give theirs another name."
            )
    target = cells["post"]
    for statement in (each for listed in synapse.statements.values() for each in listed):
        name = statement.target
        if name not in synapse.units and name in target.model.variables:
            raise ModelError(
                f"{statement.value.where} of {projection.name!r}: this makes a temporary {name!r}, "
                f"and leaves that of {target.name!r} as it is. Write {name}_post to change the "
                "cell's, or give the temporary another name."
            )
