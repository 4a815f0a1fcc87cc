"""Fixed points and their stability."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import linalg

from distal.analysis.roots import all_roots
from distal.analysis.system import Ranges, System, Values
from distal.equations import Model
from distal.units import Floats

ROUNDING = 1e-12
"""A real part below this share of the largest rate counts as zero."""
_NUDGE = 1e-8


def fixed_points(model: Model, within: Ranges, *, at: Values = None) -> pd.DataFrame:
    """The fixed points in a box, with the noise off. See docs/analysis/fixed-points.md.

    Args:
        within: (low, high) by variable. Other variables are held at their initial values.
        at: Other values for parameters and held variables, by name.

    Returns:
        A column for each variable in its declared unit, `stable`, `kind`, and `eigenvalues` in
        1/s by rising real part.
    """
    system = System(model, within, at)
    return classified(system, all_roots(system))


def classified(system: System, roots: Floats) -> pd.DataFrame:
    spectra = [spectrum(slopes) for slopes in system.linearised(roots)[1]]
    nudged = [spectrum(slopes) for slopes in system.linearised(roots + _NUDGE)[1]]
    kinds = [_kind(*pair) for pair in zip(spectra, nudged, strict=True)]
    return system.table(
        roots,
        stable=np.array([kind.startswith("stable") for kind in kinds], dtype=bool),
        kind=pd.Series(kinds, dtype=str),
        eigenvalues=pd.Series([s if s.imag.any() else s.real for s in spectra], dtype=object),
    )


def spectrum(slopes: Floats) -> NDArray[Any]:
    """The eigenvalues by rising real part, leaving out a parameter's column."""
    square = slopes[:, : len(slopes)]
    if not np.isfinite(square).all():
        return np.full(len(square), np.nan)
    return np.sort(linalg.eigvals(square, check_finite=False))


def _kind(eigenvalues: NDArray[Any], nudged: NDArray[Any]) -> str:
    """A real part has no sign if moving the point by its own uncertainty changes it as much."""
    real = eigenvalues.real
    doubt = 10 * np.nan_to_num(abs(nudged.real - real)) + ROUNDING * abs(eigenvalues).max()
    if not (abs(real) > doubt).all():
        return "non-hyperbolic"
    if real[0] < 0 < real[-1]:
        return "saddle"
    shape = "focus" if eigenvalues[abs(real).argmin()].imag else "node"
    return f"{'stable' if real[-1] < 0 else 'unstable'} {shape}"
