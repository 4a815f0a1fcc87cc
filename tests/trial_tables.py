"""Simulated trials, and the layouts in which the field's tools would save them."""

import csv

import numpy as np
import pandas as pd

TRUTH = {"drift": 10.0, "bound": 0.8, "non_decision_time": 0.3}
LEVELS = (0, 0.03, 0.06, 0.12, 0.25, 0.5)


def walks(random, drift, bound=0.8, start=0.0, step=2e-3):
    """Whether each ends at the upper bound, and when.

    A Brownian bridge says whether a step touched a bound on its way, so none is seen late.
    """
    y, going = np.full(len(drift), start * bound), np.arange(len(drift))
    upper, time = np.zeros(len(drift), bool), random.uniform(-step, 0, len(drift))
    while len(going):
        moved = y + random.normal(drift[going] * step, step**0.5)
        near = np.where(y + moved > 0, bound, -bound)
        ended = step * random.exponential(size=len(y)) > 2 * (near - y) * (near - moved)
        upper[going], time[going] = near > 0, time[going] + step
        y, going = moved[~ended], going[~ended]
    return upper, time


def simulated(count, seed=1, *, levels=LEVELS, start=0.0, lapse=0.0, window=3.0, **changes):
    """`strength`, `side`, `choice` (-1 or 1), `correct` and `rt`."""
    random, (drift, bound, delay) = np.random.default_rng(seed), (TRUTH | changes).values()
    strength, side = random.choice(levels, count), random.choice([-1, 1], count)
    upper, time = walks(random, drift * strength * side, bound, start)
    lapsed = random.random(count) < lapse
    choice = np.where(np.where(lapsed, random.random(count) < 0.5, upper), 1, -1)
    rt = np.where(lapsed, random.uniform(0.001, window, count), delay + time).round(3)
    columns = {"strength": strength, "side": side, "choice": choice, "correct": choice == side}
    return pd.DataFrame(columns | {"rt": rt})


def _named(signs, negative, positive):
    return np.where(signs > 0, positive, negative)


def _difficulty(t):
    return np.where(t.strength > 0.1, "easy", "hard")


def _hddm(t, late):
    """Errors have negative times, and 999 marks a trial without a response."""
    rt = np.where(late, 999, np.where(t.correct, t.rt, -t.rt))
    response = np.where(late, 0.0, t.correct)
    return pd.DataFrame({"subj_idx": 0, "stim": _difficulty(t), "rt": rt, "response": response})


def _hssm(t, late):
    columns = {"rt": t.rt.mask(late, -999), "response": _named(t.correct, -1.0, 1.0)}
    return pd.DataFrame(columns | {"participant_id": 0, "condition": _difficulty(t)})


def _ibl(t, late):
    """A turn of the wheel to -1 chooses the right, and the times are on the session's clock."""
    onset = 10.0 + 6 * np.arange(len(t))
    return pd.DataFrame(
        {
            "goCue_times": onset + 0.02,
            "stimOn_times": onset,
            "contrastLeft": t.strength.where(t.side < 0),
            "contrastRight": t.strength.where(t.side > 0),
            "choice": np.where(late, 0.0, -t.choice),
            "response_times": onset + t.rt.mask(late, 60),
            "feedbackType": _named(t.correct & ~late, -1.0, 1.0),
            "probabilityLeft": 0.5,
        }
    )


def _confidence_database(t, late):
    return pd.DataFrame(
        {
            "Subj_idx": 1,
            "Stimulus": _named(t.side, 1, 2),
            "Response": np.where(late, np.nan, _named(t.choice, 1, 2)),
            "Confidence": 1 + 2 * t.correct,
            "RT_dec": t.rt.mask(late),
            "RT_conf": 0.5,
            "Coherence": t.strength,
        }
    )


def _psychopy(t, late):
    """Instructions and practice come first, and a missed trial is marked wrong."""
    trials = pd.DataFrame(
        {
            "coherence": t.strength,
            "direction": _named(t.side, "left", "right"),
            "corrAns": _named(t.side, "f", "j"),
            "trials.thisN": np.arange(len(t)),
            "key_resp.keys": np.where(late, "None", _named(t.choice, "f", "j")),
            "key_resp.corr": (t.correct & ~late).astype(int),
            "key_resp.rt": t.rt.mask(late),
        }
    )
    practice = trials[:8].rename(columns={"trials.thisN": "practice.thisN"})
    welcome = pd.DataFrame({"welcome.keys": ["space"], "welcome.rt": [12.5]})
    every = [welcome, practice.assign(**{"key_resp.rt": 2.0}), trials]
    return pd.concat(every).assign(participant="p1", expName="dots")


def _jspsych(t, late):
    """A fixation cross comes before each trial, and the instructions span several lines."""
    trials = pd.DataFrame(
        {
            "rt": np.where(late, "null", (1000 * t.rt).round().astype(int).astype(str)),
            "response": np.where(late, "null", _named(t.choice, "ArrowLeft", "ArrowRight")),
            "trial_type": "rdk",
            "coherence": t.strength,
            "correct_choice": _named(t.side, '["ArrowLeft"]', '["ArrowRight"]'),
            "correct": _named(t.correct & ~late, "false", "true"),
        },
    )
    screen = {"trial_type": "html-keyboard-response", "rt": "null", "response": "null"}
    crosses = pd.DataFrame(screen | {"stimulus": "<p>+</p>"}, trials.index)
    text = '<style>\n#a { top: 0; left: 0; }\n</style>\n\t<p class="a">Press, when ready</p>'
    welcome = pd.DataFrame(screen | {"stimulus": text, "rt": "5210", "response": " "}, [-1])
    every = pd.concat([welcome, crosses, trials]).sort_index(kind="stable")
    return every.assign(trial_index=range(len(every)), time_elapsed=range(len(every)))


def _signed(t, late):
    """The late trials were deleted."""
    columns = {"coh": t.strength * t.side, "choice": _named(t.choice, "left", "right"), "rt": t.rt}
    return pd.DataFrame(columns)[~late]


LAYOUTS = {
    "hddm": _hddm,
    "hssm": _hssm,
    "ibl": _ibl,
    "confidence database": _confidence_database,
    "psychopy": _psychopy,
    "jspsych": _jspsych,
    "signed": _signed,
}
WITHOUT_SIDES = ("hddm", "hssm")
"""These have the conditions hard and easy, for the strengths 0.05 and 0.2."""


def trials_for(layout, count, seed, **changes):
    """Simulated trials that the layout can hold, and the parameters that its fit should find."""
    if layout in WITHOUT_SIDES:
        truth = {"drift[hard]": 0.5, "drift[easy]": 2.0, "bound": 0.8, "non_decision_time": 0.3}
        return simulated(count, seed, levels=(0.05, 0.2), **changes), truth
    return simulated(count, seed, start=0.2, **changes), TRUTH | {"start": 0.2}


def save(layout, trials, path, deadline=np.inf):
    table = LAYOUTS[layout](trials, (trials.rt > deadline).to_numpy())
    quoting = csv.QUOTE_ALL if layout == "jspsych" else csv.QUOTE_MINIMAL
    absent = "NaN" if layout == "confidence database" else ""
    table.to_csv(path, index=False, quoting=quoting, na_rep=absent)
    return path
