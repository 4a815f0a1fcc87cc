"""The symbols and functions that the compiler adds to those of a user's text."""

from collections.abc import Iterable

from sympy import Expr, Symbol

from distal.equations import Place, Role, role_of
from distal.equations import functions as fn

START, MIDDLE, END = (Place.own("", Role.TIME, part).symbol for part in ("start", "middle", "end"))
ELAPSED = Place.own("", Role.ELAPSED).symbol
STEPS_PER_SECOND = Place.own("", Role.RATE).symbol
AMOUNT, REPLACES = (Place.own("", Role.GIVEN, part).symbol for part in ("amount", "replaces"))
"""Of a scheduled change."""
INDEX, WAIT, ARMED = (Place.own("", role).name for role in (Role.INDEX, Role.WAIT, Role.ARMED))
SPIKE_COUNT = "spike_count"
SIDES = ("pre", "post")

finite = fn.define("finite", lambda x: abs(x) < float("inf"), boolean=True)
tainted = fn.define("tainted", lambda x, other: x + 0 * other)
"""x, or NaN if the other is not finite."""
narrowed = fn.define("narrowed", lambda x: x)
"""The same number in the simulation's own precision."""
exprel2 = fn.define("exprel2", None)
"""(exp(x) - 1 - x) / x^2."""
NEVER = fn.equal(0, 1)


def any_of(conditions: Iterable[Expr]) -> Expr:
    result = NEVER
    for condition in conditions:
        result = condition if result is NEVER else fn.either(result, condition)
    return result


def is_draw(symbol: Symbol) -> bool:
    return role_of(symbol) in (Role.UNIFORM, Role.NORMAL)


def noises_in(expression: Expr) -> set[Symbol]:
    return {symbol for symbol in expression.free_symbols if role_of(symbol) is Role.NOISE}


def normal_for(noise: Symbol, number: int = 0) -> Symbol:
    """The first is the noise's own integral over the step, divided by the root of the step."""
    group, name, side = Place.of(noise)
    return Place.own(group, Role.NORMAL, name, number)._replace(side=side).symbol


def ordered(symbols: Iterable[Symbol]) -> list[Symbol]:
    """Sets iterate in a different order in each process; generated code must not."""
    return sorted(symbols, key=lambda symbol: symbol.name)


def on_side(expression: Expr, group: str, side: str) -> Expr:
    """An expression of one population, as seen from the "pre" or "post" end of a synapse."""
    places = (Place.of(symbol) for symbol in expression.free_symbols)
    own = (place for place in places if place.group == group and not place.side)
    return expression.xreplace({p.symbol: p._replace(side=side).symbol for p in own})


def listed(variables: Iterable[Symbol]) -> str:
    return " ".join(Place.of(variable).name for variable in variables)
