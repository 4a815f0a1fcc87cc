"""`Model` and `Synapse`: immutable, checked descriptions."""

import ast
import inspect
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Self

import numpy as np
import sympy

from distal import units
from distal.equations import options, syntax
from distal.equations.linearity import split_linear
from distal.equations.lowering import Term
from distal.equations.options import Parameter
from distal.equations.places import Place, Role, role_of
from distal.equations.scope import Outside, Scope, Surroundings
from distal.errors import ArgumentError, ModelError, require_choice, suggest
from distal.units import Floats, Unit


class Equations:
    """What `Model` and `Synapse` share."""

    definitions: Mapping[str, syntax.Definition]
    sums: Mapping[str, syntax.Definition]
    constants: Mapping[str, Parameter]
    """The parameters, and the engine's own: bounds and the refractory time."""
    starts: Mapping[str, Floats | syntax.Expression]
    limits: Mapping[str, tuple[str | None, str | None]]
    """For each bounded variable, the names of the constants that hold its ends."""
    statements: Mapping[str, list[syntax.Statement]]
    conditions: Mapping[str, syntax.Expression]
    units: Mapping[str, Unit]
    method: str | None
    required_dt: float | None

    def __init__(self, arguments: dict[str, Any], statements: tuple[str, ...]) -> None:
        self._arguments = {name: options.snapshot(value) for name, value in arguments.items()}
        defined = options.check_definitions(arguments["equations"])
        self.sums = {
            name: defined.pop(name) for name, d in [*defined.items()] if d.kind == "summed"
        }
        self.definitions = MappingProxyType(defined)
        self._constants = options.check_parameters(
            options.mapping(arguments, "parameters"), self.definitions
        )
        self.constants = MappingProxyType(self._constants)
        self._units = {name: d.unit for name, d in self.definitions.items()}
        self._units |= {name: parameter.unit for name, parameter in self._constants.items()}
        self.units = MappingProxyType(self._units)
        self.starts = {
            k: self._start(k, v) for k, v in options.mapping(arguments, "initial").items()
        }
        self.limits = {
            k: self._limits(k, v) for k, v in options.mapping(arguments, "bounds").items()
        }
        self.statements = {
            name: syntax.parse_statements("" if arguments[name] is None else arguments[name], name)
            for name in statements
        }
        self.conditions = {
            name: syntax.parse_expression(arguments[name], name)
            for name in ("threshold", "rearm")
            if arguments.get(name) is not None
        }
        self.method = options.check_method(arguments["method"])
        self.required_dt = (
            None if arguments["dt"] is None else options.check_seconds(arguments["dt"], "dt")
        )

    @property
    def equations(self) -> str:
        return inspect.cleandoc("\n" + self._arguments["equations"])

    @property
    def arguments(self) -> dict[str, Any]:
        """The arguments that this was built from."""
        return {k: options.snapshot(v) for k, v in self._arguments.items() if v is not None}

    @property
    def variables(self) -> list[str]:
        return [name for name, d in self.definitions.items() if d.kind != "subexpression"]

    @property
    def parameters(self) -> dict[str, Any]:
        given = {name: p for name, p in self.constants.items() if name.isidentifier()}
        return {name: units.attach(p.value[()], p.unit) for name, p in given.items()}

    def replace(self, **changes: Any) -> Self:
        """A copy with other arguments. `parameters`, `initial` and `bounds` are merged."""
        arguments = dict(self._arguments)
        for name, value in changes.items():
            require_choice(name, arguments, "argument")
            if name in ("parameters", "initial", "bounds"):
                value = options.mapping(arguments, name) | options.mapping(changes, name)
            arguments[name] = value
        changed = type(self)(**arguments)
        for name in options.mapping(changes, "parameters"):
            if name not in changed._names_read():
                require_choice(name, self.parameters, "parameter")
        return changed

    def scope(
        self, group: str, outside: Outside, surroundings: Surroundings | None = None
    ) -> Scope:
        return Scope(group, self.definitions, self.units, outside, surroundings)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (type(self), self._arguments)

    def __repr__(self) -> str:
        given = {name: value for name, value in self.arguments.items() if name != "equations"}
        listed = "".join(f", {name}={value!r}" for name, value in given.items())
        return f"{type(self).__name__}({self.equations!r}{listed})"

    def _names_read(self) -> set[str]:
        parts = [d.value for d in (*self.definitions.values(), *self.sums.values())]
        parts += self.conditions.values()
        parts += [s.value for block in self.statements.values() for s in block]
        trees = [
            p.tree for p in (*parts, *self.starts.values()) if isinstance(p, syntax.Expression)
        ]
        names = {n.id for tree in trees for n in ast.walk(tree) if isinstance(n, ast.Name)}
        return names | {end for ends in self.limits.values() for end in ends if end}

    def _variable_unit(self, name: str, option: str) -> Unit:
        if name not in self.variables:
            raise ModelError(
                f"{option} names {name!r}, which is not a variable. {suggest(name, self.variables)}"
            )
        return self.units[name]

    def _start(self, name: str, value: Any) -> Floats | syntax.Expression:
        unit = self._variable_unit(name, "initial")
        what = f"the initial value of {name}"
        if isinstance(value, str):
            return syntax.parse_expression(value, what)
        return options.frozen(units.magnitude(value, unit, what.capitalize()), what)

    def _limits(self, name: str, ends: Any) -> tuple[str | None, str | None]:
        unit = self._variable_unit(name, "bounds")
        if not isinstance(ends, tuple | list) or len(ends) != 2:
            raise ModelError(f"The bounds of {name} must be (low, high), but got {ends!r}.")
        low, high = (
            self._constant(f"#{side}:{name}", end, unit, f"The {side} bound of {name}")
            for side, end in zip(("lower", "upper"), ends, strict=True)
        )
        return low, high

    def _constant(self, hidden: str, value: Any, unit: Unit, what: str) -> str | None:
        """The constant that holds an option given as a quantity or as a parameter's name."""
        if value is None:
            return None
        if isinstance(value, str):
            if value not in self.parameters:
                raise ModelError(
                    f"{what} must be a quantity or the name of a parameter, but got {value!r}. "
                    + suggest(value, self.parameters)
                )
            units.magnitude(units.attach(1.0, self.units[value]), unit, what)
            return value
        numbers = units.magnitude(value, unit, what)
        if hidden.startswith(("#lower", "#upper")) and np.isinf(numbers).all():
            return None
        self._constants[hidden] = Parameter(options.frozen(numbers, what), unit)
        return hidden

    def _check(self, outside: Outside) -> None:
        """Lower everything once. Names in other populations fit any unit for now."""
        scope = self.scope("model", outside)
        try:
            for name in self.definitions:
                scope.own(name)
            for name, total in self.sums.items():
                assert total.value is not None
                scope.lower(total.value, name).in_unit(total.unit, name)
            self._check_noise(scope.derivatives())
            for name, block in self.statements.items():
                scope.assignments(block, name)
            for name, condition in self.conditions.items():
                scope.lower(condition, name).condition()
            for name, start in self.starts.items():
                if isinstance(start, syntax.Expression):
                    scope.lower(start, "initial").in_unit(self.units[name], name)
        except RecursionError:
            raise ModelError("The subexpressions are nested too deeply. Use fewer.") from None

    def _check_noise(self, derivatives: Mapping[sympy.Symbol, sympy.Expr]) -> None:
        unnamed = []
        for variable, rate in derivatives.items():
            equation = self.definitions[Place.of(variable).name].value
            assert equation is not None
            noises = {s for s in rate.free_symbols if role_of(s) is Role.NOISE}
            if split_linear(rate, noises) is None:
                raise ModelError(
                    f"{equation.where}: white noise must appear as a term 'factor * xi', "
                    "not inside a function, a power or a product of noises."
                )
            unnamed += [equation.where for s in noises if Place.of(s).name == "#noise:xi"]
        if len(unnamed) > 1:
            raise ModelError(
                f"{unnamed[1]}: xi is already used by another equation. Write xi_a and xi_b for "
                "independent noises, or the same name twice for a shared one."
            )


