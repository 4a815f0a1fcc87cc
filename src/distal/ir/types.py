"""The types of the IR's values."""

from typing import Literal, NamedTuple


class Type(NamedTuple):
    kind: Literal["void", "bool", "int", "real", "pointer"]
    bits: int
    lanes: int = 1
    """More than one makes a vector. Only the vectorising pass creates those."""
    element: "Type | None" = None
    """What a pointer points to."""

    @property
    def size(self) -> int:
        """The bytes that one lane takes in memory."""
        return self.bits // 8

    @property
    def dtype(self) -> str:
        """NumPy's name for it."""
        return {"real": "float", "int": "int" if self.bits == 64 else "uint"}[self.kind] + str(
            self.bits
        )

    def with_lanes(self, lanes: int) -> "Type":
        return Type(self.kind, self.bits, lanes, self.element)

    def __str__(self) -> str:
        if self.kind == "pointer":
            return f"{self.element}*"
        name = self.kind if self.kind in ("void", "bool") else f"{self.kind}{self.bits}"
        return name if self.lanes == 1 else f"{name}x{self.lanes}"


VOID, BOOL = Type("void", 0), Type("bool", 1)
BYTE, INT32, INT = Type("int", 8), Type("int", 32), Type("int", 64)
"""Indices are `INT`. The narrow types are unsigned when they are widened."""
FLOAT32, FLOAT64 = Type("real", 32), Type("real", 64)


def pointer_to(element: Type) -> Type:
    return Type("pointer", 64, 1, element)
