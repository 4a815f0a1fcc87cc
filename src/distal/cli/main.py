"""The command and its subcommands. They import the engine late, so that help is quick."""

import atexit
import gc
from functools import partial
from typing import Annotated

import typer

from distal.cli.fit import fit
from distal.cli.predict import predict
from distal.cli.reproduce import reproduce
from distal.cli.run import list_experiments, run

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(reproduce)
app.command("list")(list_experiments)
app.command()(run)
app.command()(fit)
app.command()(predict)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"distal {version('distal')}")
        raise typer.Exit


@app.callback()
def main(
    context: typer.Context,
    show_version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    """A simulator for noisy neurons that learn from reward."""
    # The libraries make many lasting objects, which Python would search for garbage again and again
    # while importing them, and once more at exit. Long simulations do need their garbage collected.
    atexit.register(gc.freeze)
    if context.invoked_subcommand in ("fit", "list", "predict"):
        context.call_on_close(partial(gc.set_threshold, *gc.get_threshold()))
        gc.set_threshold(100_000)
