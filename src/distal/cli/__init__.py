"""The `distal` command: arguments in, tables and progress out."""

from distal.cli.main import app

__all__ = ["app"]
