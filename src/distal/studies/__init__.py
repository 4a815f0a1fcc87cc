"""The three papers, as ordinary users of the engine, and the report on them."""

from distal.studies.catalogue import NAMES, load
from distal.studies.experiment import Claim, Experiment, Progress, Study

__all__ = ["NAMES", "Claim", "Experiment", "Progress", "Study", "load"]
