"""Experiment 1: rewards that come seconds late single out one synapse among 80,000."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from distal.simulation import Record, Simulation
from distal.studies import style
from distal.studies.checks import above, at_least, at_most, below, between, near
from distal.studies.distal_reward import conditions, cortex
from distal.studies.distal_reward.conditions import MILLIVOLTS, SECONDS, listing, only, span
from distal.studies.distal_reward.pairings import PairingTask
from distal.studies.experiment import Claim, Experiment, Progress
from distal.units import ms, mV

# The count of rewards in 600 s is small, and so needs many networks. Without reward or trace the
# weight stays ten times below its limit, which one network shows.
NETWORKS = {"rewarded": 15, "yoked": 3, "no reward": 1, "no trace": 1}
CHECK_SECONDS, BIN_SECONDS, CLOSE_UP_SECONDS = 5, 600, (4, 3)
CAP, NEAR_CAP = 3.99, 3.9
YOKED_REWARDS = 100
EDGES = np.linspace(0, 4, 41)


def run(seed: int, progress: Progress, seconds: int = 3600) -> xr.Dataset:
    sim, condition = conditions.side_by_side(cortex.network(), NETWORKS, seed)
    task = PairingTask(sim, 0 * mV, np.isin(condition, ["rewarded", "no trace"]), seconds)
    yoked = np.flatnonzero(condition == "yoked")
    times = sim.random("yoked").integers(1000 * seconds, size=YOKED_REWARDS)[yoked]
    task.pay(yoked.repeat(YOKED_REWARDS), times.ravel())
    first: dict[str, Any] = {"replicas": [0], "every": 10 * ms}
    sim.record(*(Record(f"plastic.{v}", synapses=task.synapse[0], **first) for v in "cw"))
    sim.record(Record("dopamine.d", **first))

    weight, rate = [], np.zeros(len(condition))
    arrival, others = np.full((2, len(condition)), np.nan)
    at_arrival = np.full(sim["plastic.w"].shape, np.nan)
    for now in range(1, seconds + 1):
        latest = task.run_a_second()
        if now <= 10:
            rate += latest.counts("cells").mean(axis=1) / 10
        if now % CHECK_SECONDS == 0:
            weight.append(task.weight())
            if (new := (weight[-1] >= CAP) & np.isnan(arrival)).any():
                at_arrival[new] = cortex.weights(sim)[new]
                arrival[new], others[new] = now, (at_arrival[new] > NEAR_CAP).sum(axis=1) - 1
            progress(now / seconds)

    final = cortex.weights(sim)
    histograms = [[np.histogram(w, EDGES)[0] for w in each] for each in (at_arrival, final)]
    return xr.Dataset(
        {
            "weight": (("time", "replica"), np.array(weight), MILLIVOLTS),
            "rewards": (("replica", "second"), task.rewards[:, :seconds]),
            "pairings": (("replica", "second"), task.pairings[:, :seconds]),
            "early_rate": ("replica", rate, {"units": "Hz"}),
            "arrival": ("replica", arrival, SECONDS),
            "others_at_arrival": ("replica", others),
            "others_at_end": ("replica", (final > NEAR_CAP).sum(axis=1) - (weight[-1] > NEAR_CAP)),
            "histogram": (("moment", "replica", "bin"), np.array(histograms)),
            **_close_up(sim, task),
        },
        coords={
            "time": ("time", CHECK_SECONDS * np.arange(1.0, len(weight) + 1), SECONDS),
            "second": np.arange(seconds),
            "moment": ["arrival", "end"],
            "bin": ("bin", EDGES[:-1], MILLIVOLTS | {"long_name": "lower edge"}),
            **conditions.labels(sim, condition),
        },
    )


def _close_up(sim: Simulation, task: PairingTask) -> dict[str, Any]:
    """The first network's chosen synapse, around its first reward."""
    paid = int((task.rewards[0] > 0).argmax())
    start, end = paid - CLOSE_UP_SECONDS[0], paid + CLOSE_UP_SECONDS[1]
    results, spikes = sim.results(), sim.spikes("cells")
    spikes = spikes[(spikes.replica == 0) & spikes.time.between(start, end)]
    close_up: dict[str, Any] = {
        "spike_time": ("spike", spikes.time.to_numpy(), SECONDS),
        "spike_of_source": ("spike", spikes.neuron.to_numpy() == task.cells[0, 0]),
    }
    for group, name in (("plastic", "c"), ("plastic", "w"), ("dopamine", "d")):
        samples = results[group].dataset[name].sel(time=slice(start, end))
        close_up[name] = ("close_up", samples.values.ravel(), samples.attrs)
    return close_up | {"close_up": ("close_up", samples.time.values, SECONDS)}


