"""The names of a streamed recording's parts.

Each part names the one before it. Jobs that go on from the same checkpoint therefore grow separate
branches, and none ever changes what another wrote.
"""

import re
import secrets
import warnings
from pathlib import Path
from typing import NamedTuple

from distal.errors import StorageError
from distal.storage.claims import abandoned

_NAME = re.compile(r"part-(\d+)-(\d+)-([0-9a-f]{8})-([0-9a-f]{8}|start)\.nc")


class _Part(NamedTuple):
    number: int
    reach: int
    """The replicas' clocks, summed."""
    tag: str
    parent: str


def _parsed(name: str) -> _Part | None:
    found = _NAME.fullmatch(name)
    return _Part(int(found[1]), int(found[2]), found[3], found[4]) if found else None


def next_name(last: str, reach: int) -> str:
    before = _parsed(last) or _Part(-1, 0, "start", "")
    return f"part-{before.number + 1:08}-{reach}-{secrets.token_hex(4)}-{before.tag}.nc"


def chain(folder: Path, last: str | None) -> list[Path]:
    """The parts up to `last`; by default, those of the branch that got furthest."""
    parts = {path: part for path in folder.glob("part-*.nc") if (part := _parsed(path.name))}
    if last is None:
        parts = _without_abandoned(parts, abandoned(folder))
    if last == "" or (last is None and not parts):
        return []
    paths = [_furthest(parts) if last is None else folder / last]
    if paths[0] not in parts:
        raise StorageError(f"{last} is missing from the recording in {folder}.")
    by_tag = {part.tag: path for path, part in parts.items()}
    while (part := parts[paths[-1]]).parent != "start":
        if part.parent not in by_tag or len(paths) > len(parts):
            raise StorageError(f"Part {part.number - 1} of the recording in {folder} is missing.")
        paths.append(by_tag[part.parent])
    return paths[::-1]


def _without_abandoned(parts: dict[Path, _Part], names: set[str]) -> dict[Path, _Part]:
    """Until the job that took the folder over has written something, the old parts are all."""
    dropped = {part.tag for path, part in parts.items() if path.name in names}
    for part in sorted(parts.values()):
        if part.parent in dropped:
            dropped.add(part.tag)
    return {path: part for path, part in parts.items() if part.tag not in dropped} or parts


def _furthest(parts: dict[Path, _Part]) -> Path:
    parents = {part.parent for part in parts.values()}
    tips = {path: path.stat().st_mtime for path, part in parts.items() if part.tag not in parents}
    best = max(tips or parts, key=lambda path: (parts[path].reach, tips.get(path)))
    if newer := [path.name for path in tips if tips[path] > tips[best]]:
        warnings.warn(
            f"{best.parent} holds several branches, and this is the one that got furthest. For a "
            f"newer one, use read_parts(folder, last={newer[0]!r}), or load its checkpoint.",
            stacklevel=2,
        )
    return best
