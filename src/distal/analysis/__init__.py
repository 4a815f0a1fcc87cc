"""Equations or arrays in, numbers and tables out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from distal.analysis.intervals import interval_statistics
from distal.analysis.prediction import chance_level, prediction_error
from distal.analysis.surrogate_data import surrogates
from distal.analysis.trains import Train
from distal.analysis.verdicts import predictability

if TYPE_CHECKING:
    from distal.analysis.behaviour import fit_choices
    from distal.analysis.choice_fit import ChoiceFit
    from distal.analysis.choice_groups import GroupFits, fit_groups
    from distal.analysis.continuation import Bifurcations, bifurcations
    from distal.analysis.diffusion import DriftDiffusion
    from distal.analysis.equilibria import fixed_points
    from distal.analysis.phase_plane import Basins, basins, nullclines, vector_field
    from distal.analysis.psychometric import logistic_weights

__all__ = [
    "Basins",
    "Bifurcations",
    "ChoiceFit",
    "DriftDiffusion",
    "GroupFits",
    "Train",
    "basins",
    "bifurcations",
    "chance_level",
    "fit_choices",
    "fit_groups",
    "fixed_points",
    "interval_statistics",
    "logistic_weights",
    "nullclines",
    "predictability",
    "prediction_error",
    "surrogates",
    "vector_field",
]

_ON_FIRST_USE = {
    "behaviour": ("fit_choices",),
    "choice_fit": ("ChoiceFit",),
    "choice_groups": ("GroupFits", "fit_groups"),
    "continuation": ("Bifurcations", "bifurcations"),
    "diffusion": ("DriftDiffusion",),
    "equilibria": ("fixed_points",),
    "phase_plane": ("Basins", "basins", "nullclines", "vector_field"),
    "psychometric": ("logistic_weights",),
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that one analysis does not wait for another's libraries."""
    for module, names in _ON_FIRST_USE.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
