"""`distal predict` on many sorted units: its time, and how often its verdicts are wrong.

python benchmarks/units.py time        400 units of an hour, as a Kilosort folder, with no options
python benchmarks/units.py verdicts    false alarms and power, in simulated sessions
python benchmarks/units.py tails       how often an estimated p is reached by chance
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from scipy import signal

import distal as dl
from distal.analysis.significance import LOOKS, Contest, chance_jump

SAMPLE_RATE = 30_000


def correlated(random, size, memory):
    return signal.lfilter([(1 - memory**2) ** 0.5], [1, -memory], random.normal(size=size))


def chaotic(random, size):
    values = [random.uniform(0.1, 0.9)]
    for _ in range(size - 1):
        values.append(3.9 * values[-1] * (1 - values[-1]))
    return np.array(values)


def bursting(random, size):
    """Bursts and pauses, at a rate that drifts, as most recorded units have."""
    in_burst = correlated(random, size, 0.7) > 0.3
    drift = np.exp(0.3 * correlated(random, size, 0.995))
    return np.where(in_burst, 0.05, drift) * random.gamma(2, size=size)


INDEPENDENT = {
    "gamma": lambda r, n: r.gamma(r.uniform(0.7, 4), size=n),
    "lognormal": lambda r, n: r.lognormal(0, 1.5, n),
    "long pauses": lambda r, n: r.exponential(size=n) * np.where(r.random(n) < 3 / n, 300, 1),
    "coarse clock": lambda r, n: r.geometric(0.5, n) * 1.0,
}
LINEAR = {"linear": lambda r, n: 6 + correlated(r, n, r.uniform(-0.6, 0.8))}
STRUCTURED = {
    "chaos": chaotic,
    "noisy chaos": lambda r, n: chaotic(r, n) + r.gamma(4, 0.14, n),
    "bursting": bursting,
}


def write_folder(folder, random, rates, kinds, seconds=3600):
    ticks = []
    for rate, draw in zip(rates, kinds, strict=True):
        intervals = draw(random, int(rate * seconds))
        intervals *= seconds * SAMPLE_RATE / intervals.sum()
        ticks.append(np.cumsum(np.rint(intervals).astype(np.uint64) + 30))
    clusters = np.repeat(np.arange(len(ticks), dtype=np.int32), list(map(len, ticks)))
    order = np.argsort(times := np.concatenate(ticks), kind="stable")
    np.save(folder / "spike_times.npy", times[order])
    np.save(folder / "spike_clusters.npy", clusters[order])
    (folder / "params.py").write_text(f"sample_rate = {SAMPLE_RATE}.\n")
    return len(times)


def time_sessions(units, seed):
    random = np.random.default_rng(seed)
    rates = {
        "5 Hz": np.full(units, 5),
        "0.5 to 50 Hz": random.lognormal(1.1, 1, units).clip(0.5, 50),
    }
    kinds = {
        "4 chaotic, the rest independent": [chaotic] * 4 + [INDEPENDENT["gamma"]] * (units - 4),
        "all bursting": [bursting] * units,
    }
    dl.analysis.prediction_error(random.random(100))
    print("| Rates | Units | Spikes | Wall (s) | CPU (s) | Surrogates | Verdicts |")
    print("|---|---|---|---|---|---|---|")
    for rate, kind in ((rate, kind) for rate in rates for kind in kinds):
        with tempfile.TemporaryDirectory() as folder:
            spikes = write_folder(Path(folder), random, rates[rate], kinds[kind])
            command = [Path(sys.executable).with_name("distal"), "predict", folder, "--json"]
            start, used = time.perf_counter(), children_cpu()
            output = subprocess.run(command, capture_output=True, check=True).stdout
            wall, cpu = time.perf_counter() - start, children_cpu() - used
        rows = json.loads(output)["trains"]
        made = sum(len(row["iaaft_errors"]) + len(row["shuffled_errors"]) for row in rows)
        verdicts = dict(Counter(row["verdict"] for row in rows))
        print(f"| {rate} | {kind} | {spikes:,} | {wall:.0f} | {cpu:.0f} | {made} | {verdicts} |")


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def count_verdicts(units, seed, sessions, size):
    """Each session is `units` trains without structure, of which some are then given one."""
    designs = [(name, None, 0) for name in INDEPENDENT | LINEAR]
    designs += [("gamma", "chaos", 1), ("gamma", "noisy chaos", 1)]
    designs += [("gamma", "noisy chaos", units // 2)]
    draws = INDEPENDENT | LINEAR | STRUCTURED
    print("| Trains | Sessions with a false flag | False share of flags | Found | Linear only |")
    print("|---|---|---|---|---|")
    for number, (plain, planted, count) in enumerate(designs):
        shares, found, linear = [], 0, 0
        for session in range(sessions):
            random = np.random.default_rng([seed, number, session])
            trains = [draws[planted if n < count else plain](random, size) for n in range(units)]
            table = dl.analysis.predictability(trains, series=True, seed=session)
            flagged = table["verdict"].str.contains("predictable").to_numpy()
            shares.append(flagged[count:].sum() / max(1, flagged.sum()))
            found += flagged[:count].sum()
            linear += (table["verdict"][count:] == "linear only").sum()
        name = plain + f", and {count} of {planted}" * bool(count)
        print(
            f"| {name} | {np.count_nonzero(shares)} of {sessions} | {np.mean(shares):.3f} "
            f"| {found} of {count * sessions} | {linear} of {(units - count) * sessions} |"
        )


def check_tails(seed, size, pool=5000):
    """Each of many surrogates plays the train in turn, and is judged at every look by others."""
    random, levels = np.random.default_rng(seed), (0.02, 0.005, 0.001)
    print("| Trains |", *(f"Share with p <= {level} |" for level in levels))
    print("|---" * (1 + len(levels)) + "|")
    for name, draw in (INDEPENDENT | LINEAR | {"bursting": bursting}).items():
        values = draw(random, size)
        (row,) = dl.analysis.predictability(values, series=True, surrogates=pool).itertuples()
        errors, least = np.array(row.iaaft_errors), []
        jump = chance_jump(values, size - 3, row.neighbours)
        for place, error in enumerate(errors):
            others = random.choice(np.delete(errors, place), LOOKS[-1], replace=False).tolist()
            least.append(min(Contest(error, False, jump, others[:n]).p(10_000) for n in LOOKS))
        print(f"| {name} |", *(f"{np.mean(np.array(least) <= level):.4f} |" for level in levels))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["time", "verdicts", "tails"])
    parser.add_argument("--units", type=int, help="400 to time, and 50 for verdicts")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sessions", type=int, default=40)
    parser.add_argument("--intervals", type=int, default=1000)
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    if options.what == "time":
        time_sessions(options.units or 400, options.seed)
    elif options.what == "tails":
        check_tails(options.seed, options.intervals)
    else:
        count_verdicts(options.units or 50, options.seed, options.sessions, options.intervals)


if __name__ == "__main__":
    main()
