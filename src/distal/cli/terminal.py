"""What the subcommands share: errors without tracebacks, and progress on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer

from distal.errors import DistalError

Reporter = Callable[[float], object]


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

            def report(fraction: float) -> None:
                nonlocal quarters
                bars.update(task, completed=fraction)
                if not console.is_terminal and int(4 * fraction) > quarters:
                    quarters = int(4 * fraction)
                    print(f"{title} {25 * quarters}%", file=sys.stderr, flush=True)

            report(0)
            return report

        yield start
