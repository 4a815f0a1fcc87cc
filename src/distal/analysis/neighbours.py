"""The mean target of each point's nearest neighbours, exactly, in memory that grows linearly.

The points are ordered by the leaves of a k-d tree. The points of one leaf share their candidates,
which are copied side by side so that every later loop is long and vectorises. No list of neighbours
is ever made or sorted: the k-th distance is found by counting, and one masked sum gives the mean.

Numba checks only a function's own file when it reuses compiled code, so all of it is here.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal.analysis.compiling import EntryPoint, compiled

_LEAF_SIZE = 32
_VECTOR = 32
"""Loops over a multiple of this many points leave no scalar remainder."""
_LEAVES_A_CALL = 512
_FARTHEST = np.iinfo(np.int64).max


def neighbour_means(
    points: NDArray[np.float64],
    targets: NDArray[np.float64],
    places: NDArray[np.int64],
    count: int,
    window: int,
    tie: float,
) -> NDArray[np.float64]:
    """For each point, the mean target of all within `tie` of its `count`-th nearest.

    Args:
        points: Shaped (axis, point).
        places: Distinct positions in time. Points within `window` of each other are not
            neighbours. The caller ensures that `count` others remain.
    """
    total = len(targets)
    leaves = 1 << max(0, math.ceil(math.log2(total / _LEAF_SIZE)))
    points, order = np.array(points, order="C"), np.arange(total)
    boxes = np.empty((2 * leaves, 2, len(points)))
    _build(points, order, boxes)
    # Sums of integers vectorise without fastmath, and do not depend on the order of their terms.
    step = 2.0 ** (math.frexp(np.abs(targets).max())[1] + total.bit_length() - 62)
    tree = points, places[order], np.rint(targets[order] / step).astype(np.int64)
    room = _aligned(len(points) + 3, total)
    nearby, squares = (room[3:], room[1].view(np.int64), room[2].view(np.int64)), room[0]
    means, stack = np.full(total, np.nan), np.empty(64, np.int64)
    # Python gets its turn between calls, so Ctrl-C works.
    for first in range(0, leaves, _LEAVES_A_CALL):
        last = min(leaves, first + _LEAVES_A_CALL)
        _search(tree, boxes, first, last, count, window, tie, nearby, squares, stack, means)
    unordered = np.empty(total)
    unordered[order] = means * step
    return unordered


def _aligned(rows: int, least: int) -> NDArray[np.float64]:
    """Rows of whole vectors that start on lines of the cache, so that no load straddles two."""
    width = (least // _VECTOR + 1) * _VECTOR
    room = np.zeros(rows * width + 8)
    return room[-room.ctypes.data % 64 // 8 :][: rows * width].reshape(rows, width)


@compiled
def _extent(node: int, total: int) -> tuple[int, int]:
    """The points of a node. The root is 1, and the halves of n are 2n and 2n + 1."""
    level = 0
    while node >> (level + 1):
        level += 1
    rank = node - (1 << level)
    return (rank * total) >> level, ((rank + 1) * total) >> level


@EntryPoint
def _build(points: Any, order: Any, boxes: Any) -> None:
    """Halve each node across its widest side, reordering in place, and note its bounding box."""
    for node in range(1, len(boxes)):
        start, end = _extent(node, len(order))
        widest, width = 0, 0.0
        for axis in range(len(points)):
            low = high = points[axis, start]
            for value in points[axis, start:end]:
                low, high = min(low, value), max(high, value)
            boxes[node, 0, axis], boxes[node, 1, axis] = low, high
            if high - low > width:
                widest, width = axis, high - low
        if 2 * node < len(boxes):
            _partition(points, order, widest, start, end - 1, _extent(2 * node, len(order))[1])


@compiled
def _partition(points: Any, order: Any, axis: int, left: int, right: int, middle: int) -> None:
    """Hoare's selection: nothing before `middle` is then larger than anything from it on."""
    keys = points[axis]
    while left < right:
        pivot, i, j = keys[middle], left, right
        while i <= j:
            while keys[i] < pivot:
                i += 1
            while keys[j] > pivot:
                j -= 1
            if i <= j:
                order[i], order[j] = order[j], order[i]
                for a in range(len(points)):
                    points[a, i], points[a, j] = points[a, j], points[a, i]
                i, j = i + 1, j - 1
        if j < middle:
            left = i
        if middle < i:
            right = j


