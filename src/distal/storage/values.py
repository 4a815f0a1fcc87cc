"""Python values as JSON plus arrays. Unlike a pickle, reading them back cannot run code."""

import base64
import hashlib
import io
import json
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal import units
from distal.errors import ArgumentError
from distal.storage import frames

_COLLECTIONS = {kind.__name__: kind for kind in (tuple, set, frozenset)}
_MAPPINGS = {kind.__name__: kind for kind in (dict, Counter)}
_BIT_GENERATORS = ("PCG64", "PCG64DXSM", "Philox", "MT19937", "SFC64")
_UNCHANGING = (tuple, frozenset, range, complex, bytes, Fraction, np.generic)
# Reading takes several of Python's 1000 frames for each level, and must not be what fails.
_DEEPEST = 50
# Python refuses to turn very long whole numbers into decimal text, and back.
_DECIMAL_BITS = 2000


class Encoder:
    """With `keep_shared`, an object that is met twice comes back as one object."""

    def __init__(self, *, keep_shared: bool = True) -> None:
        self.arrays: list[NDArray[Any]] = []
        """The JSON refers to these by number."""
        self._keep_shared = keep_shared
        self._met: dict[int, tuple[Any, int, dict[str, Any]]] = {}

    def encode(self, value: Any, where: str, depth: int = 0) -> Any:
        kind = type(value)
        if value is None or kind in (bool, float, str):
            return value
        if kind is int:
            return value if value.bit_length() <= _DECIMAL_BITS else {"hexadecimal": hex(value)}
        if depth > _DEEPEST:
            raise ArgumentError(
                f"{where[:60]}... holds itself, or is over {_DEEPEST} levels deep, and cannot be "
                "stored. Flatten it."
            )
        if not self._keep_shared or isinstance(value, _UNCHANGING):
            return self._content(value, where, depth)
        if id(value) in self._met:
            _, number, first = self._met[id(value)]
            first["id"] = number
            return {"same": number}
        content = self._content(value, where, depth)
        node = {"list": content} if kind is list else content
        # Holding the value keeps its id from being given to another.
        self._met[id(value)] = value, len(self._met), node
        return node

    def _content(self, value: Any, where: str, depth: int) -> Any:
        def inner(item: Any, step: str = "") -> Any:
            return self.encode(item, where + step, depth + 1)

        def each(*items: Any) -> list[Any]:
            return [inner(item) for item in items]

        kind = type(value)
        if kind in (list, tuple):
            items = [inner(item, f"[{k}]") for k, item in enumerate(value)]
            return items if kind is list else {"tuple": items}
        if kind in (set, frozenset):
            return {kind.__name__: each(*sorted(value, key=repr))}
        if kind in _MAPPINGS.values():
            return {kind.__name__: [[inner(k), inner(v, f"[{k!r}]")] for k, v in value.items()]}
        if kind is range:
            return {"range": each(value.start, value.stop, value.step)}
        if kind is complex:
            return {"complex": [value.real, value.imag]}
        if kind is Fraction:
            return {"fraction": each(value.numerator, value.denominator)}
        if kind is bytes:
            return {"bytes": value.hex()}
        if units.is_pint(value, "Unit"):
            return {"unit": _powers(value, where)}
        if units.is_pint(value, "Quantity"):
            return {"quantity": each(value.magnitude, value.units)}
        if (kind is np.ndarray or isinstance(value, np.generic)) and not value.dtype.hasobject:
            self.arrays.append(np.asarray(value))
            return {"array" if kind is np.ndarray else "scalar": len(self.arrays) - 1}
        if kind.__name__ == "csr_array" and kind.__module__.startswith("scipy"):
            return {"sparse": inner(((value.data, value.indices, value.indptr), value.shape))}
        if kind is np.random.Generator:
            return {"random": inner(value.bit_generator)}
        if kind.__name__ in _BIT_GENERATORS and kind is getattr(np.random, kind.__name__):
            # The state decides the next draws, and the seed sequence what `spawn` gives.
            return {"bits": each(value.state, value.seed_seq)}
        if kind is np.random.SeedSequence:
            return {"seeds": inner(value.state)}
        if str(kind.__module__).startswith("pandas") and (parts := frames.taken_apart(value)):
            return {"pandas": each(*parts)}
        raise ArgumentError(
            f"{where} is a {kind.__name__}, which cannot be stored. Use numbers, text, lists, "
            "tuples, sets, dicts, numeric arrays, quantities, NumPy generators or pandas tables."
        )


