"""Streams recordings to a folder of numbered parts.

Each part is a whole netCDF file, written atomically and never changed, so a killed job can spoil
none of them.
"""

import gc
import importlib
import os
import shutil
import time
import weakref
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from distal.devices.signals import uninterrupted
from distal.errors import ArgumentError, StorageError
from distal.simulation.arguments import MAX_STEPS, Integers
from distal.simulation.memory import Memory
from distal.simulation.recording import Recorders
from distal.simulation.results import labelled
from distal.simulation.spike_log import Spikes
from distal.storage import chain, claims, exits, next_name, read_parts, write_results

if TYPE_CHECKING:
    import xarray as xr

BUFFER_BYTES = 2**25
# Thousands of short runs should not make a file each.
_PATIENCE_SECONDS = 10
_claimants: "weakref.WeakValueDictionary[Path, Stream]" = weakref.WeakValueDictionary()
"""The stream of this process that last started a recording in each folder."""


class Stream:
    def __init__(self, memory: Memory, recorders: Recorders, folder: Path, last: str = "") -> None:
        """`last` names the part to go on from."""
        self._memory, self._recorders = memory, recorders
        self.folder, self.last = folder.absolute(), last
        if last and not (folder / last).exists():
            raise StorageError(
                f"The streamed recording is not in {folder}: {last} is missing. If the folder has "
                "moved, pass stream= with its new place."
            )
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StorageError(f"Cannot stream to {folder}: {error.strerror}.") from None
        self.parts = len(chain(self.folder, last))
        self._saved_until = memory.clocks.copy()
        self._saved_at, self._spilled = time.monotonic(), False
        self._process, self._in_run = os.getpid(), False
        self._has_claim, self._is_replaced = False, False

    @staticmethod
    def new(memory: Memory, recorders: Recorders, folder: Path) -> "Stream":
        # A folder looks empty while its recording is still in memory.
        earlier = _claimants.get(folder.resolve()) if folder.is_dir() else None
        if earlier:
            earlier._end()
        claims.claim(folder)
        if earlier:
            earlier._is_replaced = True
        stream = _claimants[folder.resolve()] = Stream(memory, recorders, folder)
        stream._has_claim = True
        return stream

    def flush_at_the_end_of(self, owner: object) -> None:
        # Exit handlers run last first, and HDF5 crashes if it is used after its own has run.
        for library in ("h5netcdf", "h5py", "xarray"):
            importlib.import_module(library)
        self._owner = weakref.ref(owner)
        exits.at_the_end_of(owner, self._end)

    def _end(self) -> None:
        # A forked child that has not run its copy holds only what its parent will write.
        if self._process != os.getpid() or self._is_replaced:
            return
        self.flush()
        if self._has_claim:
            cut_off = self._in_run or exits.is_crashing()
            (claims.give_up if cut_off else claims.settle)(self.folder)

    def settle(self) -> None:
        """Call this once a checkpoint refers to the recording."""
        claims.settle(self.folder)
        self._has_claim = False

    def whereabouts(self, checkpoint: Path) -> dict[str, str] | None:
        """For `find_folder`. There is no relative path from one Windows drive to another."""
        with suppress(OSError, ValueError):
            places = {"folder": self.folder, "working_folder": Path.cwd()}
            relative = {k: os.path.relpath(v, checkpoint.parent) for k, v in places.items()}
            inside = Path(os.path.normpath(self.folder)).is_relative_to(Path.cwd())
            return {k: Path(v).as_posix() for k, v in relative.items() if inside or k == "folder"}
        return None

    def require_space(self, ends: Integers) -> None:
        steps = ends - self._memory.clocks
        size = sum(r.bytes_per_step() * steps[r.rows].mean() for r in self._recorders.samplers)
        if size > BUFFER_BYTES and size > (free := shutil.disk_usage(self.folder).free):
            raise ArgumentError(
                f"The recording needs {size / 1e9:,.1f} GB in {self.folder}, but {free / 1e9:,.1f} "
                "GB is free. Record less, with dl.Record(name, neurons=, replicas=, every=)."
            )

    def make_room(self, active: Integers) -> Integers:
        """The steps at which the replicas' buffers are full. They wait there for each other."""
        self._begin_round()
        full = (self._memory.clocks >= self._saved_until + self._window())[active].all()
        if full or 16 * sum(self._recorders.spikes.marks()) > BUFFER_BYTES // 4:
            self.flush()
            self._spilled = True
            # A tree refers to itself, and Python would let many of them pile up.
            gc.collect()
        return self._saved_until + self._window()

    def _begin_round(self) -> None:
        if self._is_replaced:
            raise ArgumentError(
                f"A later simulation streams to {self.folder}. Give each a folder of its own."
            )
        if self._process != os.getpid():
            # A forked child that goes on grows a branch of its own, as if from a checkpoint.
            self._process, self._has_claim = os.getpid(), False
            self.flush_at_the_end_of(self._owner())
        self._in_run = True

    def finish_run(self) -> None:
        if self._spilled or time.monotonic() - self._saved_at > _PATIENCE_SECONDS:
            self.flush()
        self._in_run = False

    def flush(self) -> None:
        memory, recorders = self._memory, self._recorders
        # Replicas whose clocks are far apart go in separate parts, as a part has one time axis.
        waiting, era = memory.clocks > self._saved_until, self._saved_until // self._window()
        for chosen in (waiting & (era == each) for each in np.unique(era[waiting])):
            name = next_name(
                self.last, int(np.where(chosen, memory.clocks, self._saved_until).sum())
            )
            write_results(labelled(memory, recorders, chosen), self.folder / name)
            # Stopping half way would write the same recordings again with the next part.
            with uninterrupted():
                self.last, self.parts = name, self.parts + 1
                self._saved_until[chosen] = memory.clocks[chosen]
                recorders.spikes.clear()
                for recorder in recorders.samplers:
                    recorder.clear(chosen)
        self._saved_at, self._spilled = time.monotonic(), False

    def written(self, start: int = 0) -> Iterator["xr.DataTree"]:
        return read_parts(self.folder, self.last, start)

    def spikes(self, group: str, start: int = 0) -> Spikes:
        """Those in the parts from `start` on, and those still in memory."""
        latest, found = self._recorders.spikes.of(group), []
        for node in (part.children[group] for part in self.written(start)):
            if "spikes" in node:
                steps = self._memory.grid.steps_in(node["spikes"].values, "A streamed spike")
                found.append((node["spike_replica"].values, node["spike_neuron"].values, steps))
        return Spikes(*map(np.concatenate, zip(*found, latest, strict=True))).in_order()

    def _window(self) -> int:
        rate = sum(recorder.bytes_per_step() for recorder in self._recorders.samplers)
        return max(1, int(BUFFER_BYTES / rate)) if rate else MAX_STEPS


def find_folder(
    checkpoint: Path, saved: Path, last: str, whereabouts: dict[str, str] | None
) -> Path:
    """Where a checkpoint's recording is now. A job that was copied or moved has taken its own."""

    def seen_from_checkpoint(relative: str) -> Path:
        return Path(os.path.normpath(checkpoint.absolute().parent / relative))

    if whereabouts is None:
        # Format 1 holds only the absolute path, but no other recording has a part of this name.
        tails = [Path(*saved.parts[k:]) for k in range(len(saved.parts) - 1, 0, -1)]
        nearby = (base / tail for tail in tails for base in (checkpoint.parent, Path.cwd()))
        return next((folder for folder in nearby if last and (folder / last).exists()), saved)
    beside = seen_from_checkpoint(whereabouts["folder"])
    if (beside / last).exists():
        return beside
    working = whereabouts.get("working_folder")
    is_copy = working and seen_from_checkpoint(working).resolve() == Path.cwd()
    if is_copy and last and (saved / last).exists():
        raise StorageError(
            f"{checkpoint} was copied without its recording. Copy {saved} to {beside}; or, to add "
            f"a branch to the original, pass stream={str(saved)!r}."
        )
    return beside if is_copy else saved
