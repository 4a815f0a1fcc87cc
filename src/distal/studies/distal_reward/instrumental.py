"""Experiment 3: the network learns to give the rewarded answer, and then the other one."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from distal import tasks
from distal.studies import style
from distal.studies.checks import above, at_least, below
from distal.studies.distal_reward import conditions, cortex, responses
from distal.studies.distal_reward.conditions import MILLIVOLTS, listing, only, span
from distal.studies.experiment import Claim, Experiment, Progress
from distal.units import mV, second, uM

UNCHANGED = "paper's rule"
# Now and then a rewarded network never tries B, and so never reverses. Yoked weights wander, so
# one such network's index scatters three times as far as an idle one's.
NETWORKS = {"rewarded": 9, "yoked": 6, "no reward": 1, "no trace": 2, UNCHANGED: 2}
GROUPS = cortex.groups(50, "S", "A", "B")
# With the other experiments' values both pathways saturate, and the answer cannot reverse.
# Stronger depression holds the weights in mid-range, and a higher gain moves them sooner.
GAIN, A_MINUS = 40.0, 3.5
DELAYS = 0.25 * second, 1 * second
"""A reward that came at once would need no trace. The shortest is five times the control's."""
BLOCKS, WINDOW = 20, 50
"""Weights are read this often in a phase; answers are compared over this many trials."""