class Model(Equations):
    """The equations of one neuron, circuit or signal. See docs/equations.md.

    Args:
        equations: Lines ``dx/dt = ... : unit``, ``y = ... : unit`` and ``z : unit``.
        parameters: Quantities by name: one value, or one a neuron.
        initial: Quantities or text by variable. The default is 0.
        bounds: (low, high) by variable. An end is a quantity, a parameter's name or None.
        update: Statements run once a step, after the equations.
        threshold: The condition on which the cell fires.
        rearm: After a spike, the cell cannot fire again until this has held.
        reset: Statements run at each spike.
        refractory: The least time between spikes, or the name of a parameter that holds it.
        spike_times: In place of a threshold, a list of times for each neuron.
        method: "euler", "heun" or "rk4". By default, the best safe one for the equations.
        dt: The only time step that this model accepts.
    """

    def __init__(
        self,
        equations: str = "",
        *,
        parameters: Mapping[str, Any] | None = None,
        initial: Mapping[str, Any] | None = None,
        bounds: Mapping[str, tuple[Any, Any]] | None = None,
        update: str | None = None,
        threshold: str | None = None,
        rearm: str | None = None,
        reset: str | None = None,
        refractory: Any = None,
        spike_times: Any = None,
        method: str | None = None,
        dt: Any = None,
        **unknown: Any,
    ) -> None:
        super().__init__(_given(locals()), ("update", "reset"))
        if self.sums:
            raise ModelError("(summed) belongs in a Synapse. Here, declare 'name : unit' for it.")
        if isinstance(refractory, str) and not refractory.isidentifier():
            raise ModelError(
                f"refractory must be a time or the name of a parameter, but got {refractory!r}. "
                "For a condition, give its opposite as rearm=."
            )
        self.refractory = self._constant("#refractory", refractory, units.SECOND, "refractory")
        self.spike_times = None if spike_times is None else options.spike_times(spike_times)
        self.spiking = threshold is not None or spike_times is not None
        if spike_times is not None and (threshold or rearm or self.refractory):
            raise ModelError("spike_times= fixes the spikes. Drop threshold, rearm and refractory.")
        for option, value in (("reset", reset), ("rearm", rearm), ("refractory", self.refractory)):
            if value and not self.spiking:
                raise ModelError(f"{option}= has no effect without spikes. Add threshold=.")
        if self.spiking:
            self._units["spike_count"] = units.ONE
        self._check(lambda name, _: _unknown_yet(name) if name == "i" or "." in name else None)


