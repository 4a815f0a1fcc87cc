"""Time distal on a GPU: a million replicas beside plain JAX, and many plastic networks.

Times are medians of alternating runs of the simulation alone. The exit status is 1 if a target is
missed or outputs disagree. With --device cpu there are no targets, and small sizes test the rest.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from agreement import SPREAD, within
from launch import HERE, Launcher
from race import Runs, positive, seconds
from verdicts import Row, conclude, machine, new_file

BESIDE_JAX = {"decision": "decision", "hh": "hh_counted"}
PRECISIONS = ("float32", "float64")
DASTDP_SECONDS = 60
REFERENCE_NETWORKS = 16


def arguments(workload: str, precision: str, replicas: int, scale: float, device: str) -> list:
    sizes = ["--replicas", replicas, "--scale", scale]
    return [workload, "--precision", precision, *sizes, "--device", device]


def target(bound: str, precision: str, options: argparse.Namespace) -> str:
    return bound if (precision, options.device) == ("float32", "cuda") else ""


def beside_jax(
    workload: str, precision: str, options: argparse.Namespace, cache: Path
) -> tuple[Row, Runs]:
    shared = arguments(
        BESIDE_JAX[workload], precision, options.replicas, options.scale, options.device
    )
    script, ours, theirs = [options.jax_python, HERE / "peers" / "jax_peer.py"], [], []
    tuning = ["--unrolls", *sorted(options.unrolls)] if options.unrolls else []
    for seed in range(1, options.repeats + 1):
        ours.append(Launcher().simulate("distal", [*shared, "--seed", seed], cache))
        theirs.append(Launcher().record([*script, *shared, "--seed", seed, *tuning], cache))
        tuning = ["--setting", *theirs[0]["setting"]]
    title = f"{workload}, {options.replicas:,} replicas, {precision}"
    peer = "jax, {}, by {}, unroll {}".format(*theirs[0]["setting"])
    disagree = ("jax",) * (not within(theirs[0]["spread"], ours, theirs))
    must = target(">= 2", precision, options)
    row = Row(title, "s", seconds(ours), seconds(theirs), peer, must, disagree=disagree)
    return row, {"distal": ours, "jax": theirs}


def networks(
    workload: str, precision: str, options: argparse.Namespace, cache: Path
) -> tuple[Row, Runs]:
    """Simulated seconds a second. The outputs are checked against a few networks on the CPU."""

    def run(replicas: int, device: str, seed: int) -> dict:
        shared = arguments(workload, precision, replicas, options.scale, device)
        return Launcher().simulate("distal", [*shared, "--seed", seed], cache)

    count, few = options.networks, min(options.networks, REFERENCE_NETWORKS)
    ours = [run(count, options.device, seed) for seed in range(1, options.repeats + 1)]
    reference = [run(few, "cpu", seed=0)]
    # SPREAD is for one network and the whole duration. A shorter run's rate varies more.
    shrink = (few * min(options.scale, 1)) ** -0.5
    spread = {name: shrink * deviation for name, deviation in SPREAD[workload].items()}
    disagree = ("the CPU",) * (not within(spread, ours, reference))
    pace = count * DASTDP_SECONDS * options.scale / seconds(ours)
    title, must = (
        f"{workload}, {count:,} replicas, {precision}",
        target(">= 50000", precision, options),
    )
    return Row(title, "s/s", pace, must=must, disagree=disagree), {"distal": ours, "cpu": reference}


def parse_options() -> argparse.Namespace:
    workloads = (*BESIDE_JAX, "dastdp")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=workloads, default=workloads)
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS, default=PRECISIONS)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--replicas", type=positive, default=1_000_000, help="of decision and hh")
    parser.add_argument("--networks", type=positive, default=1024, help="replicas of dastdp")
    parser.add_argument(
        "--scale", type=float, default=1.0, help="duration factor: a multiple of 0.02"
    )
    parser.add_argument("--repeats", type=positive, default=3)
    parser.add_argument("--unrolls", type=positive, nargs="+", help="the factors that JAX tries")
    parser.add_argument("--jax-python", default=sys.executable, help="a Python that has JAX")
    parser.add_argument("--json", type=new_file, metavar="FILE", help="save the rows and every run")
    return parser.parse_args()


def main() -> None:
    options, rows, records = parse_options(), [], {}
    with tempfile.TemporaryDirectory() as cache:
        for precision in options.precisions:
            for workload in options.workloads:
                measure = beside_jax if workload in BESIDE_JAX else networks
                row, records[row.measure] = measure(workload, precision, options, Path(cache))
                rows.append(row)
                # So that a later failure does not lose the figures so far.
                print(*filter(None, row.cells()), sep="; ", file=sys.stderr)
    facts = machine()
    for runs in records.values():
        if "jax" in runs:
            facts["JAX"] = "{version} on {hardware}".format(**runs["jax"][0])
    conclude(rows, facts, records, options.json)


if __name__ == "__main__":
    main()
