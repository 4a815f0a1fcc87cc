"""From IR to code that runs: passes, back ends and the cache. It knows nothing of models."""

from distal.codegen.arrays import over_arrays
from distal.codegen.kernels import Kernel, load_kernel
from distal.codegen.table import Buffers, Callee, Table

__all__ = ["Buffers", "Callee", "Kernel", "Table", "load_kernel", "over_arrays"]
