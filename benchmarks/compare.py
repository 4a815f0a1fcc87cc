"""Run each workload in distal and in its peers, check that the outputs agree, and print the times.

The peers' scripts declare their own dependencies, which uv installs. They need Python 3.12, and
g++ and CMake for Brian2 and ANNarchy. The exit status is 1 if any output disagrees.
"""

import argparse
import sys

from agreement import SPREAD, agrees, output
from launch import Launcher
from race import PEERS, add_options, race, seconds
from rich.console import Console
from rich.table import Table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"default: {' '.join(PEERS)}")
    parser.add_argument("--precision", choices=("float64", "float32"), default="float64")
    add_options(parser)
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(PEERS):
        parser.error(f"unknown workload {unknown.pop()!r}; choose from {', '.join(PEERS)}")

    headings = ("Workload", "Simulator", "Runs", "Median (s)", "Ratio", "Outputs", "Agree")
    table, all_agree = Table(*headings, title=f"{options.precision}, one thread"), True
    launcher = Launcher(options.python, options.avx2)
    for workload in options.workloads or PEERS:
        runs = race(launcher, workload, options.precision, options.repeats, ["run"])
        for name, records in sorted(runs.items(), key=lambda item: seconds(item[1])):
            same = agrees(workload, name, runs["distal"], records)
            all_agree &= same
            table.add_row(
                workload,
                f"{records[0]['peer']} {records[0]['version']}",
                str(len(records)),
                f"{seconds(records):.3f}",
                f"{seconds(records) / seconds(runs['distal']):.1f}",
                " ".join(f"{key}={output(records, key):.4g}" for key in SPREAD[workload]),
                "" if name == "distal" else "yes" if same else "NO",
            )
        table.add_section()
    Console(width=160).print(table)
    sys.exit(not all_agree)


if __name__ == "__main__":
    main()