class Synapse(Equations):
    """The equations of one synapse. See docs/equations.md.

    Text may use ``x_pre`` and ``x_post`` for the cells' variables, and ``i`` and ``j`` for their
    indices. The other arguments are those of `Model`.

    Args:
        on_pre: Statements run when a presynaptic spike arrives.
        on_post: Statements run when the postsynaptic cell fires.
        method: Naming one integrates every synapse at every step. By default, synapses advance
            only at their spikes whenever the equations allow it.
    """

    def __init__(
        self,
        equations: str = "",
        *,
        parameters: Mapping[str, Any] | None = None,
        initial: Mapping[str, Any] | None = None,
        bounds: Mapping[str, tuple[Any, Any]] | None = None,
        on_pre: str | None = None,
        on_post: str | None = None,
        update: str | None = None,
        method: str | None = None,
        dt: Any = None,
        **unknown: Any,
    ) -> None:
        super().__init__(_given(locals()), ("update", "on_pre", "on_post"))
        for name, constant in self.constants.items():
            if constant.value.ndim:
                raise ModelError(
                    f"A synapse's parameters and bounds have one value, but {name!r} has shape "
                    f"{constant.value.shape}. Declare 'name : unit' for one value a synapse."
                )
        if "j" in self.units:
            raise ModelError("In a Synapse, 'j' is the target's index. Choose another name.")
        for definition in self.definitions.values():
            if definition.held:
                raise ModelError(
                    f"Synapses are never refractory. Drop the flag on {definition.name}."
                )

        def outside(name: str, _: str) -> Term | None:
            known = name in ("i", "j") or "." in name or name.endswith(("_pre", "_post"))
            return _unknown_yet(name) if known else None

        self._check(outside)


def _rebuild(kind: type[Equations], arguments: dict[str, Any]) -> Equations:
    return kind(**arguments)


def _given(names: dict[str, Any]) -> dict[str, Any]:
    arguments = {k: v for k, v in names.items() if k not in ("self", "unknown", "__class__")}
    brian = {"namespace": "parameters", "model": "equations", "pre": "on_pre", "post": "on_post"}
    for name in names["unknown"]:
        advice = suggest(brian.get(name, name), arguments)
        raise ArgumentError(f"{type(names['self']).__name__} has no option {name!r}. {advice}")
    return arguments


def _unknown_yet(name: str) -> Term:
    return Term(Place("outside", name).symbol, units.ONE if name in ("i", "j") else None)
