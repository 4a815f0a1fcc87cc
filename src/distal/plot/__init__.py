"""One call a kind of result. Each draws on `ax`, or on a new figure, and returns the axes."""

from distal.plot.recordings import raster, traces

__all__ = ["raster", "traces"]
