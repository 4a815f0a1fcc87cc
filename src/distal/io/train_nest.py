"""The files of NEST's spike recorders: .gdf from NEST 2, and .dat from NEST 3."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from distal.analysis.offers import Found, Reading, groups, listed, note
from distal.analysis.trains import Floats
from distal.errors import ArgumentError
from distal.io.tables import read_table

_IN_MS, _IN_STEPS = ["sender", "time_ms"], ["sender", "time_step", "time_offset"]
_THREAD = re.compile(r"(.*-\d+)-\d+")
"""A recorder writes a file for each thread, named label-recorder-thread."""


def _header(path: Path) -> list[str] | None:
    """The names of the columns, if NEST 3 wrote the file."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = [file.readline(4096).lstrip("# ").split() for _ in range(3)]
    return next((cells for cells in lines if cells[:2] in (_IN_MS, _IN_STEPS[:2])), None)


def _holds_spikes(path: Path) -> bool:
    suffix = path.suffix.lower()
    if not path.is_file() or suffix not in (".gdf", ".dat"):
        return False
    header = _header(path)
    return header in (_IN_MS, _IN_STEPS) or (suffix == ".gdf" and header is None)


def recorder_files(path: Path) -> list[Path]:
    """The spike files in a folder, or the file itself if it is one."""
    if path.is_dir():
        return [file for file in sorted(path.iterdir()) if _holds_spikes(file)]
    if not _holds_spikes(path):
        if path.suffix.lower() == ".dat" and (header := _header(path)):
            raise ArgumentError(
                f"{path} holds NEST's samples of {listed(header[2:])}, and no spikes. Name the "
                "file of a spike recorder, or add --series."
            )
        return []
    threads = [file for file in path.parent.iterdir() if _recorder(file) == _recorder(path)]
    if _THREAD.fullmatch(path.stem) and len(threads) > 1:
        note(
            f"{path.name} is one of {len(threads)} files of its recorder, which each hold some of "
            "the neurons. To read them all, name their folder."
        )
    return [path]


def _recorder(file: Path) -> str:
    parts = _THREAD.fullmatch(file.stem)
    return (parts[1] if parts else file.stem) + file.suffix


def in_nest(files: list[Path], reading: Reading, steps_a_second: float | None) -> Found:
    parts: dict[tuple[str, str], list[Floats]] = defaultdict(list)
    in_seconds = {}
    for file in files:
        if _is_empty(file):
            continue
        senders, times, in_seconds[_recorder(file)] = _spikes(file, steps_a_second)
        owners = {file.stem: np.arange(len(times))} if senders is None else groups(senders)
        for sender, places in owners.items():
            parts[sender, _recorder(file)].append(times[places])
    heard = Counter(sender for sender, _ in parts)
    for sender, recorder in sorted(parts, key=lambda own: (own[0].zfill(20), own[1])):
        name = sender if heard[sender] == 1 else f"{Path(recorder).stem}, {sender}"
        # NEST writes the spikes of one slice of time in the order of their delivery.
        times = np.sort(np.concatenate(parts[sender, recorder]))
        yield from replace(reading, seconds=in_seconds[recorder]).offer(name, [times])


def _is_empty(file: Path) -> bool:
    """A thread whose neurons never fired leaves a header, or nothing."""
    with file.open(encoding="utf-8-sig", errors="replace") as lines:
        return not any(line.strip() and not line.startswith(("#", "sender")) for line in lines)


def _spikes(file: Path, steps_a_second: float | None) -> tuple[Floats | None, Floats, bool]:
    """The senders if they were recorded, the times, and whether those are seconds or steps."""
    table = read_table(file, (*_IN_MS, *_IN_STEPS))
    columns = [table.numbers(column) for column in range(len(table.columns))]
    if list(table.names) == _IN_STEPS:
        senders, steps, offsets = columns
        if steps_a_second:
            return senders, steps / steps_a_second - offsets / 1000, True
        if offsets.any():
            raise ArgumentError(
                f"{file} counts time in steps, less offsets in ms, but does not say how long a "
                "step is. Give the steps in a second, as in --sample-rate 10000 for 0.1 ms."
            )
        return senders, steps, False
    if len(columns) > 2 or (len(columns) == 2 and (columns[0] % 1).any()):
        raise ArgumentError(
            f"{file} does not hold a sender and a time on each line, as NEST writes by default. "
            "Add a first row that names its columns, such as 'sender' and 'time_ms', and save it "
            "as .txt."
        )
    # NEST 2 writes milliseconds with decimals, and steps without.
    in_ms = any(table.names) or not all(cell.isdigit() for cell in table.columns[-1])
    if len(columns) == 2 and not in_ms:
        note(
            "A .gdf file of whole numbers is read as NEST's: the sender, and then the time in "
            "steps. If the time comes first, rename it to .txt and name its columns in a first row."
        )
    return columns[0] if len(columns) == 2 else None, columns[-1] / (1000 if in_ms else 1), in_ms
