"""The compiled units of one plan on one device, each made when it is first needed."""

import hashlib
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, NamedTuple

from sympy import Expr

from distal import compiler, ir
from distal.compiler import Errands, Layout, Plan, Program, Sampler, Shape
from distal.devices import Device
from distal.equations import Place


class Hooks(NamedTuple):
    """All that shapes code besides the network. No value of a parameter does."""

    changed: tuple[Place, ...] = ()
    """What scheduled changes can change."""
    played: tuple[Place, ...] = ()
    samplers: tuple[Sampler, ...] = ()
    condition: Expr | None = None


class Kernels:
    def __init__(self, plan: Plan, layout: Layout, device: Device) -> None:
        self._plan, self._layout, self._load = plan, layout, device.load
        self.shape = Shape.of(layout, device.name)
        self._loaded: dict[Hashable, Any] = {}

    def __deepcopy__(self, memo: object) -> "Kernels":
        return self

    @property
    def program(self) -> Program:
        """Passes change its unit in place, so that must not be read after compiling."""
        return self._program_and_digest[0]

    @property
    def digest(self) -> str:
        """Simulations with the same one share the code of their step."""
        return self._program_and_digest[1]

    @cached_property
    def _program_and_digest(self) -> tuple[Program, str]:
        program = self._generate()
        return program, hashlib.sha256(ir.show(program.unit).encode()).hexdigest()[:16]

    def errand(self, method: Callable[[Errands, Any], ir.Unit], subject: Hashable) -> Any:
        """One of the methods of `Errands`."""
        return self._kernel(
            (method, subject),
            lambda: method(Errands(self._plan, self._layout, self.shape), subject),
        )

    def constants(self) -> Any:
        return self._kernel("constants", lambda: compiler.compute_constants(self.program.context))

    def advance(self) -> Any:
        """For a CPU, which finds the hooks in its table."""
        return self._kernel("advance", lambda: self.program.unit)

    def hooks(self, hooks: Hooks) -> dict[str, Any]:
        return {
            name: self._kernel((name, *key), lambda: [make(self.program.context, *key)])  # noqa: B023
            for name, (make, *key) in _wanted(hooks).items()
        }

    def refinement(self, number: int) -> Any:
        return self._kernel(("refine", number), lambda: [self._refinement(number)])

    def linked(self, hooks: Hooks) -> Any:
        """For a GPU, which needs everything in one unit."""
        return self._kernel(hooks, lambda: self.whole_unit(hooks))

    def whole_unit(self, hooks: Hooks) -> ir.Unit:
        context = self.program.context
        own = [make(context, *key) for make, *key in _wanted(hooks).values()]
        refinements = map(self._refinement, range(len(context.refinements)))
        return [*self._generate().unit, *own, *refinements]

    def _generate(self) -> Program:
        return compiler.program_for(self._plan, self._layout, self.shape)

    def _refinement(self, number: int) -> ir.Function:
        statement = self.program.context.refinements[number]
        return compiler.refinement(number, statement, self._plan.names, self.shape)

    def _kernel(self, key: Hashable, make: Callable[[], ir.Unit]) -> Any:
        if key not in self._loaded:
            self._loaded[key] = self._load(make(), as_team=self.shape is Shape.TEAM)
        return self._loaded[key]


def _wanted(hooks: Hooks) -> dict[str, tuple[Any, ...]]:
    """For each hook that has something to do: the function that writes it, and its arguments."""
    wanted: dict[str, tuple[Any, ...]] = {}
    if hooks.changed or hooks.played:
        wanted["intervene"] = compiler.intervene, hooks.changed, hooks.played
    if hooks.samplers:
        wanted["observe"] = compiler.observe, hooks.samplers
    if hooks.condition is not None:
        wanted["stop"] = compiler.stop, hooks.condition
    return wanted
