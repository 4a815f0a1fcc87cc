"""Network -> step statements (`Plan`) -> Python source (`Program`) -> cached kernel."""

from distal.compiler.cache import Kernel, load_kernel
from distal.compiler.cpu import flag_count
from distal.compiler.cuda import MOST_CELLS_ON_GPU
from distal.compiler.kernel import Program, Variant, generate
from distal.compiler.layout import Field, Layout
from distal.compiler.names import INDEX, is_draw
from distal.compiler.plan import Plan
from distal.compiler.recording import FIRING_RATE, Sampler
from distal.compiler.synapses import ProjectionPlan

__all__ = [
    "FIRING_RATE",
    "INDEX",
    "MOST_CELLS_ON_GPU",
    "Field",
    "Kernel",
    "Layout",
    "Plan",
    "Program",
    "ProjectionPlan",
    "Sampler",
    "Variant",
    "flag_count",
    "generate",
    "is_draw",
    "load_kernel",
]
