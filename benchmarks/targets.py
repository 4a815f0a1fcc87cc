"""Measure distal against its targets for speed, start-up time and memory, and print the verdicts.

A ratio is the peer's median over distal's, from alternating runs, so above 1 distal is faster.
The exit status is 1 if a "must" is missed or outputs disagree. The peers need what they need in
compare.py. Run it on an idle machine.
"""

import argparse
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median

from agreement import agrees
from launch import HERE, Launcher, our_python, output_of
from race import Runs, add_options, fastest_peer, race, seconds
from verdicts import Row, conclude, machine, new_file

WORKLOADS = ("decision", "hh", "dastdp", "cuba", "closed_loop")
# Enough for about a second on one thread.
REPLICAS = {"decision": 16_384, "dastdp": 16}
# The must and the aim.
TARGETS = {
    "float64": (">= 4", "> 5"),
    "float32": (">= 3", ">= 5"),
    "closed_loop": (">= 6", ">= 10"),
    "threads": (">= 1.8", ">= 2"),
    "avx2": (">= 2.9", ">= 4"),
    "cold": (">= 3", ">= 5"),
    "cold beside warm": (">= 1", ">= 2"),
    "warm": (">= 1.7", ">= 3"),
    "projections": ("<= 0.9", ""),
    "calls": (">= 0.5", "> 1"),
    "help": ("> 1", ""),
    "static": ("<= 16", "<= 8"),
    "dopamine-gated": ("<= 48", "<= 32"),
}
# The sections that share one race in float64, and what each takes from it.
MEASURES = {"float64": ["run"], "cold": ["cold", "warm"], "warm": ["warm"]}