def _powers(unit: Any, where: str) -> list[Any]:
    powers = [[name, float(power)] for name, power in (1 * unit).unit_items()]
    if unknown := [name for name, _ in powers if name not in units.registry]:
        raise ArgumentError(
            f"{where} has the unit {unknown[0]!r}, from a registry of its own, and cannot be "
            "stored. Convert it to a unit of distal.units."
        )
    return powers


class Decoder:
    """Takes the values in the order in which they were encoded."""

    def __init__(self, arrays: Sequence[NDArray[Any]]) -> None:
        self._arrays = arrays
        self._shared: dict[int, Any] = {}

    def decode(self, data: Any) -> Any:
        if isinstance(data, list):
            return [self.decode(item) for item in data]
        if not isinstance(data, dict):
            return data
        (tag,) = data.keys() - {"id"}
        value = self._built(tag, self.decode(data[tag]))
        if "id" in data:
            self._shared[data["id"]] = value
        return value

    def _built(self, tag: str, content: Any) -> Any:
        match tag:
            case "same":
                return self._shared[content]
            case "list":
                return content
            case "array":
                return self._arrays[content]
            case "scalar":
                return self._arrays[content][()]
            case "range":
                return range(*content)
            case "complex":
                return complex(*content)
            case "fraction":
                return Fraction(*content)
            case "bytes":
                return bytes.fromhex(content)
            case "hexadecimal":
                return int(content, 16)
            case "unit":
                return units.registry.Unit(units.registry.UnitsContainer(dict(content)))
            case "quantity":
                return units.registry.Quantity(*content)
            case "random":
                return np.random.Generator(content)
            case "bits":
                return _bit_generator(*content)
            case "seeds":
                return np.random.SeedSequence(**content)
            case "sparse":
                from scipy.sparse import csr_array

                return csr_array(*content)
            case "pandas":
                return frames.put_together(*content)
            # Only format 1 has these two.
            case "generator":
                return np.random.Generator(_bit_generator(content, None))
            case "table":
                return frames.from_format_1(*content)
        return _MAPPINGS[tag](dict(content)) if tag in _MAPPINGS else _COLLECTIONS[tag](content)


def _bit_generator(state: dict[str, Any], seeds: Any) -> Any:
    kinds = {name: getattr(np.random, name) for name in _BIT_GENERATORS}
    source = kinds[state["bit_generator"]](seeds)
    source.state = state
    return source


def to_text(value: Any, where: str) -> str:
    """For small values: JSON with the arrays inside it."""
    encoder, arrays = Encoder(), []
    encoded = encoder.encode(value, where)
    for array in encoder.arrays:
        np.save(file := io.BytesIO(), array)
        arrays.append(base64.b64encode(file.getvalue()).decode())
    return json.dumps([encoded, arrays])


def from_text(text: str) -> Any:
    encoded, arrays = json.loads(text)
    return Decoder([np.load(io.BytesIO(base64.b64decode(each))) for each in arrays]).decode(encoded)


def digest(value: Any, where: str) -> str:
    """A hash that is the same for equal values in any process.

    Checkpoints and sweep stores hold such hashes, so what it gives for them must never change.
    """
    encoder = Encoder(keep_shared=False)
    total = hashlib.sha256(json.dumps(encoder.encode(value, where)).encode())
    for array in encoder.arrays:
        # The names of an array's fields are not in `str`.
        total.update(f"{array.dtype.names or ''}{array.dtype.str}{array.shape}".encode())
        total.update(array.tobytes())
    return total.hexdigest()[:32]
