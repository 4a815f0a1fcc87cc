"""From a network to IR: `model` plans what a step does, and `generate` writes the loops."""

from distal.compiler.generate.advance import Program, program_for
from distal.compiler.generate.constants import Parameters, name_of
from distal.compiler.generate.errands import Errands, compute_constants
from distal.compiler.generate.intervening import intervene
from distal.compiler.generate.observing import FIRING_RATE, Sampler, observe, stop, type_of_reading
from distal.compiler.generate.refinement import hook_name, refinement
from distal.compiler.generate.shapes import Shape
from distal.compiler.layout import Field, Layout, record_of
from distal.compiler.model.plan import Plan
from distal.compiler.model.statements import Fault

__all__ = [
    "FIRING_RATE",
    "Errands",
    "Fault",
    "Field",
    "Layout",
    "Parameters",
    "Plan",
    "Program",
    "Sampler",
    "Shape",
    "compute_constants",
    "hook_name",
    "intervene",
    "name_of",
    "observe",
    "program_for",
    "record_of",
    "refinement",
    "stop",
    "type_of_reading",
]
