"""Shares a function out among a team of threads, such as a block of a GPU.

Each loop that is not serial is dealt out round by round, and what stands `alone` goes to the first
thread. Barriers fence both, so that on the path between them all threads read the same values.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from distal import ir
from distal.ir import Function, Node, Rewriter, Unit


def partition(unit: Unit, threads: int) -> Unit:
    """A function that is called from within a share runs in that thread alone, and stays as it is.

    It must come after its callers in the unit.
    """
    partitioner = _Partitioner(threads)
    return [
        each if each.name in partitioner.called_in_share else partitioner(each) for each in unit
    ]


class _Partitioner(Rewriter):
    def __init__(self, threads: int) -> None:
        super().__init__()
        self._threads = threads
        self._is_shared_out = False
        self._is_fenced = False
        """Whether no thread has touched memory since the last barrier."""
        self.called_in_share: set[str] = set()

    def __call__(self, function: Function) -> Function:
        self._is_fenced = False
        return super().__call__(function)

    def rewrite(self, node: Node) -> Node | None:
        if self._is_shared_out:
            return self._rewrite_within_share(node)
        if node.op == "alone":
            with self._share(), ir.when(ir.equal(ir.position("thread"), 0)):
                self.rewrite_all(node.body or [])
            return None
        if node.op == "loop" and node.detail.kind != "serial":
            start, stop = self.args(node)
            first = start + ir.position("thread")
            with self._share(), ir.loop(first, stop, step=self._threads) as self.copies[node]:
                self.rewrite_all(node.body or [])
            return None
        if node.op in ("store", "atomic", "mark"):
            raise AssertionError(f"Every thread of a team would run this {node.op}.")
        return self._rewrite_on_common_path(node)

    def _rewrite_on_common_path(self, node: Node) -> Node | None:
        before = self._is_fenced
        if node.op in ("load", "call", "loop", "repeat"):
            self._is_fenced = False
        copy = super().rewrite(node)
        if node.op in ("loop", "repeat"):
            self._is_fenced = False
        elif node.op == "when":
            self._is_fenced &= before
        return copy

    def _rewrite_within_share(self, node: Node) -> Node | None:
        if node.op == "call":
            self.called_in_share.add(node.detail)
        if node.op == "mark":
            words, bit, condition = self.args(node)
            with ir.when(condition):
                flag = ir.constant(1, ir.INT) << (bit & 63)
                ir.emit("atomic", ir.INT, (words, bit >> 6, flag), ("or", "device"))
            return None
        if node.op == "atomic":
            return ir.emit("atomic", ir.INT, self.args(node), (node.detail[0], "device"))
        return super().rewrite(node)

    @contextmanager
    def _share(self) -> Iterator[None]:
        if not self._is_fenced:
            ir.emit("barrier", ir.VOID)
        self._is_shared_out = True
        yield
        self._is_shared_out = False
        ir.emit("barrier", ir.VOID)
        self._is_fenced = True
