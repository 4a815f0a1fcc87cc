"""The three papers, as ordinary users of the engine, and the report on them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from distal.studies.catalogue import NAMES, load
from distal.studies.experiment import Claim, Experiment, Progress, Study

if TYPE_CHECKING:
    from distal.studies.runnable import protocol

__all__ = ["NAMES", "Claim", "Experiment", "Progress", "Study", "load", "protocol"]


def __getattr__(name: str) -> Any:
    # The command line imports this package just for its names, and must start quickly.
    if name == "protocol":
        return import_module("distal.studies.runnable").protocol
    raise AttributeError(f"module 'distal.studies' has no attribute {name!r}")
