"""How often the 95% intervals of `distal fit` hold the truth, for tables in each layout.

    python tests/recovery.py TABLES TRIALS [FIRST_SEED]

Each table is simulated, saved, read with no options and fitted, once with no deadline and once
with one that about 15% of trials miss. The exit status is 1 if a share lies outside 90 to 99%.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import distal as dl
from trial_tables import LAYOUTS, save, trials_for

DEADLINE = 1.2


def scores(layout, tables, size, seed, deadline, folder, lapse=0.02):
    """For each table and parameter, the error of the estimate in standard errors."""
    trials, truth = trials_for(layout, tables * size, seed, lapse=lapse)
    rows = []
    for number in range(tables):
        own = trials[number::tables].reset_index(drop=True)
        read = dl.io.read_trials(save(layout, own, Path(folder, "trials.csv"), deadline))
        found = dl.analysis.fit_choices(**read).diffusion.loc[list(truth)]
        rows.append((found["estimate"] - pd.Series(truth)) / found["standard_error"])
    return pd.DataFrame(rows)


def main(tables, size, seed=0):
    shares = []
    with tempfile.TemporaryDirectory() as folder:
        for number, layout in enumerate(LAYOUTS):
            for deadline in (np.inf, DEADLINE):
                errors = scores(layout, tables, size, seed + number, deadline, folder)
                covered = (abs(errors) < 1.96).mean()
                shares += covered.tolist()
                listed = (f"{n} {covered[n]:.1%} ({errors[n].mean():+.2f})" for n in errors)
                print(f"{layout}, deadline {deadline}:", *listed, sep="  ", flush=True)
    print(f"From {min(shares):.1%} to {max(shares):.1%}. In brackets, the mean error.")
    return not 0.9 <= min(shares) <= max(shares) <= 0.99


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
