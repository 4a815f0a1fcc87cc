"""Network -> step statements (`Plan`) -> Python source (`Program`) -> cached kernel."""

from distal.compiler.cache import Kernel, load_kernel
from distal.compiler.cpu import Program, Variant, generate
from distal.compiler.cpu_recording import FIRING_RATE, Sampler
from distal.compiler.layout import Field, Layout
from distal.compiler.names import INDEX, is_draw
from distal.compiler.plan import Plan
from distal.compiler.synapses import ProjectionPlan

__all__ = [
    "FIRING_RATE",
    "INDEX",
    "Field",
    "Kernel",
    "Layout",
    "Plan",
    "Program",
    "ProjectionPlan",
    "Sampler",
    "Variant",
    "generate",
    "is_draw",
    "load_kernel",
]
