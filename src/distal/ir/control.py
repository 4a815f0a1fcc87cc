"""The nodes with a body: loops, branches and marked regions.

A *team* of threads may run one function together. They all follow the same path, and on it they
only read. Code that writes stands in `alone` or in a loop that is not serial, and the partitioning
pass shares that out. For a single thread none of this makes a difference.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

from distal.ir.nodes import Node, Operand, building, emit, lift
from distal.ir.types import BOOL, INT, VOID, Type

LoopKind = Literal["serial", "team", "lanes"]
"""Rounds of a "team" loop may run in any order. Those of a "lanes" loop also suit vectors."""


class Loop(NamedTuple):
    kind: LoopKind = "serial"
    step: int = 1
    padding: int = 1
    """Memory has room for the rounds to go on to a multiple of this, with results ignored."""


@contextmanager
def nest(op: str, type: Type, args: tuple[Node, ...] = (), detail: Any = None) -> Iterator[Node]:
    node = Node(op, type, args, detail)
    with building.get().inside(node):
        yield node


@contextmanager
def loop(
    start: Operand, stop: Operand, kind: LoopKind = "serial", *, step: int = 1, padding: int = 1
) -> Iterator[Node]:
    """The node stands for the loop's index."""
    with nest("loop", INT, (lift(start, INT), lift(stop, INT)), Loop(kind, step, padding)) as index:
        yield index


@contextmanager
def repeat() -> Iterator[None]:
    """A loop that ends at a `go_on_if`, which must stand directly in it."""
    with nest("repeat", VOID):
        yield


def go_on_if(condition: Node) -> None:
    emit("go_on_if", VOID, (lift(condition, BOOL),))


@contextmanager
def when(condition: Node, *, rarely: bool = False) -> Iterator[None]:
    with nest("when", VOID, (lift(condition, BOOL),), "rarely" if rarely else None):
        yield


@contextmanager
def alone() -> Iterator[None]:
    """Code for one thread of a team. Variables that it sets are stale in the others."""
    with nest("alone", VOID):
        yield


@contextmanager
def section(title: str) -> Iterator[None]:
    """A heading for readers. Sections of one shape may come to share their code."""
    with nest("section", VOID, (), title):
        yield
