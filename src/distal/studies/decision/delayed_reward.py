"""Ours: the question of the paper's section 4.3, of what is learned when reward comes late."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from distal.studies import style
from distal.studies.checks import above, near
from distal.studies.decision.common import OURS, listed
from distal.studies.decision.training import train
from distal.studies.experiment import Claim, Experiment, Progress
from distal.tasks.two_choice import TRIAL
from distal.units import second

PAYS = np.array([[0.8, 0.2], [0.2, 0.8], [0.8, 0.2], [0.2, 0.8]])
DELAYS, TRACES = [0, 1, 3, 5, 9, 17], [1, 5]
"""In seconds. In the data, a trace of 0 stands for the paper's rule."""
RUNS, TRIALS, SETTLED_FROM, SWITCH, EXPLORE = 4, 1500, 751, 0.05, 0.5
_PERIOD = TRIAL.m_as(second)


def run(seed: int, progress: Progress) -> xr.Dataset:
    def learned(traces: list[int], done: float) -> xr.Dataset:
        grid = {"trace": traces, "delay": DELAYS, "run": list(range(RUNS))}
        tau_c, delay, _ = (
            axis.ravel() * second for axis in np.meshgrid(*grid.values(), indexing="ij")
        )
        rule = {"p_plus": SWITCH, "p_minus": SWITCH, "tau_c": tau_c if any(traces) else None}

        def report(fraction: float) -> None:
            progress((done + fraction * len(traces)) / (1 + len(TRACES)))

        return train(seed, grid, PAYS, TRIALS, report, rule, explore=EXPLORE, delay=delay)

    history = xr.concat([learned([0], 0), learned(TRACES, 1)], "trace")
    better_is_a = xr.DataArray(PAYS[:, 0] > PAYS[:, 1], dims="stimulus")
    gap = history.weight.sel(option="A") - history.weight.sel(option="B")
    return xr.Dataset(
        {
            "lead": gap.where(better_is_a, -gap).mean("stimulus"),
            "chose_better": history.chose_a == better_is_a[history.shown],
        }
    )


def predicted(trace: float, delay: float, chose_better: float) -> float:
    """The late weight difference, from the mean of the rule and the share of better choices.

    A choice's trace meets its own outcome, and also those of other trials. Its own pulls the
    weight to the option's reward probability, and the others pull it to the mean reward.
    """
    if trace:
        own = np.exp(-delay / trace)
        total = np.exp(-(delay % _PERIOD) / trace) / (1 - np.exp(-_PERIOD / trace))
    else:
        own, total = float(delay < _PERIOD), 1
    pays, shares = PAYS[0], np.array([chose_better, 1 - chose_better])
    target = (own * pays + (total - own) * (shares @ pays)) / total
    late = np.arange(SETTLED_FROM, TRIALS + 1)[:, None]
    reached = 1 - np.exp(-SWITCH * shares / len(PAYS) * total * late).mean(axis=0)
    return float(((target - 0.5) * reached) @ [1, -1])


def _late(data: xr.Dataset) -> xr.Dataset:
    late = data.sel(trial=slice(SETTLED_FROM, None)).mean("trial")
    share = data.chose_better.mean(("trial", "run"))
    theory = xr.apply_ufunc(predicted, data.trace, data.delay, share, vectorize=True)
    return late.assign(predicted=theory)


def claims(data: xr.Dataset) -> list[Claim]:
    late = _late(data).mean("run")
    none, short, long = (late.lead.sel(trace=trace) for trace in (0, *TRACES))
    stray = float(none.sel(delay=slice(3, None)).mean())
    gain = float((long - none).sel(delay=[3, 5]).mean())
    errors = (late.lead - late.predicted).to_series()
    miss = errors.abs().max()
    return [
        Claim.judged(
            "delayed-reward",
            "Another trial in between stops the paper's rule; a long trace still learns a little",
            origin="added",
            paper=f"{OURS}, on the open question of its section 4.3",
            measured=(
                f"weight difference at delays of {listed(DELAYS, 'd')} s: {listed(none)} with no "
                f"trace; {listed(short)} with 1 s; {listed(long)} with 5 s"
            ),
            criterion=(
                "no trace: over 0.5 at 1 s, and a mean within 0.06 of 0 from 3 s on; the 5 s "
                "trace gains over 0.04 on that, averaged over 3 and 5 s"
            ),
            checks=[
                above("no trace, 1 s", none.sel(delay=1), 0.5),
                near("no trace, from 3 s", stray, 0, 0.06),
                above("gain of the long trace", gain, 0.04),
            ],
        ),
        Claim.judged(
            "delayed-credit",
            "What is learned follows the share of the trace that the rewarded choice left",
            origin="added",
            paper=OURS,
            measured=f"at most {miss:.3f} from that prediction, in {late.lead.size} settings",
            criterion="within 0.1",
            checks=[
                near(f"trace {trace}, delay {delay}", error, 0, 0.1)
                for (trace, delay), error in zip(errors.index, errors, strict=True)
            ],
        ),
    ]


def draw(data: xr.Dataset) -> Figure:
    figure, (weights, choices) = style.panels("What is learned", "What is chosen")
    late = _late(data)
    for trace, colour in zip((0, *TRACES), (style.GREY, style.BLUE, style.ORANGE), strict=True):
        own, label = late.sel(trace=trace), f"trace of {trace} s" if trace else "no trace (paper)"
        for ax, values in ((weights, own.lead), (choices, own.chose_better)):
            error = values.std("run", ddof=1) / np.sqrt(RUNS)
            ax.errorbar(own.delay, values.mean("run"), error, fmt="o-", color=colour, label=label)
        weights.plot(own.delay, own.predicted, "x", color=colour)
    for ax, label, chance in (
        (weights, "Better minus worse option's weight", 0),
        (choices, "Share of better choices", 0.5),
    ):
        ax.axhline(chance, color="black", linestyle=":", linewidth=1)
        ax.set_xticks(DELAYS, [f"{delay}\n{delay // _PERIOD:.0f}" for delay in DELAYS])
        ax.set(xlabel="Delay of the outcome (s), and trials in between", ylabel=label)
    style.legend(weights, "upper right")
    return figure


EXPERIMENT = Experiment(
    name="delayed-reward",
    title="Delayed reward (ours)",
    method=(
        "Each 2 s trial shows one of four stimuli, whose better option pays with probability 0.8 "
        "and the other 0.2. Half of the choices are random, so that both options keep being "
        "tried. Outcomes come late while the trials go on. By the paper's rule the latest choice "
        "takes the credit. We add the eligibility trace of Izhikevich (2007), with his time "
        "constant of 1 s and with 5 s: it rises by 1 at a choice, and a synapse switches with "
        f"probability {SWITCH} times the trace. Values are means over trials {SETTLED_FROM} to "
        f"{TRIALS} of {RUNS} runs."
    ),
    caption=(
        "Bars are standard errors over runs. Crosses are the mean of the learning rule, given "
        "only how often the better option was chosen. The random choices cap that share at 0.75."
    ),
    run=run,
    claims=claims,
    draw=draw,
)