def run(
    seed: int,
    progress: Progress,
    trials: int = 400,
    gain: float = GAIN,
    a_minus: float = A_MINUS,
    stimulus: float = 40.0,
) -> xr.Dataset:
    """`trials` is for each phase, `gain` is in mV / (uM s), and `stimulus` in mV."""
    sim, condition = conditions.side_by_side(cortex.network(), NETWORKS, seed)
    sim.write("plastic.gain", gain * mV / (uM * second), replicas=condition != UNCHANGED)
    sim.write("plastic.a_minus", a_minus, replicas=condition != UNCHANGED)
    pulse = cortex.stimulus(GROUPS["S"], stimulus * mV)
    pathways = [cortex.between(sim, GROUPS["S"], GROUPS[name]) for name in "AB"]

    def summed_input() -> list[object]:
        return [cortex.weights(sim).sum(axis=1, where=own) / len(GROUPS["A"]) for own in pathways]

    size, inputs = max(1, trials // BLOCKS), [summed_input()]
    tables: list[pd.DataFrame] = []
    rasters = responses.raster(sim, {0.02: pulse}, 0.06, "before")
    for phase, target in enumerate("AB"):
        for block in range(BLOCKS):
            table = tasks.instrumental(
                sim,
                pulse,
                {name: tasks.Readout("cells", GROUPS[name]) for name in "AB"},
                target=target,
                reward=cortex.reward(condition != "no reward"),
                trials=size,
                delay=DELAYS,
                yoked=condition == "yoked",
                progress=conditions.part(progress, phase * BLOCKS + block, 2 * BLOCKS),
            )
            tables.append(table.assign(trial=table.trial + size * len(tables)))
            inputs.append(summed_input())
        rasters |= responses.raster(sim, {0.02: pulse}, 0.06, f"after_{target}")
    spikes = np.array([responses.by_trial(pd.concat(tables), name) for name in "AB"])
    return xr.Dataset(
        {
            "spikes": (("group", "replica", "trial"), spikes),
            "input": (("after_trial", "group", "replica"), np.array(inputs), MILLIVOLTS),
            **rasters,
        },
        coords={
            "group": ["A", "B"],
            "trial": np.arange(1, size * len(tables) + 1),
            "after_trial": size * np.arange(len(inputs)),
            **conditions.labels(sim, condition),
        },
    )


def _answers(data: xr.Dataset) -> xr.DataArray:
    """Whether each group won. Neither wins a tie."""
    return (data["spikes"] > data["spikes"].min("group")).astype(float)


def _lead_of_b(data: xr.Dataset) -> xr.DataArray:
    return _answers(data).diff("group").squeeze("group", drop=True)


def reversal_index(data: xr.Dataset) -> xr.DataArray:
    """The rewarded answer's lead in the second half of each phase. A fixed bias scores 0."""
    lead, quarter = _lead_of_b(data), data.sizes["trial"] // 4
    return (lead[:, -quarter:].mean("trial") - lead[:, quarter : 2 * quarter].mean("trial")) / 2


def _learning(data: xr.Dataset) -> Claim:
    phase, chose_a = data.sizes["trial"] // 2, _answers(data).sel(group="A")
    early = conditions.means(chose_a.sel(trial=slice(51, 100)))["rewarded"]
    late = chose_a[:, phase // 2 : phase]
    plateau = conditions.means(late)["rewarded"]
    return Claim.judged(
        "3a",
        "The rewarded answer is learned",
        origin="paper",
        paper="close to 80% inside 100 trials; a plateau of about 70%",
        measured=(
            f"{early:.0%} in trials 51 to 100, and {plateau:.0%} in the phase's second half. "
            f"Others there: {listing(conditions.controls(late), '.0%')}"
        ),
        criterion="mean of at least 55% in trials 201 to 400; differs if below 75% in 51 to 100",
        checks=[at_least("plateau", plateau, 0.55)],
        contradicts_paper=not early >= 0.75,
    )


def _reversal(data: xr.Dataset) -> Claim:
    phase, index = data.sizes["trial"] // 2, reversal_index(data)
    after = _lead_of_b(only(data, "rewarded"))[:, phase:]
    leads = after.rolling(trial=min(WINDOW, phase)).sum() > 0
    first = np.where(leads.any("trial"), leads.argmax("trial") + 1, np.inf)
    prompt = int((first <= WINDOW).sum())
    late = float(_answers(only(data, "rewarded")).sel(group="B")[:, -phase // 2 :].mean())
    mean, controls = conditions.means(index)["rewarded"], conditions.controls(index)
    del controls[UNCHANGED]
    # One such network in six drifts to this index, which could carry a mean of two.
    unchanged = index[data.condition == UNCHANGED]
    return Claim.judged(
        "3b",
        "The answer reverses with the reward",
        origin="paper",
        paper="inside 50 trials",
        measured=(
            f"B has led the last {WINDOW} trials after a median of {np.median(first):.0f} trials "
            f"(after the first {WINDOW} in {prompt} of {len(first)} networks), and ends at "
            f"{late:.0%}. Index {mean:.2f} ({span(index[data.condition == 'rewarded'])}); "
            f"controls: {listing(controls)}. With the paper's rule the index is {span(unchanged)}"
        ),
        criterion=(
            "mean index at least 0.35, and controls below 0.2; differs if the median is over 50, "
            "or if a network with the paper's rule falls short"
        ),
        checks=[
            at_least("index", mean, 0.35),
            *(below(name, value, 0.2) for name, value in controls.items()),
        ],
        contradicts_paper=bool(np.median(first) > WINDOW or unchanged.min() < 0.35),
    )


def claims(data: xr.Dataset) -> list[Claim]:
    # The weights wander from block to block, so each phase's second half is averaged.
    inputs, half = only(data, "rewarded").input.mean("replica").values, BLOCKS // 2
    ends = inputs[1:].reshape(2, BLOCKS, -1)[:, half:].mean(axis=1)
    (a_first, b_first), (a_last, b_last) = ends
    idle = float(only(data, "no reward").input[-1].mean())
    pathways = Claim.judged(
        "3c",
        "Both pathways grow, the rewarded one more",
        origin="paper",
        paper="input from S to an A and a B cell: about 10 and 8 mV, later 7 and 9",
        measured=(
            f"{a_first:.1f} and {b_first:.1f} mV, later {a_last:.1f} and {b_last:.1f}. "
            f"No reward: {idle:.2f} mV"
        ),
        criterion="means over each phase's second half above 2 mV, that swap order",
        checks=[
            above("weakest pathway", ends.min(), 2),
            above("lead of A", a_first - b_first, 0),
            above("lead of B", b_last - a_last, 0),
        ],
    )
    return [_learning(data), _reversal(data), pathways]


def draw(data: xr.Dataset) -> Figure:
    figure, (*rasters, answers, leads, inputs) = style.panels(
        *("Before", "After A was rewarded", "After B was rewarded"),
        *("Answers", "Beside the controls", "Input from S"),
        columns=3,
    )
    for ax, name in zip(rasters, ("before", "after_A", "after_B"), strict=True):
        responses.draw_raster(ax, data, name, {}, GROUPS)
        ax.axvspan(0.02, 0.04, color=style.SKY, alpha=0.15, linewidth=0)
        ax.set(xlim=(0, 0.06))
    rewarded = only(data, "rewarded")
    chosen = _answers(rewarded).mean("replica").rolling(trial=20, center=True, min_periods=1).mean()
    for name, colour in (("A", style.BLUE), ("B", style.PINK)):
        answers.plot(data.trial, chosen.sel(group=name), color=colour, label=name)
        own = rewarded.input.sel(group=name)
        inputs.plot(data.after_trial, own.mean("replica"), color=colour, label=f"to {name}")
    for name in NETWORKS:
        lead = -_lead_of_b(only(data, name)).mean("replica")
        smooth = lead.rolling(trial=min(WINDOW, lead.size), center=True).mean()
        leads.plot(data.trial, smooth, color=conditions.COLOURS[name], label=name)
    answers.set(ylabel="Fraction of 20 trials", ylim=(0, 1.2), yticks=np.linspace(0, 1, 6))
    leads.set(ylabel="P(A) - P(B), over 50 trials", ylim=(-1.5, 1.05), yticks=np.linspace(-1, 1, 5))
    inputs.set(ylabel="Summed weight for a cell (mV)", ylim=(0, None))
    for ax, where in ((answers, "upper right"), (leads, "lower left"), (inputs, "lower right")):
        ax.axvline(data.sizes["trial"] / 2, color=style.GREY, linewidth=0.8, linestyle=":")
        ax.set(xlabel="Trial")
        style.legend(ax, where)
    return figure


EXPERIMENT = Experiment(
    name="instrumental",
    title="Instrumental conditioning, with reversal (experiment 3)",
    method=(
        "Set S is stimulated every 10 s, and the answer is whichever of sets A and B fires more in "
        "20 ms. A is rewarded for 400 trials and then B, after 0.25 to 1 s and sooner for a "
        "clearer lead. The paper sets no shortest delay, but a reward that comes at once needs no "
        "trace. This experiment alone departs from the paper's rule: depression is "
        f"{A_MINUS:g} times potentiation, not 1.5, and the gain is {GAIN:g}, not 10. Nine networks "
        "run so, and two with the paper's rule, under which both pathways saturate. The controls "
        "are rewards on a random 65% of trials (yoked, six networks), no reward (one), and a trace "
        "of 50 ms (no trace, two). A network can favour A by chance, so the test is the reversal "
        "index: the rewarded answer's lead over the second half of both phases."
    ),
    caption=(
        "The rasters are single trials of the first network, with the counting window shaded. The "
        "rest are means over networks. The dotted line marks the reversal."
    ),
    run=run,
    claims=claims,
    draw=draw,
)
