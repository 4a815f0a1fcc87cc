"""How LLVM spells the IR's types, constants and arithmetic.

No instruction carries a fast-math flag, so LLVM may neither fuse nor reorder real arithmetic.
"""

import struct
from functools import cache

import numpy as np

from distal.ir import Node, Type

# The instruction for whole numbers and truths, and the one for real numbers.
_BINARY = {
    "add": ("add", "fadd"),
    "subtract": ("sub", "fsub"),
    "multiply": ("mul", "fmul"),
    "divide": ("udiv", "fdiv"),
    "modulo": ("urem", ""),
    "and": ("and", ""),
    "own_or_first": ("and", ""),
    "or": ("or", ""),
    "xor": ("xor", ""),
    "shift_left": ("shl", ""),
    "shift_right": ("lshr", ""),
    "less": ("icmp slt", "fcmp olt"),
    "at_most": ("icmp sle", "fcmp ole"),
    "equal": ("icmp eq", "fcmp oeq"),
}
INTRINSICS = {name: name for name in ("fma", "sqrt", "floor", "ceil", "trunc", "copysign")}


@cache
def spelled(type: Type) -> str:
    if type.lanes > 1:
        return f"<{type.lanes} x {spelled(type.with_lanes(1))}>"
    if type.kind == "real":
        return "double" if type.bits == 64 else "float"
    return {"void": "void", "pointer": "ptr"}.get(type.kind, f"i{type.bits}")


def suffix(type: Type) -> str:
    """The part of an intrinsic's name that says which type it is for."""
    scalar = f"{'f' if type.kind == 'real' else 'i'}{type.bits}"
    return scalar if type.lanes == 1 else f"v{type.lanes}{scalar}"


def literal(value: float, type: Type) -> str:
    if type.lanes > 1:
        scalar = type.with_lanes(1)
        return f"splat ({spelled(scalar)} {literal(value, scalar)})"
    if type.kind == "bool":
        return "true" if value else "false"
    if type.kind == "int":
        half = 1 << (type.bits - 1)
        return str((int(value) + half) % (2 * half) - half)
    if type.bits == 32:
        with np.errstate(over="ignore"):
            value = float(np.float32(value))
    return "0x" + struct.pack(">d", value).hex()


def binary(node: Node) -> str | None:
    names = _BINARY.get(node.op)
    return names and names[node.args[0].type.kind == "real"]


def conversion(source: Type, target: Type) -> str:
    if source.kind == target.kind == "real":
        return "fpext" if target.bits > source.bits else "fptrunc"
    if target.kind == "real":
        return "sitofp" if source.bits == 64 else "uitofp"
    if source.kind == "real":
        return "fptosi"
    return "zext" if target.bits > source.bits else "trunc"
