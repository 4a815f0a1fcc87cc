"""Python values as JSON plus arrays. Unlike a pickle, reading them back cannot run code."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal import units
from distal.errors import ArgumentError

_COLLECTIONS = {kind.__name__: kind for kind in (tuple, set, frozenset)}
_MAPPINGS = {kind.__name__: kind for kind in (dict, Counter)}
_BIT_GENERATORS = ("PCG64", "PCG64DXSM", "Philox", "MT19937", "SFC64")


def encode(value: Any, arrays: list[NDArray[Any]], where: str) -> Any:
    """JSON for the value. Its arrays are appended to `arrays`, and referred to by number."""

    def inner(item: Any, step: str = "") -> Any:
        return encode(item, arrays, where + step)

    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if kind is list:
        return [inner(item, f"[{k}]") for k, item in enumerate(value)]
    if kind in _COLLECTIONS.values():
        return {kind.__name__: inner(list(value) if kind is tuple else sorted(value, key=repr))}
    if kind in _MAPPINGS.values():
        return {kind.__name__: [[inner(k), inner(v, f"[{k!r}]")] for k, v in value.items()]}
    if kind is range:
        return {"range": [value.start, value.stop, value.step]}
    if units.is_pint(value, "Unit"):
        return {"unit": [[name, float(power)] for name, power in (1 * value).unit_items()]}
    if units.is_pint(value, "Quantity"):
        return {"quantity": [inner(value.magnitude), inner(value.units)]}
    if (kind is np.ndarray or isinstance(value, np.generic)) and not value.dtype.hasobject:
        arrays.append(np.asarray(value))
        return {"array" if kind is np.ndarray else "scalar": len(arrays) - 1}
    if kind.__name__ == "csr_array":
        return {"sparse": inner(((value.data, value.indices, value.indptr), value.shape))}
    if kind is np.random.Generator:
        return {"generator": inner(value.bit_generator.state)}
    if kind.__name__ == "DataFrame" and kind.__module__.startswith("pandas"):
        columns = {name: _column(column) for name, column in value.items()}
        return {"table": inner((columns, _column(value.index), list(value.index.names)))}
    raise ArgumentError(
        f"{where} is a {kind.__name__}, which cannot be stored. Use numbers, text, lists, tuples, "
        "sets, dicts, numeric arrays, quantities, NumPy generators or pandas DataFrames."
    )


def _column(values: Any) -> tuple[Any, str]:
    array = values.to_numpy()
    plain = isinstance(values.dtype, np.dtype) and not array.dtype.hasobject
    return (array if plain else array.tolist()), str(values.dtype)


def decode(data: Any, arrays: Sequence[NDArray[Any]]) -> Any:
    if isinstance(data, list):
        return [decode(item, arrays) for item in data]
    if not isinstance(data, dict):
        return data
    ((tag, content),) = data.items()
    content = decode(content, arrays)
    match tag:
        case "array":
            return arrays[content]
        case "scalar":
            return arrays[content][()]
        case "range":
            return range(*content)
        case "unit":
            return units.registry.Unit(units.registry.UnitsContainer(dict(content)))
        case "quantity":
            return units.registry.Quantity(*content)
        case "generator" if content["bit_generator"] in _BIT_GENERATORS:
            source = getattr(np.random, content["bit_generator"])()
            source.state = content
            return np.random.Generator(source)
        case "sparse":
            from scipy.sparse import csr_array

            return csr_array(*content)
        case "table":
            import pandas as pd

            columns, (labels, dtype), names = content
            index = pd.Index(labels, dtype=dtype).set_names(names)
            return pd.DataFrame({k: pd.Series(v, index, t) for k, (v, t) in columns.items()}, index)
    return _MAPPINGS[tag](dict(content)) if tag in _MAPPINGS else _COLLECTIONS[tag](content)


def digest(value: Any, where: str) -> str:
    """A hash that is the same for equal values in any process."""
    arrays: list[NDArray[Any]] = []
    total = hashlib.sha256(json.dumps(encode(value, arrays, where)).encode())
    for array in arrays:
        total.update(f"{array.dtype.str}{array.shape}".encode() + array.tobytes())
    return total.hexdigest()[:32]
