"""Tells a threshold that a potential crosses from one that simply says when to fire."""

from sympy import Expr, Symbol

from distal.compiler.model.names import Names
from distal.compiler.model.symbols import is_draw
from distal.equations import Place, Role, role_of


def is_crossing(names: Names, group: str, threshold: Expr) -> bool:
    """Whether the cell should fire once, and not again until the threshold has been false."""
    if names.statements[group]["reset"]:
        return False
    read = names.current(threshold).free_symbols
    variables = [s for s in read if Place.of(s).group and role_of(s) is Role.USER]
    variables = [s for s in variables if not names.is_constant(s)]
    if any(map(is_draw, read)) or any(_is_drawn_afresh(names, s) for s in variables):
        return False
    # A clock or a switch with a refractory time is a pacemaker.
    has_level = any(names.number_type(variable) == "real" for variable in variables)
    return has_level or names.refractory_time(group) is None


def _is_drawn_afresh(names: Names, variable: Symbol) -> bool:
    """Whether each step's `update` makes it from a random number, and not from its old value."""
    values: dict[Symbol, set[Symbol]] = {}
    for target, value in names.statements[Place.of(variable).group]["update"]:
        read = names.current(value).free_symbols
        values[target] = set().union(*(values.get(symbol, {symbol}) for symbol in read))
    sources = values.get(variable, {variable})
    return variable not in sources and any(map(is_draw, sources))
