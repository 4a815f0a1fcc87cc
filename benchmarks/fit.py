"""Fit one diffusion model with distal and with PyDDM, check that they agree, and time both.

    python benchmarks/fit.py roitman_rts.csv --pyddm-python PATH

PATH is a Python that has PyDDM; by default, this one. Each fit runs in a process of its own on
one thread. The exit status is 1 if the estimates disagree.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

NAMES = ("drift", "bound", "non_decision_time", "lapse")
# PyDDM holds times on a grid, and rounds the non-decision time to it.
PYDDM_STEP = 0.005
LARGEST_GAP = {"drift": 0.02, "bound": 0.02, "non_decision_time": 0.03, "lapse": 0.3}


def with_distal(trials, window: float):
    from distal.analysis import fit_choices

    def fit() -> list[float]:
        result = fit_choices(*trials, lapse_window=window)
        return result.diffusion["estimate"][list(NAMES)].tolist()

    return fit


def with_pyddm(trials, window: float):
    """Its analytic solver and its default search, differential evolution."""
    import pyddm

    pyddm.set_log_level("ERROR")
    strength, correct, rt = trials
    sample = pyddm.Sample.from_numpy_array(np.column_stack([rt, correct, strength]), ["strength"])
    model = pyddm.gddm(
        drift=lambda k, strength: k * strength,
        noise=1,
        bound="b",
        nondecision="delay",
        mixture_coef="lapse",
        parameters={
            "k": (0, 10 / strength.max()),
            "b": (0.3, 2),
            "delay": (0, np.median(rt)),
            "lapse": (0, 0.5),
        },
        conditions=["strength"],
        T_dur=window,
        dt=PYDDM_STEP,
    )

    def fit() -> list[float]:
        model.fit(sample, verbose=False, fitparams={"seed": 1, "disp": False})
        return [float(value) for value in model.get_model_parameters()]

    return fit


def work(tool: str, saved: str) -> None:
    trials = np.load(saved)
    fit = {"distal": with_distal, "pyddm": with_pyddm}[tool](
        trials, float(np.ceil(trials[2].max()))
    )
    wall, cpu = time.perf_counter(), time.process_time()
    estimates = dict(zip(NAMES, fit(), strict=True))
    seconds = {"fit_seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}
    print(json.dumps(estimates | seconds))


def measure(python: str, tool: str, saved: Path) -> dict[str, float]:
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    command, started = [python, __file__, str(saved), "--worker", tool], time.perf_counter()
    done = subprocess.run(command, env=one_thread, stdout=subprocess.PIPE, text=True, check=True)
    whole = {"process_seconds": time.perf_counter() - started}
    return json.loads(done.stdout.splitlines()[-1]) | whole


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", help="A table of trials with reaction times.")
    parser.add_argument("--pyddm-python", default=sys.executable)
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        return work(options.worker, options.file)

    from distal.io import read_trials

    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "trials.npy")
        np.save(saved, read_trials(options.file)[["strength", "correct", "rt"]].to_numpy(float).T)
        ours = measure(sys.executable, "distal", saved)
        theirs = measure(options.pyddm_python, "pyddm", saved)
    agree = all(abs(theirs[name] - ours[name]) <= LARGEST_GAP[name] * ours[name] for name in NAMES)
    ratios = {name: theirs[name] / ours[name] for name in ours if name.endswith("seconds")}
    print(
        json.dumps({"distal": ours, "pyddm": theirs, "speedup": ratios, "agree": agree}, indent=2)
    )
    sys.exit(0 if agree else 1)


if __name__ == "__main__":
    main()
