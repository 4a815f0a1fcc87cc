"""Philox4x32-10 (Salmon, Moraes, Dror and Shaw 2011): random numbers as a function of a counter."""

import hashlib
from functools import lru_cache
from typing import Any

_LOW = 0xFFFFFFFF
_MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
_KEY_STEPS = 0x9E3779B9, 0xBB67AE85


@lru_cache(maxsize=1024)
def stream_key(seed: int, stream: str) -> int:
    """The 64-bit key of a named stream. Adding a stream never disturbs another."""
    digest = hashlib.blake2b(f"{seed}:{stream}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little")


def philox(key: Any, element: Any, replica: Any, block: Any) -> tuple[Any, Any, Any, Any]:
    """Four 32-bit words for the counter (element, replica, low and high half of block).

    Arguments and results have 64 bits: nodes in a kernel, or NumPy's unsigned arrays. High halves
    hold junk between rounds, which the multiplications ignore; that saves vector instructions.
    """
    a, b, c, d = element, replica, block, block >> 32
    key_low, key_high = key & _LOW, key >> 32
    for _ in range(10):
        first, second = (a & _LOW) * _MULTIPLIERS[0], (c & _LOW) * _MULTIPLIERS[1]
        a, c = (second >> 32) ^ (b ^ key_low), (first >> 32) ^ (d ^ key_high)
        b, d = second, first
        key_low, key_high = key_low + _KEY_STEPS[0], key_high + _KEY_STEPS[1]
    return a & _LOW, b & _LOW, c & _LOW, d & _LOW
