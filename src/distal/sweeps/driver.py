"""`sweep`: hands out batches, stores what comes back, and joins it into one dataset."""

import inspect
import os
import warnings
from collections.abc import Callable, Collection, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from distal.errors import ArgumentError, SweepError, require_count
from distal.storage import digest, versions
from distal.sweeps import workers
from distal.sweeps.batches import Batch, Function, Outcome, Watch, run_batch
from distal.sweeps.design import Design
from distal.sweeps.fingerprint import Fingerprint
from distal.sweeps.store import Store


def sweep(
    function: Function,
    over: Any,
    *,
    replicas: int | Iterable[int] = 1,
    separate: Collection[str] = (),
    store: str | os.PathLike[str] | None = None,
    executor: Any = None,
    batch_size: int | None = None,
    version: str | None = None,
    progress: Callable[[float], object] | None = None,
) -> xr.Dataset:
    """Run `function` for every setting and replica id. See docs/sweeps.md.

    Args:
        function: Takes (settings, replicas) for a batch: a dict of arrays and an array of ids, with
            one entry a member. Returns a dict of arrays whose first axis is the member.
        over: A dict of lists, for a grid, or a pandas DataFrame with one row a setting.
        replicas: A count, or a list of ids. Each setting is run with each.
        separate: Settings that one simulation cannot mix, such as a size or a delay. A batch has
            one value of each, which is passed as a scalar.
        store: A folder that keeps finished members. A rerun does only what is missing.
        executor: A `concurrent.futures` executor or a Dask client. By default, batches run here,
            each on all cores.
        batch_size: The most members in one call. Results do not depend on it.
        version: Stands for the function's code and files, when a store or a worker is checked.
        progress: Called with the fraction of members done. Without an executor, a function that
            has a `progress` argument can report from within a batch.

    Returns:
        A dataset over the settings and `replica`. `failed` and `error` mark the members that raised
        an exception; their outputs are NaN.
    """
    if not callable(function):
        raise ArgumentError(f"A sweep needs a function of (settings, replicas), not {function!r}.")
    design, pool = Design(over, replicas, separate), _as_executor(executor)
    design.separate += [name for name in getattr(function, "separate", ()) if name in over]
    size = (
        _batch_size(design.count, pool)
        if batch_size is None
        else require_count(batch_size, "batch_size")
    )
    kept = None
    watch: Watch = None
    if store is not None:
        code = (
            Fingerprint(function, *workers.initializer(pool)) if version is None else str(version)
        )
        if isinstance(code, Fingerprint):
            watch = "files and modules" if code.imports_by_name else "files"
        kept = Store(Path(store), digest(design.description(), "The settings"), code)
    total = Outcome(kept.parts() if kept else [])
    done = np.zeros(design.count, dtype=bool)
    for part in total.parts:
        done[part["member"].values] = True
    report = progress or (lambda _: None)
    finished = int(done.sum())
    report(finished / design.count)
    batches = (
        Batch(members, *design.arguments(members), watch)
        for members in design.batches(np.flatnonzero(~done), size)
    )

    def run_here(batch: Batch) -> tuple[Batch, Outcome]:
        before, share, call = finished / design.count, len(batch.members) / design.count, function
        if "progress" in inspect.signature(function).parameters:
            call = partial(function, progress=lambda part: report(before + part * share))
        return batch, run_batch(call, batch, None)

    outcomes = (
        map(run_here, batches)
        if pool is None
        else workers.outcomes(pool, function, batches, trusting=version is not None)
    )
    for batch, outcome in outcomes:
        if outcome.parts:
            total.parts.append(_joined(outcome.parts, design))
            if kept:
                kept.add(total.parts[-1], outcome.files)
        total.errors |= outcome.errors
        total.first_traceback = total.first_traceback or outcome.first_traceback
        finished += len(batch.members)
        report(finished / design.count)
    return _assembled(total, design)


def _as_executor(executor: Any) -> Any:
    if hasattr(executor, "get_executor"):
        # Dask would otherwise take a repeated call for one that it has already made.
        return executor.get_executor(pure=False)
    if executor is not None and not hasattr(executor, "submit"):
        raise ArgumentError(
            f"executor must be a concurrent.futures executor or a Dask client, not {executor!r}."
        )
    return executor


def _batch_size(count: int, pool: Any) -> int:
    """Enough members to fill vectors, in enough batches to share out and to lose little."""
    batches, multiple = (16, 16) if pool is None else (64, 8)
    return min(1024, -(-count // (batches * multiple)) * multiple)


def _joined(parts: list[xr.Dataset], design: Design) -> xr.Dataset:
    taken = {"failed", "error", *design.sizes, *design.settings}
    if clash := taken & {str(name) for part in parts for name in part.variables}:
        raise ArgumentError(
            f"The output or axis {min(clash)!r} has a name that is taken. Choose another."
        )
    if len({(name, v.attrs.get("units")) for p in parts for name, v in p.items()}) > len(parts[0]):
        raise ArgumentError("The swept function must return the same names and units each time.")
    if len(parts) == 1:
        return parts[0]
    return xr.concat(
        parts, "member", join="outer", data_vars="all", coords="minimal", compat="override"
    )


def _assembled(total: Outcome, design: Design) -> xr.Dataset:
    if not total.parts:
        raise SweepError(f"Every member of the sweep failed. The first:\n{total.first_traceback}")
    # Two drivers on one store may both have finished a member.
    flat = _joined(total.parts, design).drop_duplicates("member")
    flat = flat.reindex(member=np.arange(design.count))
    # Values of a population of size 1 come as (replica, 1).
    lone = [f"{name}_1" for name, v in flat.items() if v.dims == ("member", f"{name}_1")]
    flat = flat.squeeze([axis for axis in lone if flat.sizes[axis] == 1], drop=True)
    errors = np.full(design.count, "", dtype=object)
    errors[list(total.errors)] = list(total.errors.values())
    flat = flat.assign(failed=("member", errors != ""), error=("member", errors))
    variables = {
        name: ((*design.sizes, *v.dims[1:]), v.values.reshape(*design.shape, *v.shape[1:]), v.attrs)
        for name, v in flat.items()
    }
    if total.errors:
        warnings.warn(
            f"{len(total.errors)} of {design.count} members failed; see 'error' in the "
            f"result. The first: {total.errors[min(total.errors)]}",
            stacklevel=3,
        )
    coordinates = design.coordinates() | {k: v for k, v in flat.coords.items() if k != "member"}
    return xr.Dataset(variables, coordinates, versions())