class Bench:
    """Each public method is a section of the table. `records` keeps what the processes printed."""

    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.launcher, self.scratch = Launcher(options.python, options.avx2), scratch
        self.workloads, self.rounds = options.workloads, range(1, options.repeats + 1)
        self.measures = {each for name in options.sections for each in MEASURES.get(name, ())}
        self.records: dict[str, Runs] = {}

    def float64(self) -> Iterator[Row]:
        for workload in self.workloads:
            target = workload if workload == "closed_loop" else "float64"
            target = "avx2" if self.launcher.avx2 else target
            yield self._raced(f"{workload}, float64", workload, "float64", "run", target)

    def float32(self) -> Iterator[Row]:
        for workload in self.workloads:
            if workload != "closed_loop":
                yield self._raced(f"{workload}, float32", workload, "float32", "run", "float32")

    def threads(self) -> Iterator[Row]:
        for workload in filter(REPLICAS.__contains__, self.workloads):
            title, runs = f"{workload}, {REPLICAS[workload]} replicas, two threads", {1: [], 2: []}
            for seed in self.rounds:
                for count, records in runs.items():
                    arguments = [workload, "--replicas", REPLICAS[workload], "--seed", seed]
                    arguments += ["--threads", count]
                    records.append(self.launcher.simulate("distal", arguments, self.scratch))
            self.records[title] = runs
            one, two = ([record["outputs"] for record in records] for records in runs.values())
            times, disagree = (seconds(runs[2]), seconds(runs[1])), ("one thread",) * (one != two)
            yield Row(title, "s", *times, "one thread", *TARGETS["threads"], disagree)

    def cold(self) -> Iterator[Row]:
        for workload in self.workloads:
            title = f"{workload}, whole process, empty cache"
            both = self._raced(title, workload, "float64", "cold", "cold")
            yield both
            title += ", beside the peer's warm one"
            warm = self._raced(title, workload, "float64", "warm", "cold beside warm")
            yield replace(warm, ours=both.ours)

    def warm(self) -> Iterator[Row]:
        for workload in self.workloads:
            title = f"{workload}, whole process, warm cache"
            yield self._raced(title, workload, "float64", "warm", "warm")
        command = [our_python(), "-c", "import llvmlite.binding, pint, sympy"]
        times = [self.launcher.timed(command, self.scratch)[1] for _ in range(5 * len(self.rounds))]
        yield Row("a process that only loads LLVM, Pint and SymPy", "s", median(times))

    def projections(self) -> Iterator[Row]:
        command = [our_python(), HERE / "projections.py"]
        runs = [self.launcher.record(command, self.scratch / f"empty-{k}") for k in self.rounds]
        self.records["projections"] = {"distal": runs}
        yield Row("compiling 55 projections", "s", seconds(runs), None, "", *TARGETS["projections"])

    def calls(self) -> Iterator[Row]:
        ours, theirs = [], []
        for _ in self.rounds:
            ours.append(self.launcher.record([our_python(), HERE / "calls.py"], self.scratch))
            theirs.append(self.launcher.simulate("annarchy", ["calls"], self.scratch))
        self.records["calls"] = {"distal": ours, "annarchy": theirs}
        # The outputs agree only if both took the same number of steps.
        disagree = ("annarchy",) * (not agrees("calls", "annarchy", ours, theirs))
        step = 1e6 * seconds(theirs) / ours[0]["calls"]
        for name in ours[0]["call_s"]:
            call = 1e6 * median(record["call_s"][name] for record in ours)
            peer = "annarchy, simulate"
            yield Row(f"one call of {name}", "us", call, step, peer, *TARGETS["calls"], disagree)

    def help(self) -> Iterator[Row]:
        program = shutil.which("distal", path=sysconfig.get_path("scripts"))
        if program is None:
            sys.exit(f"The distal command is not installed beside {sys.executable}.")
        commands = {"distal": [program, "--help"], "numba": [our_python(), "-c", "import numba"]}
        runs: Runs = {name: [] for name in commands}
        # These are short, so they need more repeats.
        for _ in range(5 * len(self.rounds)):
            for name, command in commands.items():
                runs[name].append({"run_s": self.launcher.timed(command, self.scratch)[1]})
        self.records["help"] = runs
        yield Row(
            "distal --help", "s", *map(seconds, runs.values()), "import numba", *TARGETS["help"]
        )

    def memory(self) -> Iterator[Row]:
        """The difference between two networks of the same cells, so that all else cancels."""
        for kind in ("static", "dopamine-gated"):
            command = [our_python(), HERE / "resident.py", kind]
            # Each has an empty cache, as compiling takes memory too.
            small, large = (
                self.launcher.record([*command, outdegree], self.scratch / f"{kind}-{outdegree}")
                for outdegree in (500, 2000)
            )
            self.records[kind] = {"distal": [small, large]}
            gained, added = (large[key] - small[key] for key in ("resident_bytes", "synapses"))
            yield Row(
                f"memory of a {kind} synapse", "bytes", gained / added, None, "", *TARGETS[kind]
            )

    def _raced(self, title: str, workload: str, precision: str, measure: str, target: str) -> Row:
        key, measures = (
            f"{workload}, {precision}",
            self.measures if precision == "float64" else ["run"],
        )
        if key not in self.records:
            self.records[key] = race(self.launcher, workload, precision, len(self.rounds), measures)
        runs = self.records[key]
        peer, ours = fastest_peer(runs, measure), runs["distal"]
        disagree = tuple(name for name in runs if not agrees(workload, name, ours, runs[name]))
        times = seconds(ours, measure), seconds(runs[peer], measure)
        return Row(title, "s", *times, peer, *TARGETS[target], disagree)


SECTIONS = [name for name in vars(Bench) if not name.startswith("_")]


def peer_versions(records: dict[str, Runs]) -> dict[str, str]:
    firsts = [each[0] for runs in records.values() for each in runs.values()]
    names = {f"{r['peer']} {r['version']}" for r in firsts if r.get("peer", "distal") != "distal"}
    if not names:
        return {}
    return {"Peers": ", ".join([*sorted(names), output_of(["g++", "--version"]).splitlines()[0]])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--json", type=new_file, metavar="FILE", help="save the rows and every run")
    add_options(parser)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, Path(scratch))
        rows = [row for name in options.sections for row in getattr(bench, name)()]
    if not rows:
        parser.error("these sections have no row for these workloads")
    facts = machine() | peer_versions(bench.records)
    facts["Instructions"] = "at most AVX2" if options.avx2 else "all that the processor has"
    conclude(rows, facts, bench.records, options.json)


if __name__ == "__main__":
    main()
