"""Streams recordings to a folder of numbered parts.

Each part is a whole netCDF file, written atomically and never changed, so a killed job can spoil
none of them.
"""

import atexit
import gc
import importlib
import shutil
import time
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from distal.errors import ArgumentError, StorageError
from distal.simulation.arguments import MAX_STEPS, Integers
from distal.simulation.memory import Memory
from distal.simulation.recording import Recorders, Spikes
from distal.simulation.results import labelled
from distal.storage import chain, next_name, read_parts, write_results

if TYPE_CHECKING:
    import xarray as xr

BUFFER_BYTES = 2**25
# Thousands of short runs should not make a file each.
_PATIENCE_SECONDS = 10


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
        self.parts = len(chain(self.folder, last))
        self._saved_until = memory.clocks.copy()
        self._saved_at, self._spilled = time.monotonic(), False

    @staticmethod
    def new(memory: Memory, recorders: Recorders, folder: Path) -> "Stream":
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise ArgumentError(
                f"{folder} already exists and is not empty. Stream to a new folder, or go on from "
                "a checkpoint with dl.Simulation.load."
            )
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StorageError(f"Cannot stream to {folder}: {error.strerror}.") from None
        return Stream(memory, recorders, folder)

    def flush_at_the_end_of(self, owner: object) -> None:
        # Exit handlers run last first, and HDF5 crashes if it is used after its own has run.
        for library in ("h5netcdf", "h5py", "xarray"):
            importlib.import_module(library)
        atexit.register(weakref.finalize(owner, self.flush))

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
        full = (self._memory.clocks >= self._saved_until + self._window())[active].all()
        if full or 16 * sum(self._recorders.marks()) > BUFFER_BYTES // 4:
            self.flush()
            self._spilled = True
            # A tree refers to itself, and Python would let many of them pile up.
            gc.collect()
        return self._saved_until + self._window()

    def finish_run(self) -> None:
        if self._spilled or time.monotonic() - self._saved_at > _PATIENCE_SECONDS:
            self.flush()

    def flush(self) -> None:
        memory, recorders = self._memory, self._recorders
        # Replicas whose clocks are far apart go in separate parts, as a part has one time axis.
        waiting, era = memory.clocks > self._saved_until, self._saved_until // self._window()
        for chosen in (waiting & (era == each) for each in np.unique(era[waiting])):
            name = next_name(
                self.last, int(np.where(chosen, memory.clocks, self._saved_until).sum())
            )
            write_results(labelled(memory, recorders, chosen), self.folder / name)
            self.last, self.parts = name, self.parts + 1
            self._saved_until[chosen] = memory.clocks[chosen]
            for log in recorders.logs:
                log.count[0] = 0
            for recorder in recorders.samplers:
                recorder.clear(chosen)
        self._saved_at, self._spilled = time.monotonic(), False

    def written(self, start: int = 0) -> Iterator["xr.DataTree"]:
        return read_parts(self.folder, self.last, start)

    def spikes(self, group: str, start: int = 0) -> Spikes:
        """Those in the parts from `start` on, and those still in memory."""
        latest, found = self._recorders.spikes(group, self._recorders.logged()), []
        for node in (part.children[group] for part in self.written(start)):
            if "spikes" in node:
                steps = self._memory.grid.steps_in(node["spikes"].values, "A streamed spike")
                found.append((node["spike_replica"].values, node["spike_neuron"].values, steps))
        return Spikes(*map(np.concatenate, zip(*found, latest, strict=True))).in_order()

    def _window(self) -> int:
        rate = sum(recorder.bytes_per_step() for recorder in self._recorders.samplers)
        return max(1, int(BUFFER_BYTES / rate)) if rate else MAX_STEPS
