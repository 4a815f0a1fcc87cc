"""The studies by name. They are imported on demand, as each brings in the whole engine."""

from importlib import import_module

from distal.errors import require_choice
from distal.studies.experiment import Study

NAMES = ("decision", "distal-reward", "encoding")


def load(name: str) -> Study:
    folder = require_choice(name, NAMES, "study").replace("-", "_")
    study: Study = import_module(f"distal.studies.{folder}").STUDY
    return study