@EntryPoint
def _search(
    tree: Any,
    boxes: Any,
    first: int,
    last: int,
    count: int,
    window: int,
    tie: float,
    nearby: Any,
    squares: Any,
    stack: Any,
    means: Any,
) -> None:
    points, places, _ = tree
    total, leaves = len(places), len(boxes) // 2
    typical, square = math.inf, 0.0
    for leaf in range(leaves + first, leaves + last):
        sure = _sure_radius(boxes, leaf, total, count + 2 * window + 1)
        # The last leaf lies next to this one, so its radii are a good guess.
        reach, typical = min(1.3 * typical, sure), 0.0
        start, end = _extent(leaf, total)
        waiting = end - start
        while waiting > 0:
            _enclose(points, means, start, end, boxes[0])
            size = _gather(tree, boxes, _widened(reach, tie), nearby, squares, stack)
            needed = 0.0
            for point in range(start, end):
                if not math.isnan(means[point]):
                    continue
                _measure(points, point, places[point], window, nearby, size, squares)
                square = _kth_smallest(squares, size, count, square)
                radius = math.sqrt(square)
                if radius > reach:
                    # What was gathered may lack a neighbour, but bounds how far off one can be.
                    needed = max(needed, radius)
                    continue
                limit = max(square, (radius + tie) ** 2)
                means[point] = _mean_within(squares, nearby[2], size, limit)
                typical, waiting = typical + radius / (end - start), waiting - 1
            reach = min(needed, max(2 * reach, sure / 1024))


@compiled
def _widened(reach: float, tie: float) -> float:
    """The squared distance that takes in all ties, whatever the rounding."""
    return (reach + tie) ** 2 * (1 + 1e-12)


@compiled
def _sure_radius(boxes: Any, node: int, total: int, enough: int) -> float:
    """The diagonal of the smallest box around a leaf that must hold enough neighbours."""
    while node > 1:
        start, end = _extent(node, total)
        if end - start >= enough:
            break
        node //= 2
    square = 0.0
    for axis in range(boxes.shape[2]):
        square += (boxes[node, 1, axis] - boxes[node, 0, axis]) ** 2
    return math.sqrt(square)


@compiled
def _enclose(points: Any, means: Any, start: int, end: int, box: Any) -> None:
    """Bound the points that still wait. In a heavy tail, their whole leaf reaches far more."""
    for axis in range(len(points)):
        low, high = math.inf, -math.inf
        for point in range(start, end):
            if math.isnan(means[point]):
                low, high = min(low, points[axis, point]), max(high, points[axis, point])
        box[0, axis], box[1, axis] = low, high


