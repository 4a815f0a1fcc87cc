"""Run each workload in distal and in its peers, check that the outputs agree, and print the times.

The peers' scripts declare their own dependencies, which uv installs. They need Python 3.12, and
g++ and CMake for Brian2 and ANNarchy. The exit status is 1 if any output disagrees.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from statistics import mean, median

from rich.console import Console
from rich.table import Table

HERE = Path(__file__).parent
# NEST's closed loop is left out: its synapse treats simultaneous spikes the other way.
PEERS = {
    "decision": ("brainpy", "annarchy", "brian2"),
    "hh": ("brainpy", "brian2", "annarchy"),
    "dastdp": ("brian2", "annarchy", "nest"),
    "closed_loop": ("annarchy", "brian2"),
    "cuba": ("brian2", "annarchy", "nest"),
}
PEERS |= dict.fromkeys(("cobahh", "brunel", "song_stdp", "wang_decision"), ("brian2_examples",))
# Each simulator draws its own noise and wiring, so outputs can agree only within the standard
# deviation between seeds. These are distal's, over 30 seeds, or 16 for the examples.
SPREAD = {
    "decision": {"p_a": 0.0056},
    "hh": {"rate_hz": 0.13},
    "dastdp": {"rate_hz": 0.0039, "mean_w": 0.0021, "sd_w": 0.0024},
    "closed_loop": {"rate_hz": 0.18, "mean_w": 0.049},
    "cuba": {"rate_hz": 0.22},
    "cobahh": {"rate_hz": 2.2, "cv": 0.04},
    "brunel": {"rate_hz": 0.21, "synchrony": 0.018},
    "song_stdp": {"rate_hz": 0.44, "mean_w": 0.0013, "strong": 0.0066},
    "wang_decision": {"rest_hz": 0.39, "stimulus_hz": 1.6, "memory_hz": 4.1, "loser_hz": 0.17},
}
# NEST pairs all spikes where the others pair the nearest, so only its rate is comparable.
ONLY = {("dastdp", "nest"): ["rate_hz"]}
STANDARD_ERRORS = 4


def run_once(simulator: str, workload: str, seed: int, options: argparse.Namespace) -> dict:
    script = ["-m", "uv", "run", "-q", "--no-project", "--python", options.python]
    script += [HERE / "peers" / f"{simulator}_peer.py"]
    command = [sys.executable, *([HERE / "workloads.py"] if simulator == "distal" else script)]
    command += [workload, "--seed", str(seed)]
    command += ["--precision", options.precision] * (simulator != "nest")
    print(f"{workload}: {simulator}, seed {seed}", file=sys.stderr)
    job = subprocess.run(command, capture_output=True, text=True)
    if job.returncode:
        sys.exit(f"{simulator} failed on {workload}:\n{job.stderr[-2000:]}")
    return json.loads([line for line in job.stdout.splitlines() if line.startswith("{")][-1])


def measure(workload: str, options: argparse.Namespace) -> dict[str, list[dict]]:
    """Alternate between simulators. A peer far behind the fastest one is not run again."""
    peers = [p for p in PEERS[workload] if p != "nest" or options.precision == "float64"]
    runs: dict[str, list[dict]] = {name: [] for name in ("distal", *peers)}
    for seed in range(1, options.repeats + 1):
        for name in ("distal", *peers):
            runs[name].append(run_once(name, workload, seed, options))
        fastest = min(seconds(runs[peer]) for peer in peers)
        peers = [peer for peer in peers if seconds(runs[peer]) < 1.3 * fastest]
    return runs


def seconds(records: list[dict]) -> float:
    return median(record["run_s"] for record in records)


def output(records: list[dict], name: str) -> float:
    return mean(record["outputs"][name] for record in records)


def agrees(workload: str, peer: str, ours: list[dict], theirs: list[dict]) -> bool:
    width = STANDARD_ERRORS * (1 / len(ours) + 1 / len(theirs)) ** 0.5
    return not any(record["outputs"].get("nonfinite") for record in theirs) and all(
        abs(output(ours, name) - output(theirs, name)) <= width * SPREAD[workload][name]
        for name in ONLY.get((workload, peer), SPREAD[workload])
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"default: {' '.join(PEERS)}")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--precision", choices=("float64", "float32"), default="float64")
    parser.add_argument("--python", default="3.12", help="the peers' Python: a version or a path")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(PEERS):
        parser.error(f"unknown workload {unknown.pop()!r}; choose from {', '.join(PEERS)}")

    headings = ("Workload", "Simulator", "Runs", "Median (s)", "Ratio", "Outputs", "Agree")
    table, all_agree = Table(*headings, title=f"{options.precision}, one thread"), True
    for workload in options.workloads or PEERS:
        runs = measure(workload, options)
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
