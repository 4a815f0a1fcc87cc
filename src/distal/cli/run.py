"""`distal list` and `distal run`."""

import re
import sys
import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from distal.cli.terminal import DeviceOption, plain_errors, progress_bars
from distal.errors import ArgumentError

if TYPE_CHECKING:
    import xarray as xr

_QUANTITY = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*\*?\s*(.*?)\s*")
_MOST_ROWS = 40
# A GPU needs this many to be busy. A batch that does not fit in its memory is halved.
_GPU_BATCH = 2**16


def list_experiments() -> None:
    """List the experiments that `distal run` takes, with their settings and defaults."""
    from distal import units
    from distal.studies.runnable import protocols

    for name, each in protocols().items():
        print(f"{name}: {each.summary}")
        for key, setting in each.settings.items():
            number, unit = units.split(setting.default, key)
            shown = f"{key}={number:g}{unit if unit != units.ONE else ''}"
            print(f"    {shown:26} {setting.meaning}")
        print()


def run(
    experiment: Annotated[str, typer.Argument(help="A name from `distal list`.")],
    fixed: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="As in tau=5ms.")
    ] = None,
    varied: Annotated[
        list[str] | None, typer.Option("--vary", metavar="NAME=A,B,C", help="Several make a grid.")
    ] = None,
    replicas: Annotated[int, typer.Option(min=1, help="For each setting.")] = 4,
    seed: Annotated[int, typer.Option(min=0, help="Decides every result.")] = 1,
    out: Annotated[
        Path | None, typer.Option(help="Where to write, or go on. Default: a new distal-run.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    device: DeviceOption = "cpu",
) -> None:
    """Run one experiment with other settings, or a sweep of it.

    The exit status is 1 if a member failed.
    """
    from distal.simulation import on_device
    from distal.storage import unused_name, write_results
    from distal.studies.runnable import protocol, protocols
    from distal.sweeps import sweep

    with plain_errors(), ExitStack() as stack:
        if not scheduler:
            stack.enter_context(on_device(device))
        given = _settings([*(fixed or ()), *(varied or ())])
        chosen = protocols()[protocol(experiment).name]
        values = {name: chosen.converted(name, listed) for name, listed in given.items()}
        held = {name: _only(name, values.pop(name)) for name in list(given)[: len(fixed or ())]}
        function, folder = (
            protocol(experiment, seed, device=device, **held),
            out or unused_name(Path("distal-run")),
        )
        results, picture, store = (folder / name for name in ("results.nc", "plot.png", "store"))
        if not any(store.glob("members-*")) and (results.exists() or picture.exists()):
            raise ArgumentError(
                f"{folder} holds the output of something else. Choose another --out."
            )
        client = stack.enter_context(_client(scheduler)) if scheduler else None
        with progress_bars() as start_bar, warnings.catch_warnings(action="ignore"):
            options: dict[str, Any] = {
                "store": store,
                "executor": client,
                "batch_size": _GPU_BATCH if device == "cuda" else None,
                "progress": start_bar(experiment),
            }
            data = sweep(function, values, replicas=replicas, **options)
        # The store has vouched that any earlier output here is of this same sweep.
        about = {"experiment": experiment, "seed": seed, "device": device} | {
            f"set_{k}": str(v) for k, v in held.items()
        }
        write_results(data.assign_attrs(about), results, overwrite=True)
        _save_plot(data, picture)
    _print_means(data)
    print(f"Results: {results.absolute()}\nPlot: {picture.absolute()}", file=sys.stderr)
    if errors := [str(error) for error in data["error"].values.flat if error]:
        print(f"{len(errors)} member(s) failed. The first: {errors[0]}", file=sys.stderr)
        raise typer.Exit(1)


def _settings(options: list[str]) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {}
    for option in options:
        name, equals, listed = (part.strip() for part in option.partition("="))
        if not equals or name in found:
            raise ArgumentError(f"Cannot use {option!r}. Give each setting once, as NAME=VALUE.")
        found[name] = [_quantity(text, option) for text in listed.split(",")]
    return found


def _quantity(text: str, option: str) -> Any:
    from distal import units

    problem = ArgumentError(f"In {option!r}, {text!r} is not a value. Write 0.5, 20ms or 2uA/cm2.")
    if not (parts := _QUANTITY.fullmatch(text)):
        raise problem
    unit = re.sub(r"(?<=m)2\b", "**2", re.sub("^/", "1/", parts[2]))
    try:
        return float(parts[1]) * units.registry.Unit(unit) if unit else float(parts[1])
    # Pint's parser raises errors of many kinds.
    except Exception:
        raise problem from None


def _only(name: str, values: Any) -> Any:
    if len(values) != 1:
        raise ArgumentError(
            f"--set {name} takes one value, with a decimal point. For more, --vary."
        )
    return values[0]


def _client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ArgumentError(
            "--scheduler needs Dask. Install distal with its 'dask' extra."
        ) from None
    try:
        return Client(address)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise ArgumentError(f"Cannot reach a Dask scheduler at {address}: {error}") from None


def _outputs(data: "xr.Dataset") -> "xr.Dataset":
    return data.drop_vars(["failed", "error"])


def _save_plot(data: "xr.Dataset", path: Path) -> None:
    from distal import plot
    from distal.storage import replacing
    from distal.studies import style

    outputs = _outputs(data)
    figure, axes = style.panels(*map(str, outputs))
    for ax, output in zip(axes, outputs.values(), strict=True):
        plot.sweep(output, ax)
    with replacing(path) as draft:
        figure.savefig(draft, dpi=150)


def _print_means(data: "xr.Dataset") -> None:
    table = _outputs(data).to_dataframe()
    settings = [name for name in table.index.names if name != "replica"]
    means = table.groupby(settings).mean().reset_index() if settings else table.mean().to_frame().T
    units = {name: v.attrs["units"] for name, v in data.variables.items() if "units" in v.attrs}
    means = means.rename(columns={name: f"{name} ({unit})" for name, unit in units.items()})
    print(f"Means over {data.sizes['replica']} replica(s):")
    print(means.to_string(index=False, max_rows=_MOST_ROWS, float_format="{:.4g}".format))
