"""One call a kind of result. Each draws on `ax`, or on a new figure, and returns the axes."""

from distal.plot.choices import chronometric, first_passage, fit, psychometric, reaction_times
from distal.plot.dynamics import basins, bifurcations, fixed_points, nullclines, vector_field
from distal.plot.prediction import predictability, return_map
from distal.plot.recordings import raster, traces
from distal.plot.sweeps import sweep
from distal.plot.trials import learning_curve

__all__ = [
    "basins",
    "bifurcations",
    "chronometric",
    "first_passage",
    "fit",
    "fixed_points",
    "learning_curve",
    "nullclines",
    "predictability",
    "psychometric",
    "raster",
    "reaction_times",
    "return_map",
    "sweep",
    "traces",
    "vector_field",
]
