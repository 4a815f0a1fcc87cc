"""Fit one diffusion model with distal and with PyDDM, check that they agree, and time both.

    python benchmarks/fit.py roitman_rts.csv --pyddm-python PATH [--where monkey=1]

PATH is a Python that has PyDDM; by default, this one. The trials are pooled, and have a starting
point if their sides are known. Each fit runs in a process of its own on one thread. The exit
status is 1 if the estimates disagree.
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

LARGEST_GAP = {"drift": 0.02, "bound": 0.02, "non_decision_time": 0.03, "lapse": 0.3}
LARGEST_GAP_OF_STARTS = 0.02


def with_distal(trials: dict, window: float):
    from distal.analysis import fit_choices

    def fit() -> dict[str, float]:
        result = fit_choices(**trials, lapse_window=window)
        return result.diffusion["estimate"].drop("log_odds_slope").to_dict()

    return fit


def with_pyddm(trials: dict, window: float, fine: bool):
    """Its analytic solver and its default search, differential evolution."""
    import pyddm

    pyddm.set_log_level("ERROR")
    # PyDDM rounds times and the start to a grid, and by default stops within 1% of its loss.
    step, search = (0.001, {"tol": 1e-5}) if fine else (0.005, {})
    side = trials.get("side", 1)
    upper = (trials["correct"] == 1) == (side >= 0)
    columns = [trials["rt"], upper, trials["strength"] * side]
    sample = pyddm.Sample.from_numpy_array(np.column_stack(columns), ["strength"])
    ranges = {
        "k": (0, 10 / trials["strength"].max()),
        "bound": (0.3, 2),
        "non_decision_time": (0, np.median(trials["rt"])),
        "lapse": (0, 0.5),
    }
    if "side" in trials:
        ranges["start"] = (-0.5, 0.5)
    model = pyddm.gddm(
        drift=lambda k, strength: k * strength,
        noise=1,
        bound="bound",
        nondecision="non_decision_time",
        mixture_coef="lapse",
        starting_position="start" if "side" in trials else 0,
        parameters=ranges,
        conditions=["strength"],
        T_dur=window,
        dt=step,
        dx=step,
    )

    def fit() -> dict[str, float]:
        model.fit(sample, verbose=False, fitparams={"seed": 1, "disp": False, **search})
        # PyDDM lists the parameters by the part of the model that they belong to.
        names = ["drift", "bound", "start", "non_decision_time", "lapse"]
        names = [name for name in names if name != "start" or "side" in trials]
        return dict(zip(names, map(float, model.get_model_parameters()), strict=True))

    return fit


def work(tool: str, saved: str, fine: bool) -> None:
    trials = dict(np.load(saved))
    window = float(np.ceil(trials["rt"].max()))
    fit = with_distal(trials, window) if tool == "distal" else with_pyddm(trials, window, fine)
    wall, cpu = time.perf_counter(), time.process_time()
    estimates = fit()
    seconds = {"fit_seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}
    print(json.dumps(estimates | seconds))


def measure(python: str, tool: str, saved: Path, fine: bool) -> dict[str, float]:
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    command = [python, __file__, str(saved), "--worker", tool]
    if fine:
        command.append("--fine")
    started = time.perf_counter()
    done = subprocess.run(command, env=one_thread, stdout=subprocess.PIPE, text=True, check=True)
    whole = {"process_seconds": time.perf_counter() - started}
    return json.loads(done.stdout.splitlines()[-1]) | whole


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", help="A table of trials with reaction times.")
    parser.add_argument("--where", action="append", default=[], help="As in `distal fit`.")
    parser.add_argument("--choice", help="As in `distal fit`.")
    parser.add_argument("--pyddm-python", default=sys.executable)
    parser.add_argument("--fine", action="store_true", help="A finer grid and search for PyDDM.")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        return work(options.worker, options.file, options.fine)

    from distal.io import read_trials

    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "trials.npz")
        trials = read_trials(options.file, where=options.where, choice=options.choice, by="none")
        np.savez(saved, **trials.filter(["strength", "correct", "rt", "side"]).dropna())
        ours = measure(sys.executable, "distal", saved, options.fine)
        theirs = measure(options.pyddm_python, "pyddm", saved, options.fine)
    allowed = {name: share * ours[name] for name, share in LARGEST_GAP.items()}
    if "start" in ours:
        allowed["start"] = LARGEST_GAP_OF_STARTS
    agree = all(abs(theirs[name] - ours[name]) <= gap for name, gap in allowed.items())
    ratios = {name: theirs[name] / ours[name] for name in ours if name.endswith("seconds")}
    print(
        json.dumps({"distal": ours, "pyddm": theirs, "speedup": ratios, "agree": agree}, indent=2)
    )
    sys.exit(0 if agree else 1)


if __name__ == "__main__":
    main()
