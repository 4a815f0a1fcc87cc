"""Philox4x32-10 (Salmon, Moraes, Dror and Shaw 2011): random numbers as a function of a counter."""

import hashlib
from typing import Any

import numpy as np

_LOW, _SHIFT = np.uint64(0xFFFFFFFF), np.uint64(32)
_MULTIPLIERS = np.uint64(0xD2511F53), np.uint64(0xCD9E8D57)
_KEY_STEPS = np.uint64(0x9E3779B9), np.uint64(0xBB67AE85)


def stream_key(seed: int, stream: str) -> int:
    """The 64-bit key of a named stream. Adding a stream never disturbs another."""
    digest = hashlib.blake2b(f"{seed}:{stream}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little")


def philox(key: Any, element: Any, replica: Any, block: Any) -> tuple[Any, Any, Any, Any]:
    """Four 32-bit words for the counter (element, replica, low and high half of block).

    Arguments and results are uint64: scalars when compiled, arrays under NumPy. High halves hold
    junk between rounds, which the multiplications ignore; that saves vector instructions.
    """
    a, b, c, d = element, replica, block, block >> _SHIFT
    key_low, key_high = key & _LOW, key >> _SHIFT
    for _ in range(10):
        first, second = _MULTIPLIERS[0] * (a & _LOW), _MULTIPLIERS[1] * (c & _LOW)
        a, c = (second >> _SHIFT) ^ b ^ key_low, (first >> _SHIFT) ^ d ^ key_high
        b, d = second, first
        key_low, key_high = key_low + _KEY_STEPS[0], key_high + _KEY_STEPS[1]
    return a & _LOW, b & _LOW, c & _LOW, d & _LOW
