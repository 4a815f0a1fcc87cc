"""A simulator for noisy neurons that learn from reward: ``import distal as dl``."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from distal import analysis, io, models, plot, storage, studies, tasks, units
    from distal.equations import Model, Synapse
    from distal.errors import (
        ArgumentError,
        DeviceError,
        DistalError,
        ModelError,
        NumericalError,
        StorageError,
        SweepError,
        UnitError,
    )
    from distal.network import (
        AllToAll,
        FixedIndegree,
        FixedOutdegree,
        FixedProbability,
        Matrix,
        Network,
        OneToOne,
        Pairs,
        Where,
    )
    from distal.simulation import Record, Run, Simulation
    from distal.sweeps import sweep

__all__ = [
    "AllToAll",
    "ArgumentError",
    "DeviceError",
    "DistalError",
    "FixedIndegree",
    "FixedOutdegree",
    "FixedProbability",
    "Matrix",
    "Model",
    "ModelError",
    "Network",
    "NumericalError",
    "OneToOne",
    "Pairs",
    "Record",
    "Run",
    "Simulation",
    "StorageError",
    "SweepError",
    "Synapse",
    "UnitError",
    "Where",
    "analysis",
    "io",
    "models",
    "plot",
    "storage",
    "studies",
    "sweep",
    "tasks",
    "units",
]


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts without Numba, SymPy or Pint."""
    if name == "__version__":
        return import_module("importlib.metadata").version("distal")
    if name not in __all__:
        raise AttributeError(f"module 'distal' has no attribute {name!r}")
    if name == "sweep":
        return import_module("distal.sweeps").sweep
    if name.islower():
        return import_module(f"distal.{name}")
    layers = ("errors", "equations", "network", "simulation")
    modules = (import_module(f"distal.{layer}") for layer in layers)

    globals()[name] = next(getattr(module, name) for module in modules if name in vars(module))
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
