"""Results as netCDF files, which plain xarray opens too."""

import io
import itertools
import os
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from distal.errors import ArgumentError, StorageError
from distal.storage.files import refuse_existing, replacing
from distal.storage.parts import chain
from distal.storage.trees import merged, with_own_spans

if TYPE_CHECKING:
    import xarray as xr

FORMAT_VERSION = 1


@cache
def versions() -> dict[str, str]:
    return {f"{name}_version": version(name) for name in ("distal", "numpy", "numba", "sympy")}


def write_results(
    results: "xr.DataTree | xr.Dataset", path: str | os.PathLike[str], *, overwrite: bool = False
) -> None:
    import h5netcdf
    import xarray as xr
    from xarray.backends import H5NetCDFStore

    refuse_existing(Path(path), overwrite)
    if not isinstance(results, xr.DataTree | xr.Dataset):
        raise ArgumentError(f"Results are an xarray DataTree or Dataset, not {type(results)}.")
    for name in (*results.variables, *results.dims):
        if not isinstance(name, str) or not name.strip(".") or "/" in name:
            raise ArgumentError(
                f"A netCDF file cannot hold the name {name!r}. Give it a name without '/', with "
                f"results.rename({{{name!r}: ...}})."
            )
    marked = results.copy() if isinstance(results, xr.DataTree) else xr.DataTree(results)
    marked.attrs = {**versions(), **marked.attrs, "distal_format": FORMAT_VERSION}
    # HDF5 can crash the process when a write fails, so it only ever writes to memory.
    content = io.BytesIO()
    with h5netcdf.File(content, "w") as file:
        for node in marked.subtree:
            # to_netcdf would take a lock on the scheduler whenever a Dask client exists.
            store = H5NetCDFStore(file, group=node.path, mode="w", lock=False)
            data = node.to_dataset(inherit=False).drop_encoding()
            numeric = (
                k for k, v in data.variables.items() if v.dtype.kind in "biuf" and v.size > 1
            )
            data.dump_to_store(store, encoding={name: {"fletcher32": True} for name in numeric})
    with replacing(Path(path)) as draft:
        draft.write_bytes(content.getvalue())


def read_results(path: str | os.PathLike[str]) -> "xr.DataTree":
    """A file, or a streamed folder, loaded whole. A single dataset is at the tree's root."""
    if not Path(path).is_dir():
        return _read_file(Path(path))
    if not (parts := list(read_parts(path))):
        raise StorageError(
            f"{path} holds no streamed recording. Name a .nc file, or such a folder."
        )
    return merged(parts)


def read_parts(
    folder: str | os.PathLike[str], last: str | None = None, start: int = 0
) -> Iterator["xr.DataTree"]:
    """A streamed recording, one part at a time. Each is like `sim.results()`, for its own span.

    If the folder has several branches, `last` names the final part of the one to read.
    """
    parts = map(_read_file, chain(Path(folder), last)[max(start - 1, 0) :])
    return itertools.islice(with_own_spans(parts), int(start > 0), None)


def _read_file(path: Path) -> "xr.DataTree":
    import xarray as xr

    try:
        with xr.open_datatree(path, engine="h5netcdf", decode_timedelta=False) as tree:
            tree.load()
    # HDF5 reports damage as errors of many kinds.
    except Exception as error:
        raise StorageError(f"{path} cannot be read as netCDF results: {error}") from None
    found = tree.attrs.get("distal_format")
    if found is None:
        raise StorageError(f"{path} was not written by distal. Open it with xarray instead.")
    if found > FORMAT_VERSION:
        raise StorageError(f"{path} has the newer format {found}. Upgrade distal to read it.")
    return tree
