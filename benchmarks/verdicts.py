"""Measured figures beside their targets: the verdicts, the table and the JSON file."""

import argparse
import json
import operator
import os
import platform
import sys
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

from rich.console import Console
from rich.table import Table

_RELATIONS = {">=": operator.ge, ">": operator.gt, "<=": operator.le}


@dataclass(frozen=True)
class Row:
    """`must` and `aim` are bounds such as ">= 4", on the ratio or, without one, on `ours`."""

    measure: str
    unit: str
    ours: float
    theirs: float | None = None
    peer: str = ""
    must: str = ""
    aim: str = ""
    disagree: tuple[str, ...] = ()

    @property
    def ratio(self) -> float | None:
        return None if self.theirs is None else self.theirs / self.ours

    @property
    def failed(self) -> bool:
        return bool(self.disagree) or (bool(self.must) and not self._meets(self.must))

    @property
    def verdict(self) -> str:
        if self.disagree:
            return f"DISAGREES with {', '.join(self.disagree)}"
        if self.failed:
            return "MISSED"
        if self.aim and self._meets(self.aim):
            return "aim met"
        return "must met" if self.must else "no target"

    def _meets(self, bound: str) -> bool:
        relation, limit = bound.split()
        return _RELATIONS[relation](self.ours if self.ratio is None else self.ratio, float(limit))

    def cells(self) -> list[str]:
        ours, theirs = (_figure(value, self.unit) for value in (self.ours, self.theirs))
        ratio = "" if self.ratio is None else f"{self.ratio:.2f}"
        return [self.measure, ours, theirs, self.peer, ratio, self.must, self.aim, self.verdict]


def _figure(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    return f"{value:,.0f} {unit}" if value >= 1000 else f"{value:#.3g}".rstrip(".") + f" {unit}"


def machine() -> dict[str, str]:
    """The hardware, and the versions on distal's side."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    facts = {key.strip(): text.strip() for key, _, text in (line.partition(":") for line in lines)}
    vectors = [name for name in ("avx2", "avx512f") if name in facts.get("flags", "").split()]
    processor = facts.get("model name", platform.machine())
    packages = [f"{name} {version(name)}" for name in ("distal", "numba", "llvmlite", "numpy")]
    return {
        "Processor": ", ".join([processor, f"{os.cpu_count()} cores", *vectors]),
        "System": platform.platform(),
        "Versions": ", ".join([f"Python {platform.python_version()}", *packages]),
    }


def conclude(rows: list[Row], facts: dict[str, str], records: dict, path: Path | None) -> None:
    """Print the table, save it with the raw records if asked, and exit with 1 if a row failed."""
    table = Table("Measure", "distal", "Beside", "Peer", "Ratio", "Must", "Aim", "Verdict")
    for row in rows:
        table.add_row(*row.cells())
    Console(width=160).print(table)
    for name, fact in facts.items():
        print(f"{name}: {fact}")
    if path:
        judged = [asdict(row) | {"ratio": row.ratio, "verdict": row.verdict} for row in rows]
        path.write_text(
            json.dumps({"machine": facts, "rows": judged, "records": records}, indent=1)
        )
    sys.exit(int(any(row.failed for row in rows)))


def new_file(text: str) -> Path:
    """For --json, so that a wrong folder is refused before the measuring and not after."""
    if Path(text).is_dir() or not Path(text).parent.is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a file in a folder that exists")
    return Path(text)
