"""Gives Pint's shared registry a disk cache, which saves a tenth of a second at every start.

Any trouble with the cache leaves Pint to read its definitions as usual.
"""

import hashlib
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import pint
from pint.registry import LazyRegistry

from distal.machine import cache_folder


class _CachedRegistry(pint.UnitRegistry):  # type: ignore[type-arg]
    _has_equivalents = False

    def get_compatible_units(self, *args: Any, **options: Any) -> Any:
        # Pint leaves the table behind this empty when it starts from its disk cache.
        if not self._has_equivalents:
            self._build_cache()
            self._has_equivalents = True
        return super().get_compatible_units(*args, **options)


def use_cached_definitions() -> None:
    """A registry that the program has already used or chosen stays as it is."""
    shared = pint.get_application_registry()  # type: ignore[no-untyped-call]
    if not isinstance(shared.get(), LazyRegistry):
        return
    installation = f"{pint.__file__} {pint.__version__} {sys.version}".encode()
    folder = cache_folder() / f"units-{hashlib.sha256(installation).hexdigest()[:32]}"
    # Another process may be writing there, and half a pickle can raise anything.
    with suppress(Exception):
        shared.set(_registry_from(folder))


def _registry_from(folder: Path) -> _CachedRegistry:
    is_whole = _seal(folder).exists()
    if not is_whole:
        shutil.rmtree(folder, ignore_errors=True)
    elif not os.access(folder, os.W_OK):
        raise PermissionError("Pint would fail to store a user's own definitions there.")
    registry = _CachedRegistry(cache_folder=folder, on_redefinition="raise")
    if not is_whole:
        _seal(folder).touch()
    return registry


def _seal(folder: Path) -> Path:
    """An empty file that is named after the others' contents, which Pint does not check."""
    contents = b"".join(map(Path.read_bytes, sorted(folder.glob("*.pickle"))))
    return folder / hashlib.sha256(contents).hexdigest()
