"""Which recording a streamed folder stands for.

A job that dies before its first checkpoint leaves parts that nothing can go on from. The folder's
`stream.json` tells such parts from finished ones, so that the job can simply be started again.
"""

import json
import os
import platform
from pathlib import Path
from typing import Any

from distal.errors import ArgumentError, StorageError
from distal.storage.files import contents, replacing

FORMAT_VERSION = 1
_NOTE = "stream.json"


def claim(folder: Path) -> None:
    """Take the folder for a new recording. The parts of an unfinished one stay, as abandoned."""
    note = _read(folder)
    others = [path for path in contents(folder) if path.name != _NOTE]
    parts = sorted(path.name for path in others if path.match("part-*.nc"))
    writer = note.get("writer")
    if writer and writer["pid"] != os.getpid() and _is_running(writer):
        raise ArgumentError(
            f"Process {writer['pid']} is streaming to {folder}. Give each job a folder of its own."
        )
    fresh = set(parts) - set(note.get("abandoned", ()))
    if folder.is_file() or len(others) > len(parts) or (fresh and not _was_cut_off(writer)):
        raise ArgumentError(
            f"{folder} already exists and is not empty. Stream to a new folder, or go on from "
            "a checkpoint with dl.Simulation.load."
        )
    _write(folder, _identity(os.getpid()), parts)


def settle(folder: Path) -> None:
    """The recording is finished, or has a checkpoint: no new one may take its place."""
    if (note := _read(folder)).get("writer"):
        _write(folder, None, note["abandoned"])


def give_up(folder: Path) -> None:
    """The recording was cut off, in a process that may live on."""
    if (note := _read(folder)).get("writer"):
        _write(folder, note["writer"] | {"started": None}, note["abandoned"])


def abandoned(folder: Path) -> set[str]:
    return set(_read(folder).get("abandoned", ()))


def _was_cut_off(writer: dict[str, Any] | None) -> bool:
    return writer is not None and not _is_running(writer)


def _is_running(writer: dict[str, Any]) -> bool:
    """There is no telling on another host. If it does run there, its parts come to no harm."""
    return writer == _identity(writer["pid"])


def _identity(pid: int) -> dict[str, Any] | None:
    import psutil

    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        return {"host": platform.node(), "pid": pid, "started": process.create_time()}
    except psutil.Error:
        return None


def _read(folder: Path) -> dict[str, Any]:
    path = folder / _NOTE
    try:
        note = json.loads(path.read_bytes())
        newer = note["format"] > FORMAT_VERSION
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (ValueError, KeyError, TypeError):
        raise StorageError(f"{path} is damaged, or was not written by distal.") from None
    if newer:
        raise StorageError(f"{path} has a newer format. Upgrade distal to read it.")
    return dict(note)


def _write(folder: Path, writer: dict[str, Any] | None, parts: list[str]) -> None:
    if not writer and not parts:
        (folder / _NOTE).unlink(missing_ok=True)
        return
    with replacing(folder / _NOTE) as draft:
        note = {"format": FORMAT_VERSION, "writer": writer, "abandoned": parts}
        draft.write_text(json.dumps(note, indent=1))
