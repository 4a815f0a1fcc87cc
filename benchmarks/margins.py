"""How likely each claim of `distal reproduce` is to fail by chance.

    python benchmarks/margins.py FOLDER [EXPERIMENT ...] [--first 5001] [--seeds 20]

It runs each experiment on many seeds, and keeps the data in FOLDER. Data already there is judged
again and not rerun, so use a new folder after a change to the engine or to an experiment's design.
The status is 1 if a claim failed, changed its verdict, or lies too close to its criterion.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from distal import storage, studies
from distal.studies.checks import Check

LEAST_MARGIN = 3.5
"""In standard deviations. A claim at this margin fails on one seed in 4300."""


def judged(experiment: studies.Experiment, seed: int, folder: Path) -> list[studies.Claim]:
    path = folder / experiment.name / f"{seed}.nc"
    if not path.exists():
        print(f"Running {experiment.name}, seed {seed}", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        storage.write_results(experiment.run(seed, lambda _: None), path)
    return experiment.claims(storage.read_results(path).to_dataset())


def measure(by_seed: tuple[Check, ...]) -> dict[str, object]:
    """The chance that one seed misses the check, if its values are normally distributed."""
    first, values = by_seed[0], np.concatenate([check.values for check in by_seed])
    mean, spread = values.mean(), values.std(ddof=1)
    if all(check.values == first.values for check in by_seed):
        chance = float(not first.met)
    else:
        outside = ndtr((first.low - mean) / spread) + ndtr((mean - first.high) / spread)
        chance = min(outside * len(values) / len(by_seed), 1.0)
    return {"check": first.name, "mean": mean, "sd": spread, "chance": chance}


def summarise(by_seed: tuple[studies.Claim, ...]) -> dict[str, object]:
    """A claim's margin is the distance of one normal value that would fail as often as it does."""
    checks = pd.DataFrame(map(measure, zip(*(claim.checks for claim in by_seed), strict=True)))
    chance = min(checks["chance"].sum(skipna=False), 1.0)
    verdicts = [claim.verdict for claim in by_seed]
    return {
        "claim": by_seed[0].id,
        "failed": verdicts.count("failed"),
        "steady": len(set(verdicts) - {"failed"}) <= 1,
        "margin": -ndtri(chance),
        **checks.loc[checks["chance"].fillna(1).idxmax()],
        "chance": chance,
    }


def main() -> int:
    experiments = {e.name: e for name in studies.NAMES for e in studies.load(name).experiments}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="EXPERIMENT", help="default: all")
    parser.add_argument("--first", type=int, default=5001, help="the first seed")
    parser.add_argument("--seeds", type=int, default=20, help="how many seeds")
    options = parser.parse_args()
    if unknown := set(options.names) - set(experiments):
        parser.error(f"Unknown: {', '.join(unknown)}. Choose from {', '.join(experiments)}.")
    if options.seeds < 2:
        parser.error("A spread needs at least 2 seeds.")

    rows = []
    for name in options.names or experiments:
        seeds = range(options.first, options.first + options.seeds)
        claims = [judged(experiments[name], seed, options.folder) for seed in seeds]
        rows += [{"experiment": name, **summarise(own)} for own in zip(*claims, strict=True)]
    if not rows:
        parser.error("These experiments make no claims.")
    table = pd.DataFrame(rows).sort_values("margin", na_position="first")
    print(table.to_string(index=False, float_format="{:.3g}".format))
    print(
        f"{table['failed'].sum()} failures of {len(table)} claims on {options.seeds} seeds. The "
        f"estimated chance that a seed fails any is {table['chance'].sum(skipna=False):.2%}."
    )
    sound = (table["failed"] == 0) & table["steady"] & (table["margin"] >= LEAST_MARGIN)
    return int(not sound.all())


if __name__ == "__main__":
    sys.exit(main())
