"""The runtime's functions for NumPy arrays.

NumPy's own give other last bits on other processors. These are used wherever that could change what
a seed gives: in initial values, in wiring and in numbers that are folded into a model.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal import ir
from distal.codegen.kernels import Kernel, load_kernel
from distal.codegen.table import Table


def over_arrays(name: str, *arguments: Any) -> NDArray[np.float64]:
    """The function of that name, in float64, for arguments that broadcast."""
    inputs = [np.asarray(each, np.float64, order="C") for each in np.broadcast_arrays(*arguments)]
    result, kernel = np.empty(inputs[0].shape), _kernel(name, len(inputs))
    table = Table(kernel.slots)
    table.fill({"result": result, "count": result.size} | {str(k): a for k, a in enumerate(inputs)})
    kernel.run(table.address)
    return result


@cache
def _kernel(name: str, arity: int) -> Kernel:
    with ir.define("over_arrays") as function, ir.loop(0, ir.setting("count"), "lanes") as k:
        inputs = [ir.buffer(str(number), ir.FLOAT64)[k] for number in range(arity)]
        ir.buffer("result", ir.FLOAT64)[k] = ir.apply(name, *inputs)
    return load_kernel([function])
