"""Model text, checked and turned into symbolic expressions. Nothing here executes a model."""

from distal.equations import functions
from distal.equations.derivatives import differentiate
from distal.equations.evaluation import Lookup, evaluate
from distal.equations.linearity import split_linear
from distal.equations.lowering import Assignment, Lowering, Term, convert
from distal.equations.model import Equations, Model, Synapse
from distal.equations.options import mapping
from distal.equations.places import DT, TIME, Place, Role, role_of
from distal.equations.scope import Outside, Scope
from distal.equations.syntax import NumberType, check_name, parse_expression

__all__ = [
    "DT",
    "TIME",
    "Assignment",
    "Equations",
    "Lookup",
    "Lowering",
    "Model",
    "NumberType",
    "Outside",
    "Place",
    "Role",
    "Scope",
    "Synapse",
    "Term",
    "check_name",
    "convert",
    "differentiate",
    "evaluate",
    "functions",
    "mapping",
    "parse_expression",
    "role_of",
    "split_linear",
]
