"""Runs a block's statements at a site."""

import math

from sympy import Expr

from distal import ir
from distal.compiler.generate.calls import cast
from distal.compiler.generate.emitter import Emitter
from distal.compiler.generate.precision import Types
from distal.compiler.generate.refinement import Exchange, hook_name, inputs_of
from distal.compiler.generate.site import Site
from distal.compiler.model.block import Block
from distal.compiler.model.statements import Fail, Flag, Let, Refine, Statement, Store
from distal.compiler.model.symbols import START
from distal.equations import TIME, Place
from distal.ir import FLOAT64, Node, Type


def run(site: Site, block: Block, flags: Node | None = None) -> None:
    """`flags` holds the bits that a `Flag` sets."""
    statements = block.needed()
    expressions = [expression for each in statements for expression in _always_computed(each)]
    emitter = Emitter(Types.for_plan(site.plan), site, expressions)
    for statement in statements:
        match statement:
            case Let(local, value, like):
                type = None if like is None else emitter.types.of_variable(like)
                emitter.bind(local, emitter.number(value, type))
            case Store(target, value):
                site.store(target, emitter.number(value, emitter.types.of_variable(target)))
                emitter.forget(Place.of(target).home)
            case Flag(condition):
                assert flags is not None
                ir.mark(flags, site.lane(site.elements[""]), emitter.truth(condition))
            case Fail(condition, fault, group, detail):
                with ir.when(emitter.truth(condition), rarely=True), emitter.scope():
                    site.fail(
                        fault, group, None if detail == 0 else emitter.number(detail, FLOAT64)
                    )
            case Refine():
                _refine(site, emitter, statement)


def number(site: Site, expression: Expr, type: Type | None = None) -> Node:
    """Of an expression that stands by itself, with `t` as the site's clock."""
    expression = expression.xreplace({TIME: START})
    return Emitter(Types.for_plan(site.plan), site, [expression]).number(expression, type)


def truth(site: Site, condition: Expr) -> Node:
    return Emitter(Types.for_plan(site.plan), site).truth(condition.xreplace({TIME: START}))


def _always_computed(statement: Statement) -> list[Expr]:
    if isinstance(statement, Refine):
        return [*statement.quick, statement.suspicion]
    return statement.expressions


def _refine(site: Site, emitter: Emitter, statement: Refine) -> None:
    """The stiff method is a function of its own, which most simulations never need to compile."""
    refinements, names = site.context.refinements, site.plan.names
    results = [ir.Variable(emitter.number(value)) for value in statement.quick]
    with (
        ir.when(emitter.truth(statement.suspicion), rarely=True),
        emitter.scope(),
        ir.when(emitter.truth(statement.proof), rarely=True),
    ):
        exchange, lane = Exchange.new(statement, site.context.shape), ir.lane()
        for symbol in inputs_of(statement):
            is_constant = names.is_constant(symbol)
            value = site.parameter(symbol) if is_constant else emitter.number(symbol, FLOAT64)
            exchange.input(symbol)[lane] = value
        for place in range(len(results)):
            exchange.output(place)[lane] = math.nan
        ir.call(hook_name(len(refinements)), exchange.pointer, ir.active_lanes())
        refinements.append(statement)
        for place, result in enumerate(results):
            result.value = cast(exchange.output(place)[lane], result.value.type)
    for local, result in zip(statement.locals, results, strict=True):
        emitter.bind(local, result.value)
