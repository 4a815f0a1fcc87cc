"""Values that depend on a synapse's two cells: matrices, and text in `i` and `j`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy
from numpy.typing import NDArray

from distal import units
from distal.equations import Place, Role, Scope, Term, evaluate, parse_expression
from distal.errors import ArgumentError, ModelError
from distal.units import Floats, Unit

Integers = NDArray[np.int64]


class PairText:
    """A quantity in `unit`, or without one a condition. `i` and `j` count within populations."""

    def __init__(self, text: str, what: str, unit: Unit | None = None) -> None:
        lowering = Scope("pair", {}, {}, _index).lower(parse_expression(text, what), "")
        self.text = text
        self._value = lowering.condition() if unit is None else lowering.in_unit(unit, what).value
        names = {Place.of(symbol).name for symbol in self._value.free_symbols}
        if names & {"t", "dt"}:
            raise ModelError(f"In {what} {text!r}: wiring cannot depend on t or dt. Use numbers.")
        self.draws = len(names - {"i", "j"})

    def at(self, pre: Any, post: Any, generator: np.random.Generator) -> Floats:
        shape = np.broadcast_shapes(pre.shape, post.shape)

        def lookup(symbol: sympy.Symbol) -> Any:
            place = Place.of(symbol)
            if place.role is Role.USER:
                return (pre if place.name == "i" else post).astype(np.float64)
            is_uniform = place.role is Role.UNIFORM
            return (generator.random if is_uniform else generator.standard_normal)(shape)

        return np.broadcast_to(evaluate(self._value, lookup), shape)


def _index(name: str, where: str) -> Term:
    if name not in ("i", "j"):
        raise ModelError(
            f"{where}: {name!r} is not known here. Use i, j, numbers, units and functions."
        )
    return Term(Place("pair", name).symbol)


def is_matrix(value: Any) -> bool:
    first = value[0] if isinstance(value, tuple) and len(value) == 2 else None
    if hasattr(value, "tocsr") or hasattr(first, "tocsr") or getattr(first, "ndim", 0) == 2:
        return True
    return not isinstance(value, str) and units.split(value, "The value")[0].ndim == 2


@dataclass(frozen=True, eq=False)
class PairTable:
    """A dense or sparse matrix with a row for each source and a column for each target."""

    matrix: Any
    unit: Unit

    @staticmethod
    def of(value: Any, what: str, unit: Unit | None = None) -> "PairTable":
        """From a matrix, a quantity, or (matrix, unit), since sparse ones cannot carry a unit."""
        from scipy.sparse import csr_array

        if not is_matrix(value):
            raise ArgumentError(f"{what} must be a two-dimensional array or a SciPy sparse matrix.")
        paired = isinstance(value, tuple) and (hasattr(value[0], "tocsr") or np.ndim(value[0]) == 2)
        matrix, factor = value if paired else (value, 1)
        sparse = (
            csr_array(matrix, dtype=np.float64, copy=True) if hasattr(matrix, "tocsr") else None
        )
        numbers, given = units.split(matrix if sparse is None else sparse.data, what)
        scale, extra = units.split(factor, what)
        unit = unit or given * extra
        numbers = units.magnitude(units.attach(numbers * scale, given * extra), unit, what)
        if not np.isfinite(numbers).all():
            raise ArgumentError(f"{what} must be finite. Put 0 where there is no synapse.")
        if sparse is not None:
            sparse.data = numbers
            sparse.sum_duplicates()
        return PairTable(numbers if sparse is None else sparse, unit)

    def given(self) -> tuple[Any, Any]:
        """What `of` takes."""
        return self.matrix, units.attach(1.0, self.unit)

    def require_shape(self, shape: tuple[int, int], what: str) -> None:
        if self.matrix.shape != shape:
            raise ArgumentError(
                f"{what} has shape {self.matrix.shape}, but (sources, targets) is {shape}. "
                "Give a row for each source."
            )

    def at(self, rows: Integers, columns: Integers) -> Floats:
        if not rows.size:
            return np.zeros(rows.shape)
        return np.asarray(self.matrix[rows.ravel(), columns.ravel()]).reshape(rows.shape)
