"""Keeps compiled code in the user's cache folder. Any trouble with that costs only time."""

import hashlib
import json
import os
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple, Protocol

import llvmlite

from distal import ir, runtime
from distal.machine import cache_folder


class Code(NamedTuple):
    image: bytes
    """An object file, or PTX."""
    slots: list[tuple[str, str, int]]
    """What the code expects at each place of its table."""


class Target(Protocol):
    """Its `repr` must hold all that makes its code differ from another's."""

    def lowered(self, unit: ir.Unit) -> ir.Unit: ...

    def compile(self, unit: ir.Unit) -> Code: ...


def key_of(unit: ir.Unit, target: Target) -> str:
    """Cluster nodes with different processors often share one home folder, so the target counts."""
    described = f"{target!r}\n{ir.show(unit)}".encode()
    return hashlib.sha256(_compiler_digest() + described).hexdigest()[:32]


def compiled(unit: ir.Unit, target: Target, key: str) -> Code:
    path = cache_folder() / f"{key}.kernel"
    if code := _read(path, key):
        return code
    code = target.compile(unit)
    with suppress(OSError):
        _write(path, key, code)
    return code


@cache
def _compiler_digest() -> bytes:
    """Of everything that stands between IR and code."""
    packages = [Path(str(module.__file__)).parent for module in (ir, runtime)]
    files = sorted(
        file for each in (*packages, Path(__file__).parent) for file in each.rglob("*.py")
    )
    return hashlib.sha256(
        b"".join(map(Path.read_bytes, files)) + llvmlite.__version__.encode()
    ).digest()


def _checksum(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).hexdigest().encode()


def _read(path: Path, key: str) -> Code | None:
    try:
        checksum, _, content = path.read_bytes().partition(b"\n")
    except OSError:
        return None
    if checksum != _checksum(key, content):
        return None
    slots, _, image = content.partition(b"\n")
    return Code(image, [tuple(slot) for slot in json.loads(slots)])


def _write(path: Path, key: str, code: Code) -> None:
    """Atomically, as other processes may be reading or writing the same file."""
    content = json.dumps(code.slots).encode() + b"\n" + code.image
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{os.getpid()}-{threading.get_ident()}.draft")
    try:
        draft.write_bytes(_checksum(key, content) + b"\n" + content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
