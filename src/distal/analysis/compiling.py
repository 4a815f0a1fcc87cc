"""Compiles the analyses' loops with Numba, and keeps the machine code on disk.

Numba's own cache files have no checksum: a damaged one crashes every later process. Here a file
that is damaged, or cannot be read or written, costs only the time to compile again.
"""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize

from distal.errors import StorageError
from distal.storage import replacing

_CHECKSUM_BYTES = 32


class _CheckedFiles:
    """Takes the place of Numba's index and data files, with one file a signature and processor."""

    def __init__(self, folder: str, name: str, source_stamp: Any) -> None:
        self._folder, self._name = Path(folder), name
        self._origin = repr((numba.__version__, source_stamp)).encode()

    def load(self, key: Any) -> Any:
        try:
            content = self._path(key).read_bytes()
        except OSError:
            return None
        checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        return pickle.loads(code) if checksum == self._checksum(key, code) else None

    def save(self, key: Any, data: Any) -> None:
        code = serialize.dumps(data)  # type: ignore[no-untyped-call]
        with replacing(self._path(key)) as draft:
            draft.write_bytes(self._checksum(key, code) + code)

    def _path(self, key: Any) -> Path:
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
        return self._folder / f"{self._name}.{digest}.nbc"

    def _checksum(self, key: Any, code: bytes) -> bytes:
        """It also fails for code from another source file, or another version of Numba."""
        return hashlib.sha256(self._origin + repr(key).encode() + code).digest()


_FunctionCache: Any = caching.FunctionCache


class _Cache(_FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def save_overload(self, signature: Any, data: Any) -> None:
        with suppress(OSError, StorageError):
            super().save_overload(signature, data)


def compiled(function: Callable[..., Any]) -> Any:
    njit: Any = numba.njit
    dispatcher = njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    # Numba raises this if neither the install nor the user's cache folder can be written to.
    with suppress(RuntimeError):
        dispatcher._cache = _Cache(function)
    return dispatcher
