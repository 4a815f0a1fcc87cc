"""A function over many settings and seeds, with nothing finished ever lost."""

from distal.sweeps.driver import sweep

__all__ = ["sweep"]