def claims(data: xr.Dataset) -> list[Claim]:
    rewarded, unrewarded = only(data, "rewarded"), only(data, "no reward")
    arrived = rewarded.isel(replica=rewarded.arrival.notnull())
    count, total = arrived.sizes["replica"], rewarded.sizes["replica"]
    needed = arrived.rewards.where(arrived.second < arrived.arrival).sum("second").to_series()
    first = float(rewarded.rewards[:, :BIN_SECONDS].sum("second").mean())
    last = float(rewarded.rewards[:, -BIN_SECONDS:].sum("second").mean())
    final = unrewarded.histogram.sel(moment="end")
    weak = final.isel(bin=0) / final.sum("bin")
    peaks = conditions.controls(data.weight.max("time"))
    return [
        Claim.judged(
            "0a",
            "Background firing is sparse",
            origin="paper",
            paper="about 1 Hz",
            measured=f"{span(rewarded.early_rate)} Hz",
            criterion="0.9 to 1.2 Hz over the first 10 s",
            checks=[between("rate", rewarded.early_rate, 0.9, 1.2)],
        ),
        Claim.judged(
            "0b",
            "Without reward the weights sink",
            origin="paper",
            paper="most are below 0.1 mV",
            measured=f"{span(weak, '.1%')} are below 0.1 mV",
            criterion="over 85% after 1 h",
            checks=[above("weak share", weak, 0.85)],
        ),
        Claim.judged(
            "1a",
            "The chosen synapse reaches its cap within an hour",
            origin="paper",
            paper="42 of 50 networks",
            measured=(
                f"{count} of {total}, after {span(arrived.arrival, '.0f')} s. "
                f"Mean peak in controls: {listing(peaks)} mV"
            ),
            criterion="at least 70% of the networks; each control's mean peak below 2 mV",
            checks=[
                at_least("share of networks", count / total, 0.7),
                *(below(f"peak, {name}", own, 2) for name, own in peaks.items()),
            ],
        ),
        Claim.judged(
            "1b",
            "It takes a few dozen rewards",
            origin="paper",
            paper="40 ± 8",
            measured=f"{needed.mean():.1f} ± {needed.std():.1f}",
            criterion="mean within two of the paper's standard deviations: 24 to 56",
            checks=[near("rewards", needed.mean(), 40, 2 * 8)],
        ),
        Claim.judged(
            "1c",
            "Rewards become more frequent",
            origin="paper",
            paper="threefold",
            measured=f"{first:.1f} in the first 600 s, {last:.1f} in the last",
            criterion="at least 1.8 times as many",
            checks=[at_least("ratio", last / first if first else np.nan, 1.8)],
        ),
        Claim.judged(
            "1d",
            "Only the chosen synapse gets there",
            origin="paper",
            paper="no other reaches 4 mV",
            measured=(
                f"Others above 3.9 mV: {span(arrived.others_at_arrival, '.0f')} when it arrives, "
                f"{span(rewarded.others_at_end, '.0f')} after 1 h"
            ),
            criterion="a mean of at most 5 others when it arrives",
            checks=[at_most("others", arrived.others_at_arrival.to_series().mean(), 5)],
            contradicts_paper=bool(rewarded.others_at_end.any()),
        ),
    ]


def _draw_close_up(data: xr.Dataset, trace: Axes, dopamine: Axes, weight: Axes) -> None:
    for ax, name, label in (
        (trace, "c", "Eligibility"),
        (dopamine, "d", "Dopamine (µM)"),
        (weight, "w", "Weight (mV)"),
    ):
        ax.plot(data.close_up, data[name], color=style.BLUE)
        ax.set(xlabel="Time (s)", ylabel=label)
    for source, label, colour in ((True, "source", style.GREEN), (False, "target", style.ORANGE)):
        times, top = data.spike_time[data.spike_of_source == source], 0.93 + 0.06 * source
        place = trace.get_xaxis_transform()
        trace.vlines(times, top - 0.05, top, colour, label=f"{label} fires", transform=place)
    trace.margins(y=0.2)
    style.legend(trace, "center right")


def draw(data: xr.Dataset) -> Figure:
    figure, (*close_up, growth, frequency, spread) = style.panels(
        *("A pairing marks the synapse", "Its reward comes later", "Only then does it grow"),
        *("The chosen synapse", "Its pairings", "All plastic synapses"),
        columns=3,
    )
    _draw_close_up(data, *close_up)
    for condition in NETWORKS:
        colour = conditions.COLOURS[condition]
        own = only(data, condition)
        growth.plot(data.time / 60, own.weight, color=colour, linewidth=0.8, alpha=0.8)
        binned = own.pairings.coarsen(second=BIN_SECONDS, boundary="trim").sum().mean("replica")
        frequency.plot(binned.second / 60, binned, "o-", color=colour, label=condition)
    growth.set(xlabel="Time (min)", ylabel="Weight (mV)")
    frequency.set(xlabel="Time (min)", ylabel="Pairings in 10 min", ylim=(0, None))
    style.legend(frequency, "upper left")
    for condition, moment, colour, label in (
        ("rewarded", "end", style.SKY, "rewarded, after 1 h"),
        ("rewarded", "arrival", style.BLUE, "rewarded, as it reaches the cap"),
        ("no reward", "end", style.GREY, "no reward, after 1 h"),
    ):
        counts = only(data, condition).histogram.sel(moment=moment)
        mean = counts.where(counts.sum("bin") > 0).mean("replica").fillna(0)
        spread.stairs(mean, [*data.bin.values, 4], color=colour, label=label, linewidth=1.5)
    spread.set(xlabel="Weight (mV)", ylabel="Synapses in a network", yscale="log", ylim=(0.05, 2e5))
    style.legend(spread, "upper right")
    return figure


EXPERIMENT = Experiment(
    name="one-synapse",
    title="Reinforcing one synapse (experiment 1)",
    method=(
        "One synapse between two excitatory cells starts at 0 mV. Whenever its target fires 1 to "
        "10 ms after its source, a reward follows 1 to 3 s later. Fifteen networks run for an "
        "hour. Three of them run again with 100 rewards at random times (yoked), one with no "
        "reward, and one with an eligibility that lasts 50 ms in place of 1 s (no trace)."
    ),
    caption=(
        "Above: the first reward in the first network. Below: each line on the left is one "
        "network, and the other panels show means over networks."
    ),
    run=run,
    claims=claims,
    draw=draw,
)
