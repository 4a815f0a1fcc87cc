"""Results as netCDF files, which plain xarray opens too."""

import os
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from distal.errors import ArgumentError
from distal.storage.files import replacing

if TYPE_CHECKING:
    import xarray as xr

FORMAT_VERSION = 1


def write_results(
    results: "xr.DataTree | xr.Dataset", path: str | os.PathLike[str], *, overwrite: bool = False
) -> None:
    if Path(path).exists() and not overwrite:
        raise ArgumentError(f"{path} already exists. Choose another name, or pass overwrite=True.")
    marked = results.copy()
    marked.attrs |= {"distal_format": FORMAT_VERSION, "distal_version": version("distal")}
    with replacing(Path(path)) as draft:
        marked.to_netcdf(draft, engine="h5netcdf")


def read_results(path: str | os.PathLike[str]) -> "xr.DataTree":
    """The whole file, loaded into memory. A single dataset is at the tree's root."""
    import xarray as xr

    try:
        with xr.open_datatree(path, engine="h5netcdf", decode_timedelta=False) as tree:
            tree.load()
    except (OSError, ValueError) as error:
        raise ArgumentError(f"{path} cannot be read as netCDF results: {error}") from None
    found = tree.attrs.get("distal_format")
    if found is None:
        raise ArgumentError(f"{path} was not written by distal. Open it with xarray instead.")
    if found > FORMAT_VERSION:
        raise ArgumentError(f"{path} has the newer format {found}. Upgrade distal to read it.")
    return tree