@compiled
def _gather(tree: Any, boxes: Any, limit: float, nearby: Any, squares: Any, stack: Any) -> int:
    """Copy the points whose squared distance from the spare box 0 is within `limit`.

    Returns their number, made up to whole vectors with points at infinity.
    """
    points, places, targets = tree
    others, other_places, other_targets = nearby
    # The targets' slots first hold which point each one is.
    chosen, size, depth, stack[0] = other_targets, 0, 1, 1
    while depth:
        depth -= 1
        node, nearest, farthest = stack[depth], 0.0, 0.0
        for a in range(len(points)):
            low, high = boxes[node, 0, a], boxes[node, 1, a]
            nearest += max(boxes[0, 0, a] - high, low - boxes[0, 1, a], 0.0) ** 2
            farthest += max(boxes[0, 0, a] - low, high - boxes[0, 1, a], 0.0) ** 2
        if nearest > limit:
            continue
        if farthest > limit and 2 * node < len(boxes):
            stack[depth], stack[depth + 1], depth = 2 * node + 1, 2 * node, depth + 2
            continue
        start, end = _extent(node, len(places))
        if farthest <= limit:
            for j in range(end - start):
                chosen[np.uint64(size + j)] = start + j
            size += end - start
            continue
        _from_box(points, start, end, boxes[0], squares)
        for j in range(end - start):
            chosen[np.uint64(size)] = start + j
            size += squares[j] <= limit
    padded = -(-size // _VECTOR) * _VECTOR
    for a in range(len(points)):
        for j in range(size):
            others[a, j] = points[a, np.uint64(chosen[j])]
        others[a, size:padded] = math.inf
    for j in range(size):
        point = np.uint64(chosen[j])
        other_places[j], other_targets[j] = places[point], targets[point]
    return padded


@compiled
def _from_box(points: Any, start: int, end: int, box: Any, squares: Any) -> None:
    """Squared distances of a run of points from a box."""
    squares[: end - start] = 0.0
    for axis in range(len(points)):
        low, high, values = box[0, axis], box[1, axis], points[axis, start:end]
        for j in range(end - start):
            squares[j] += max(low - values[j], values[j] - high, 0.0) ** 2


@compiled
def _measure(
    points: Any, point: int, place: int, window: int, nearby: Any, size: int, squares: Any
) -> None:
    """Squared distances to the gathered points; infinite inside the Theiler window."""
    others, places, _ = nearby
    # The usual three axes take one pass.
    done = 3 if len(points) >= 3 else 1
    if done == 3:
        x, y, z = points[0, point], points[1, point], points[2, point]
        for j in range(size):
            square = (others[0, j] - x) ** 2 + (others[1, j] - y) ** 2 + (others[2, j] - z) ** 2
            squares[j] = square if abs(places[j] - place) > window else math.inf
    else:
        x = points[0, point]
        for j in range(size):
            square = (others[0, j] - x) ** 2
            squares[j] = square if abs(places[j] - place) > window else math.inf
    for axis in range(done, len(points)):
        own = points[axis, point]
        for j in range(size):
            squares[j] += (others[axis, j] - own) ** 2


@compiled
def _kth_smallest(squares: Any, size: int, k: int, guess: float) -> float:
    """Narrow a range of values that holds the answer, by counting those up to a trial value."""
    if size < k:
        return math.inf
    low, high, under, upto, passes = 0.0, math.inf, 0, size, 0
    while True:
        found, below, above = _count(squares, size, guess)
        if found >= k:
            high, upto = below, found
        else:
            low, under = above, found
        if found == k:
            return high
        if found == k - 1 or low == high:
            return low
        passes += 1
        if high == math.inf or under == 0:
            guess = (low if found < k else high) * ((k + 1) / (found + 1)) ** 0.75
        else:
            guess = low + (high - low) * (k - under - 0.5) / (upto - under - 1)
        if passes > 8 and passes % 2 and high < math.inf:
            # Interpolation can creep on lumpy data. Halving cannot.
            guess = math.sqrt(low) * math.sqrt(high)
        if not low <= guess < high:
            guess = low


@compiled
def _count(squares: Any, size: int, limit: float) -> tuple[int, float, float]:
    """How many values are at most `limit`, the largest of those, and the smallest of the rest."""
    # Positive floats are ordered as their bits are, and extremes of integers vectorise.
    edge: Any = np.float64(limit).view(np.int64)
    found, below, above = 0, 0, _FARTHEST
    for j in range(size):
        bits: Any = np.float64(squares[j]).view(np.int64)
        inside = bits <= edge
        found += inside
        below = max(below, bits if inside else 0)
        above = min(above, _FARTHEST if inside else bits)
    return found, np.int64(below).view(np.float64), np.int64(above).view(np.float64)


@compiled
def _mean_within(squares: Any, targets: Any, size: int, limit: float) -> float:
    total = found = 0
    for j in range(size):
        inside = squares[j] <= limit
        total += targets[j] * inside
        found += inside
    return total / found
