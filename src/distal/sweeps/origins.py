"""Tells a user's own code from that of libraries, and says which release a library is."""

import ast
import functools
import hashlib
import importlib.metadata
import os
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from distal.storage import digest

_DISTAL = Path(__file__).parents[1]
_STANDARD = Path(sysconfig.get_path("stdlib"))
_PACKAGE_FOLDERS = ("site-packages", "dist-packages")
_LARGEST_HASHED = 2**30


def library_of(namespace: Mapping[str, Any]) -> str | None:
    """For a module's variables: its library, or None if it is the user's own."""
    name = str(namespace.get("__name__")).partition(".")[0]
    place = namespace.get("__file__") or next(iter(namespace.get("__path__", ())), None)
    if name in ("__main__", "__mp_main__"):
        return None
    if place is None:
        return "Python" if name in sys.stdlib_module_names else None
    return library_at(place)


@functools.cache
def library_at(file: str) -> str | None:
    """By where a file lies, since a user's module may well be called `code` or `profile`."""
    path = Path(file)
    if path.is_relative_to(_DISTAL):
        return "distal"
    for folder, package in zip(path.parents, (path, *path.parents), strict=False):
        if folder.name in _PACKAGE_FOLDERS:
            name = package.name.partition(".")[0]
            return name if name in _distributions() else None
    return "Python" if path.is_relative_to(_STANDARD) else None


def is_installed(path: Path) -> bool:
    inside = path.is_relative_to(_DISTAL) or path.is_relative_to(_STANDARD)
    return inside or any(folder in path.parts for folder in _PACKAGE_FOLDERS)


@functools.cache
def release(library: str) -> str:
    """Code from a clone or a folder changes without its version, so then its files count."""
    if library == "Python":
        return "{}.{}".format(*sys.version_info)
    if library == "distal":
        files = sorted(_DISTAL.rglob("*.py"), key=lambda path: path.parts)
        return digest([path.read_text(encoding="utf-8") for path in files], "distal")
    found = []
    for each in map(importlib.metadata.distribution, sorted(set(_distributions()[library]))):
        found.append(each.version)
        if each.read_text("direct_url.json"):
            own = (f for f in each.files or () if f.parts[0].partition(".")[0] == library)
            found += sorted(f"{file} {file.hash.value}" for file in own if file.hash)
    return digest(found, library)


@functools.cache
def _distributions() -> Mapping[str, list[str]]:
    return importlib.metadata.packages_distributions()


def file_digest(path: str | Path) -> str:
    """Of Python source without its comments; of a very large file, only its size and date."""
    about = Path(path).stat()
    if about.st_size > _LARGEST_HASHED:
        return f"{about.st_size} bytes, changed at {about.st_mtime_ns}"
    return _hashed(os.fspath(path), about.st_size, about.st_mtime_ns, about.st_ctime_ns)


@functools.lru_cache(4096)
def _hashed(path: str, *_: int) -> str:
    with Path(path).open("rb") as file:
        if path.endswith(".py"):
            try:
                return digest(ast.dump(ast.parse(file.read())), path)
            except (SyntaxError, ValueError):
                file.seek(0)
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
