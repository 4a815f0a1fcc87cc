"""Writing small spike files, and reading them back as a user would."""

import json
from pathlib import Path

from typer.testing import CliRunner

from distal.cli import app
from distal.io import read_trains

A, B = [0.5, 1.25, 2.0, 4.5], [0.25, 3.0]


def text(content, name="s.csv"):
    Path(name).write_bytes(content.encode())
    return name


def contents(path, **options):
    return {own.name: [t.tolist() for t in own.trials] for own in read_trains(path, **options)}


def predict(*arguments):
    return CliRunner().invoke(app, ["predict", *map(str, arguments)])


def rows(*arguments):
    result = predict(*arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)["trains"]
