"""Trains in NumPy and MATLAB files. Neither format says what unit its numbers have."""

import math
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

from distal.analysis.offers import Found, Reading, listed, note
from distal.errors import ArgumentError
from distal.io.train_variables import in_variables

_MATLAB_NUMBERS = (b"double", b"single", b"int", b"uint", b"logical")
_MOST_BINS = 2**31


def numpy_arrays(path: Path) -> dict[str, Any]:
    """By name. Python objects are never loaded, since a pickle can run any code."""
    try:
        with path.open("rb") as file:
            content = np.load(file, allow_pickle=False)
            if isinstance(content, np.ndarray):
                return {path.stem: content}
            arrays = {}
            pickled: list[str] = []
            for name in content:
                try:
                    arrays[name] = content[name]
                except ValueError as error:
                    if "pickle" not in str(error) or len(pickled) + 1 == len(content):
                        raise
                    pickled.append(name)
    # Damage surfaces as errors of many kinds.
    except Exception as error:
        # NumPy's own message recommends loading the pickle.
        reason = "it is damaged or holds Python objects" if "pickle" in str(error) else error
        raise ArgumentError(
            f"{path} cannot be read as arrays of numbers: {reason}. Save one plain array for each "
            "train, with np.savez(path, name=times, ...)."
        ) from None
    if pickled := [name for name in pickled if name != "_metadata"]:
        note(f"{path}: {listed(pickled)} hold Python objects, and are not loaded.")
    return arrays


def in_numpy(path: Path, reading: Reading) -> Found:
    arrays = numpy_arrays(path)
    if {"format", "shape", "data"} <= set(arrays) and arrays["format"].dtype.kind in "SU":
        arrays = {path.stem: _sparse_matrix(path)}
    return in_variables(arrays, reading)


def _sparse_matrix(path: Path) -> Any:
    """What `scipy.sparse.save_npz` wrote. SciPy loads no pickles for it."""
    from scipy.sparse import load_npz

    try:
        matrix: Any = load_npz(path)
        # SciPy trusts the indices when it converts a matrix.
        if hasattr(matrix, "check_format"):
            matrix.check_format()
        return _dense(matrix.tocsr())
    # Damage surfaces as errors of many kinds.
    except Exception as error:
        raise ArgumentError(f"{path} cannot be read as a sparse matrix ({error}).") from None


def _require_no_crash(path: Path) -> None:
    """A wrong type code makes SciPy's reader crash its process, so another process goes first."""
    trial = "import contextlib, sys, scipy.io\nwith contextlib.suppress(Exception): "
    trial += "scipy.io.loadmat(sys.argv[1], appendmat=False)"
    if subprocess.run([sys.executable, "-P", "-c", trial, path], capture_output=True).returncode:
        raise ValueError("it is damaged")


def in_matlab(path: Path, reading: Reading) -> Found:
    import h5py
    from scipy.io import loadmat

    try:
        if h5py.is_hdf5(path):
            with h5py.File(path, "r") as file:
                variables = _from_hdf5(file)
        else:
            _require_no_crash(path)
            variables = _plain(loadmat(path, simplify_cells=True, appendmat=False))
    # Damage surfaces as errors of many kinds.
    except Exception as error:
        raise ArgumentError(
            f"{path} cannot be read as a MATLAB file ({error}). Save it again from MATLAB."
        ) from None
    return in_variables({n: v for n, v in variables.items() if not n.startswith("__")}, reading)


def _plain(value: Any) -> Any:
    """Structures as dicts, cells as arrays of objects, and numbers as dense arrays."""
    if hasattr(value, "_fieldnames"):
        # SciPy leaves structures as objects where they sit in a matrix of cells.
        value = {name: getattr(value, name) for name in value._fieldnames}
    if isinstance(value, dict):
        return {name: _plain(own) for name, own in value.items()}
    if isinstance(value, list):
        return _cells(list(map(_plain, value)), (len(value),))
    if isinstance(value, np.ndarray) and value.dtype == object:
        return _cells(list(map(_plain, value.flat)), value.shape)
    if hasattr(value, "toarray"):
        return _dense(value)
    return np.array(value) if isinstance(value, int | float) else value


def _cells(values: list[Any], shape: tuple[int, ...]) -> Any:
    return np.fromiter(values, object, len(values)).reshape(shape)


def _dense(matrix: Any) -> Any:
    """A sparse matrix is a raster as a rule, so a byte for each bin will do."""
    if math.prod(matrix.shape) > _MOST_BINS:
        raise ValueError(f"a sparse matrix of {matrix.shape} is too large: save the spike times")
    matrix.check_format()
    return (matrix.astype(np.uint8) if np.isin(matrix.data, range(256)).all() else matrix).toarray()


def _from_hdf5(node: Any) -> Any:
    """Version 7.3 files are HDF5, with the axes reversed and cells kept as references."""
    import h5py
    from scipy.sparse import csc_array

    if isinstance(node, h5py.Group):
        if "MATLAB_sparse" in node.attrs:
            parts: list[Any] = [node[n][()] if n in node else [] for n in ("data", "ir", "jc")]
            shape = int(node.attrs["MATLAB_sparse"]), len(parts[2]) - 1
            return _dense(csc_array((parts[0], parts[1], parts[2]), shape))
        fields = {name: _from_hdf5(child) for name, child in node.items() if name[0] != "#"}
        # The fields of an array of structures are references without a class of their own.
        if node.name != "/" and fields and all(map(_is_field_of_many, node.values())):
            rows = zip(*(own.flat for own in fields.values()), strict=True)
            structures = [dict(zip(fields, row, strict=True)) for row in rows]
            return _cells(structures, next(iter(fields.values())).shape)
        return fields
    if node.attrs.get("MATLAB_empty"):
        return np.empty(0)
    if h5py.check_ref_dtype(node.dtype):
        references = node[()].T
        return _cells([_from_hdf5(node.file[own]) for own in references.flat], references.shape)
    kind = np.bytes_(node.attrs.get("MATLAB_class", b"double"))
    return node[()].T if kind.startswith(_MATLAB_NUMBERS) else None


def _is_field_of_many(node: Any) -> bool:
    return getattr(node, "dtype", None) == np.dtype(object) and "MATLAB_class" not in node.attrs
