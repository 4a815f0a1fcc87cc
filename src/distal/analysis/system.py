"""A model with its noise off, as numerical functions on the unit box."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import sympy
from sympy.printing.str import StrPrinter

from distal import units
from distal.equations import Model, Place, Role, Term, differentiate, evaluate, functions
from distal.errors import ArgumentError, ModelError, require_choice
from distal.units import Floats

Ranges = Mapping[str, tuple[Any, Any]]
Values = Mapping[str, Any] | None

_GROUP = "model"
_MEAN_DRAWS = {Role.NOISE: 0, Role.NORMAL: 0, Role.UNIFORM: sympy.S.Half}
_MOST_VARIABLES = 32


class System:
    """The rates of the variables in `within`, with everything else held.

    A point has a coordinate for each of those variables and then one for the name in `over`,
    each scaled to run from 0 to 1 across its range. Tolerances therefore need no units, and the
    Jacobian keeps its eigenvalues, in 1/s.
    """

    def __init__(
        self, model: Model, within: Ranges, at: Values = None, over: Ranges | None = None
    ) -> None:
        if not isinstance(model, Model):
            raise ArgumentError(f"The analysis needs a dl.Model, but got {type(model).__name__}.")
        self._model, self._at = model, _by_name({} if at is None else at, "at")
        ranges = _by_name(within, "within") | dict(over or {})
        self.variables, self.names = list(within), list(ranges)
        self._given = self._at | ranges
        self._outside: dict[str, units.Unit] = {}
        self._scope = model.scope(_GROUP, self._from_outside)
        derivatives = self._scope.derivatives()
        self._check_names(over or {})
        self.units = {name: self._unit(name) for name in self._given}
        self.low, high = np.transpose([_ends(n, ends, self.units[n]) for n, ends in ranges.items()])
        self.width = high - self.low

        symbols = [self._symbol(name) for name in self.names]
        rates = [_without_noise(derivatives[symbol]) for symbol in symbols[: len(within)]]
        used = set().union(*(rate.free_symbols for rate in rates))
        if over and symbols[-1] not in used:
            raise ArgumentError(
                f"The equations of {', '.join(within)} do not depend on {self.names[-1]!r}. "
                "Vary something that they read, or add variables to within."
            )
        held = {symbol: self._held(symbol) for symbol in sorted(used - set(symbols), key=str)}
        slopes = [differentiate(rate, symbol) for rate in rates for symbol in symbols]
        self._rates = _compiled(rates, symbols, held)
        self._rates_and_slopes = _compiled(rates + slopes, symbols, held)
        self._slope_scales = self.width / self.width[: len(within), None]

    def rates(self, points: Floats) -> Floats:
        """For one point or a row each, in ranges a second."""
        return np.asarray(self._rates(self.unscaled(points)) / self.width[: len(self.variables)])

    def linearised(self, points: Floats) -> tuple[Floats, Floats]:
        """The rates, and their Jacobian with a column for each coordinate."""
        values, count = self._rates_and_slopes(self.unscaled(points)), len(self.variables)
        slopes = values[..., count:].reshape(*points.shape[:-1], *self._slope_scales.shape)
        return values[..., :count] / self.width[:count], slopes * self._slope_scales

    def unscaled(self, points: Floats) -> Floats:
        return np.asarray(self.low + self.width * points)

    def require_free(self, *columns: str) -> None:
        if clash := set(columns) & set(self.names):
            raise ModelError(f"The result has its own column {clash.pop()!r}. Rename the model's.")

    def table(self, points: Any, **columns: Any) -> pd.DataFrame:
        """Points in the declared units. `attrs` keeps the units and ranges, for plots."""
        self.require_free(*columns)
        values = self.unscaled(np.reshape(points, (-1, len(self.names))))
        values[abs(values) < 1e-12 * self.width] = 0
        table = pd.DataFrame(dict(zip(self.names, values.T, strict=True)) | columns)
        ends = zip(self.low.tolist(), (self.low + self.width).tolist(), strict=True)
        table.attrs["ranges"] = dict(zip(self.names, ends, strict=True))
        table.attrs["units"] = {name: str(self.units[name]) for name in self.names}
        return table

    def _symbol(self, name: str) -> sympy.Symbol:
        return Place("" if name in ("t", "dt") else _GROUP, name).symbol

    def _from_outside(self, name: str, _: str) -> Term | None:
        """Another population's variable has the unit of the value that stands in for it."""
        if name != "i" and "." not in name:
            return None
        value = self._given.get(name, 0)
        parts = value if isinstance(value, tuple | list) else [value]
        found = (units.split(part, name)[1] for part in parts)
        self._outside[name] = next((unit for unit in found if unit != units.ONE), units.ONE)
        return Term(self._symbol(name), self._outside[name] if name in self._given else None)

    def _unit(self, name: str) -> units.Unit:
        known = {"t": units.SECOND, "dt": units.SECOND, **self._outside, **self._model.units}
        definition = self._model.definitions.get(name)
        if definition and definition.kind == "subexpression":
            raise ArgumentError(f"{name} is a subexpression. Name what it is computed from.")
        return known[require_choice(name, known, "variable or parameter")]

    def _check_names(self, over: Ranges) -> None:
        model = self._model
        flowing = [name for name, d in model.definitions.items() if d.kind == "differential"]
        if not flowing:
            raise ModelError("The analysis needs differential equations, and this model has none.")
        if not 1 <= len(self.variables) <= _MOST_VARIABLES:
            raise ArgumentError(
                f"within needs 1 to {_MOST_VARIABLES} variables, such as "
                f"{{{flowing[0]!r}: (low, high)}}, but has {len(self.variables)}."
            )
        for name in self.variables:
            require_choice(name, flowing, "differential variable")
            if any(statement.target == name for statement in model.statements["update"]):
                raise ModelError(
                    f"update= changes {name} at every step, which the analysis cannot follow. "
                    "Write that change as part of the differential equation."
                )
        listed = [*self.variables, *over, *self._at]
        if twice := [name for name in listed if listed.count(name) > 1]:
            raise ArgumentError(f"Give {twice[0]!r} in only one of within, over and at.")

    def _held(self, symbol: sympy.Symbol, needed_by: tuple[str, ...] = ()) -> Any:
        """The value from `at`, or else the parameter's, or else the initial one."""
        model, name = self._model, Place.of(symbol).name
        if name in self._at:
            value = units.magnitude(self._at[name], self.units[name], f"The value of {name}")
        elif name in model.constants:
            value = model.constants[name].value
        elif name not in model.units or name in needed_by:
            raise ModelError(
                f"The equations read {name!r}, which has no fixed value. "
                f"Give it one with at={{{name!r}: ...}}."
            )
        elif isinstance(start := model.starts.get(name, np.zeros(())), np.ndarray):
            value = start
        else:
            term = self._scope.lower(start, "initial").in_unit(model.units[name], name)
            value = evaluate(
                _without_noise(term.value), lambda s: self._held(s, (*needed_by, name))
            )
        if np.size(value) != 1 or not np.isfinite(value).all():
            raise ArgumentError(
                f"The analysis needs one finite value of {name}, but it has {value}. "
                f"Choose one with at={{{name!r}: ...}}."
            )
        return np.ravel(value)[0]


