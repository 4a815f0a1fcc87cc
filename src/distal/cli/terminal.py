"""What the subcommands share: errors without tracebacks, progress, plot files and JSON."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from distal.errors import ArgumentError, DistalError, require_choice

Reporter = Callable[[float], object]
DeviceOption = Annotated[str, typer.Option(help="cpu, or cuda for an NVIDIA GPU.")]


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except (DistalError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        raise typer.Exit(2) from None


@contextmanager
def progress_bars() -> Iterator[Callable[[str], Reporter]]:
    """Gives a function that starts a bar. A log file gets a line for each quarter instead."""
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    with Progress(*columns, console=console, disable=not console.is_terminal) as bars:

        def start(title: str) -> Reporter:
            task, quarters = bars.add_task(title, total=1), -1
            first: tuple[float, float] | None = None

            def report(fraction: float) -> None:
                nonlocal quarters, first
                first = (fraction, time.monotonic()) if fraction and not first else first
                bars.update(task, completed=fraction)
                if not console.is_terminal and int(4 * fraction) > quarters:
                    quarters = int(4 * fraction)
                    left = ""
                    if first and first[0] < fraction < 1:
                        pace = (time.monotonic() - first[1]) / (fraction - first[0])
                        left = f", about {pace * (1 - fraction):.0f} s left"
                    print(f"{title} {fraction:.0%}{left}", file=sys.stderr, flush=True)

            report(0)
            return report

        yield start


def plot_path(
    stem: str, path: Path | None, no_plot: bool, overwrite: bool, as_json: bool
) -> Path | None:
    """Settle where to draw before any work is done: by default a new file, or none with JSON."""
    if path and no_plot:
        raise ArgumentError("--plot and --no-plot contradict each other. Give one.")
    if no_plot or (as_json and path is None):
        return None
    if path is None:
        from distal.storage import unused_name

        return Path(f"{stem}.png") if overwrite else unused_name(Path(f"{stem}.png"))
    require_choice(path.suffix.lower(), (".png", ".pdf", ".svg"), "ending for --plot")
    if path.exists() and not overwrite:
        raise ArgumentError(f"{path} already exists. Choose another --plot, or add --overwrite.")
    return path


def with_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: with_nulls(item) for key, item in value.items()}
    if isinstance(value, list):
        return [with_nulls(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
