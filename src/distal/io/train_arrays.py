"""Trains in NumPy and MATLAB files. Neither format says what unit its numbers have."""

import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

from distal.analysis.sources import Found, in_matrix
from distal.errors import ArgumentError

_MATLAB_NUMBERS = (b"double", b"single", b"int", b"uint")


def in_numpy(path: Path, series: bool) -> Found:
    try:
        with path.open("rb") as file:
            content = np.load(file, allow_pickle=False)
            arrays = {path.stem: content} if isinstance(content, np.ndarray) else dict(content)
    # Damage surfaces as errors of many kinds.
    except Exception as error:
        # NumPy's own message recommends loading the pickle.
        reason = "it is damaged or holds Python objects" if "pickle" in str(error) else error
        raise ArgumentError(
            f"{path} cannot be read as arrays of numbers: {reason}. Save one plain array for each "
            "train, with np.savez(path, name=times, ...)."
        ) from None
    return _in_variables(arrays, series)


def _require_no_crash(path: Path) -> None:
    """A wrong type code makes SciPy's reader crash its process, so another process goes first."""
    trial = "import contextlib, sys, scipy.io\nwith contextlib.suppress(Exception): "
    trial += "scipy.io.loadmat(sys.argv[1], appendmat=False)"
    if subprocess.run([sys.executable, "-P", "-c", trial, path], capture_output=True).returncode:
        raise ValueError("it is damaged")


def in_matlab(path: Path, series: bool) -> Found:
    import h5py
    from scipy.io import loadmat

    try:
        if h5py.is_hdf5(path):
            with h5py.File(path, "r") as file:
                variables = _from_hdf5(file)
        else:
            _require_no_crash(path)
            variables = loadmat(path, simplify_cells=True, appendmat=False)
    # Damage surfaces as errors of many kinds.
    except Exception as error:
        raise ArgumentError(
            f"{path} cannot be read as a MATLAB file ({error}). Save it again from MATLAB."
        ) from None
    return _in_variables({n: v for n, v in variables.items() if not n.startswith("__")}, series)


def _from_hdf5(node: Any) -> Any:
    """Version 7.3 files are HDF5, with the axes reversed and cells kept as references."""
    import h5py

    if isinstance(node, h5py.Group):
        if "MATLAB_sparse" in node.attrs:
            return None
        return {name: _from_hdf5(child) for name, child in node.items() if name[0] != "#"}
    if node.attrs.get("MATLAB_empty"):
        return np.empty(0)
    if h5py.check_ref_dtype(node.dtype):
        return [_from_hdf5(node.file[cell]) for cell in node[()].reshape(-1)]
    kind = np.bytes_(node.attrs.get("MATLAB_class", b"double"))
    return node[()].T if kind.startswith(_MATLAB_NUMBERS) else None


def _in_variables(variables: dict[str, Any], series: bool) -> Found:
    for name, value in variables.items():
        yield from _in_variable(name, value, series)


def _in_variable(name: str, value: Any, series: bool) -> Found:
    """Every array of numbers, in structures and cells too. Text and the like are passed over."""
    if isinstance(value, int | float):
        value = np.array([value])
    if isinstance(value, dict):
        yield from _in_variables({f"{name}.{key}": own for key, own in value.items()}, series)
    elif isinstance(value, np.ndarray) and value.dtype.kind in "iuf":
        yield from in_matrix(name, value, series=series, seconds=False)
    elif isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
        cells = value if isinstance(value, list) else value.reshape(-1, order="F")
        yield from _in_variables({f"{name}{{{n}}}": c for n, c in enumerate(cells, 1)}, series)
    elif hasattr(value, "_fieldnames"):
        # SciPy leaves structures as objects where they sit in a matrix of cells.
        yield from _in_variable(name, {k: getattr(value, k) for k in value._fieldnames}, series)
