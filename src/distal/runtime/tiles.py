"""Moves replicas through a kernel: into a tile, past their scheduled changes, and out.

Between runs each replica is one row of `state` and one of `counters`. A tile holds up to `width`
replicas side by side, with cell c of slot k at ``c * width + k``. When `width` is 1, the tile is
the row itself and nothing is copied. Each kernel compiles these functions for its own device.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal.runtime.primitives import nonzero_bits, trailing_zeros

Array = NDArray[Any]

# Columns of `counters`. Spike queues and timetables add theirs after these.
CLOCK, END, STATUS, IDENTITY, NEXT_CHANGE, LAST_CHANGE, FIXED_COUNTERS = range(7)
RUNNING, STOPPED, FAILED = range(3)
# Rows of `slots`. ORIGIN is the replica's clock when it entered the tile.
ROW, ORIGIN, SLOT_IDENTITY, SLOT_STATUS, SLOT_FIELDS = range(5)
# Columns of `changes`.
STEP, CELL, REPLACES = range(3)

FLUSH_PERIOD = 1024


def load(
    rows: Array, first: int, width: int, state: Array, counters: Array, tile: Array, slots: Array
) -> int:
    """Fill the tile from `rows[first:]` with replicas that draw their noise on the same steps."""
    live, phase = 0, counters[rows[first], CLOCK] & 3
    while live < width and first + live < len(rows):
        if counters[rows[first + live], CLOCK] & 3 != phase:
            break
        live += 1
    # Spare slots copy a replica, so that the lanes which pad a vector compute harmless numbers.
    for slot in range(min(width, (live + 31) & -32)):
        row = rows[first + min(slot, live - 1)]
        slots[ROW, slot], slots[ORIGIN, slot] = row, counters[row, CLOCK]
        slots[SLOT_IDENTITY, slot], slots[SLOT_STATUS, slot] = counters[row, IDENTITY], RUNNING
        if width > 1:
            for cell in range(state.shape[1]):
                tile[cell * width + slot] = state[row, cell]
    return live


def retire(
    steps: int,
    limit: int,
    live: int,
    width: int,
    state: Array,
    counters: Array,
    tile: Array,
    slots: Array,
) -> int:
    """Take out the replicas that are done, or all once `steps` is `limit`; return those left."""
    for slot in range(live - 1, -1, -1):
        row, clock = slots[ROW, slot], slots[ORIGIN, slot] + steps
        if steps < limit and clock < counters[row, END] and slots[SLOT_STATUS, slot] == RUNNING:
            continue
        counters[row, CLOCK], counters[row, STATUS] = clock, slots[SLOT_STATUS, slot]
        live -= 1
        if width > 1:
            for cell in range(state.shape[1]):
                state[row, cell] = tile[cell * width + slot]
                tile[cell * width + slot] = tile[cell * width + live]
            for field in range(SLOT_FIELDS):
                slots[field, slot] = slots[field, live]
    return live


def apply_changes(
    steps: int,
    limit: int,
    live: int,
    width: int,
    counters: Array,
    tile: Array,
    slots: Array,
    changes: Array,
    amounts: Array,
    variable_cells: int,
    tiny: float,
) -> int:
    """Make the changes due now; return the step count at which the tile next needs attention."""
    for slot in range(live):
        row, origin = slots[ROW, slot], slots[ORIGIN, slot]
        clock = origin + steps
        if clock % FLUSH_PERIOD == 0:
            # A decay sticks at the least subnormal number, where some CPUs are 100 times slower.
            for cell in range(slot, variable_cells * width, width):
                if abs(tile[cell]) < tiny:
                    tile[cell] = 0
        upcoming = min(counters[row, END], clock - clock % FLUSH_PERIOD + FLUSH_PERIOD)
        change = counters[row, NEXT_CHANGE]
        while change < counters[row, LAST_CHANGE]:
            if changes[change, STEP] > clock:
                upcoming = min(upcoming, changes[change, STEP])
                break
            cell = changes[change, CELL] * width + slot
            tile[cell] = amounts[change] + (0 if changes[change, REPLACES] else tile[cell])
            change += 1
        counters[row, NEXT_CHANGE] = change
        limit = min(limit, upcoming - origin)
    return limit


def collect(flags: Array, blocks: int, found: Array) -> int:
    """On a CPU, list and clear the set flags in `blocks` blocks of 64."""
    count = np.uint64(0)
    for first in range(0, 64 * blocks, 64):
        bits = nonzero_bits(flags, first)
        while bits:
            lane = np.uint64(first) + trailing_zeros(bits)
            found[count], flags[lane] = lane, 0
            count, bits = count + np.uint64(1), bits & (bits - np.uint64(1))
    return int(np.int64(count))