def _by_name(given: Any, what: str) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise ArgumentError(f"{what} must be a dict keyed by name, but got {given!r}.")
    return dict(given)


def _ends(name: str, given: Any, unit: units.Unit) -> Floats:
    what = f"The range of {name}"
    parts = given if isinstance(given, tuple | list) else [given]
    ends = np.hstack([[], *(units.magnitude(part, unit, what) for part in parts)])
    if ends.shape != (2,) or not np.isfinite(ends).all() or ends[0] >= ends[1]:
        raise ArgumentError(f"{what} must be finite (low, high), but got {given}.")
    return ends


def _without_noise(expression: sympy.Expr) -> sympy.Expr:
    kinds = {symbol: Place.of(symbol).role for symbol in expression.free_symbols}
    means = {s: sympy.S(_MEAN_DRAWS[kind]) for s, kind in kinds.items() if kind in _MEAN_DRAWS}
    return expression.replace(functions.poisson, lambda mean, _: mean).xreplace(means)


def _compiled(
    expressions: Sequence[sympy.Expr],
    symbols: Sequence[sympy.Symbol],
    held: Mapping[sympy.Symbol, Any],
) -> Callable[[Floats], Floats]:
    """A function from (..., symbol) to (..., expression)."""
    names = {symbol: sympy.Symbol(f"a{k}") for k, symbol in enumerate([*symbols, *held])}
    calls = set().union(*(expression.atoms(sympy.Function) for expression in expressions))
    function = sympy.lambdify(
        list(names.values()),
        [expression.xreplace(names) for expression in expressions],
        modules=[{type(call).__name__: call.numeric for call in calls}],
        printer=StrPrinter({"order": "none"}),
        cse=True,
        docstring_limit=0,
    )
    constants = tuple(held.values())

    def call(points: Floats) -> Floats:
        with np.errstate(all="ignore"):
            values = function(*points.T, *constants)
        if points.ndim == 1:
            return np.array(values, dtype=float)
        return np.array([np.broadcast_to(value, len(points)) for value in values], dtype=float).T

    return call
