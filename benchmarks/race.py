"""Run a workload in distal and its peers in turn, and go on with the peers that might be fastest.

There are three measures. "run" is the simulation alone, by the script's own stopwatch. "cold" is
the whole process when the simulator's cache is empty, and "warm" when it has done the same before.
"""

import argparse
import sys
import tempfile
from collections.abc import Collection
from pathlib import Path
from statistics import median

from launch import Launcher

# NEST's closed loop is left out: its synapse treats simultaneous spikes the other way.
PEERS = {
    "decision": ("brainpy", "annarchy", "brian2"),
    "hh": ("brainpy", "brian2", "annarchy"),
    "dastdp": ("brian2", "annarchy", "nest"),
    "closed_loop": ("annarchy", "brian2"),
    "cuba": ("brian2", "annarchy", "nest"),
}
PEERS |= dict.fromkeys(("cobahh", "brunel", "song_stdp", "wang_decision"), ("brian2_examples",))
# Brian2's NumPy mode is slow to run, but can be first to a result when the others must compile.
NUMPY_MODE = "brian2 --numpy"
# These compile nothing, so each of their processes counts as both cold and warm.
UNCACHED = ("nest", NUMPY_MODE)
FAR_BEHIND = 1.3
Runs = dict[str, list[dict]]


def race(
    launcher: Launcher, workload: str, precision: str, repeats: int, measures: Collection[str]
) -> Runs:
    """Each simulator's records. A peer far behind in a measure is not run again for its sake."""
    peers = [peer for peer in PEERS[workload] if peer != "nest" or precision == "float64"]
    peers += [NUMPY_MODE] * ("cold" in measures)
    runs: Runs = {name: [] for name in ("distal", *peers)}
    wanted = {name: set(measures) for name in runs}
    with tempfile.TemporaryDirectory() as root:
        for number in range(1, repeats + 1):
            for name, records in runs.items():
                for cache, seed in _turn(name, records, wanted[name], number):
                    print(f"{workload}, {precision}: {name}, seed {seed}, {cache}", file=sys.stderr)
                    folder = Path(root, f"{list(runs).index(name)}-{_filled(records, cache)}")
                    arguments = [workload, "--seed", seed]
                    arguments += ["--precision", precision] * (name != "nest")
                    records.append(launcher.simulate(name, arguments, folder) | {"cache": cache})
            for peer in peers:
                wanted[peer] = {m for m in wanted[peer] if _is_close(runs, peer, m)}
    return runs


def _turn(name: str, records: list[dict], wanted: set[str], seed: int) -> list[tuple[str, int]]:
    """The processes that one simulator runs in a round: the state of its cache, and the seed."""
    if name in UNCACHED:
        return [("uncached", seed)] * bool(wanted)
    turn = [("cold", seed)] if not records or "cold" in wanted else []
    if "warm" in wanted:
        # Brian2 compiles the seed in, so its cache is warm only for the seed that filled it.
        turn.append(("warm", seed if turn else records[-1]["seed"]))
    return turn or [("reused", seed)] * ("run" in wanted)


def _filled(records: list[dict], cache: str) -> int:
    """The number of the cache to use. Each cold run starts a new one."""
    return sum(record["cache"] == "cold" for record in records) + (cache == "cold")


def _is_close(runs: Runs, peer: str, measure: str) -> bool:
    best = seconds(runs[fastest_peer(runs, measure)], measure)
    return seconds(runs[peer], measure) < FAR_BEHIND * best


def seconds(records: list[dict], measure: str = "run") -> float:
    if measure == "run":
        # A process that has just compiled can stop mid-run to collect its compiler's garbage.
        warm = [record for record in records if record.get("cache") == "warm"]
        return median(record["run_s"] for record in warm or records)
    return median(r["process_s"] for r in records if r["cache"] in (measure, "uncached"))


def fastest_peer(runs: Runs, measure: str = "run") -> str:
    return min(runs.keys() - {"distal"}, key=lambda peer: seconds(runs[peer], measure))


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be 1 or more, but is {text}")
    return int(text)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--repeats", type=positive, default=3)
    parser.add_argument("--python", default="3.12", help="the peers' Python: a version or a path")
    parser.add_argument("--avx2", action="store_true", help="restrict every side to AVX2")
