"""Experiment 1: rewards that come seconds late single out one synapse among 80,000."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from distal.simulation import Record, Simulation
from distal.studies import style
from distal.studies.distal_reward import cortex
from distal.studies.experiment import Claim, Experiment, Progress
from distal.units import ms, mV, second

NETWORKS = {"rewarded": 10, "yoked": 3, "no reward": 3, "no trace": 3}
"""How many networks each condition gets. The controls reuse the first rewarded ones."""
SECONDS, CHECK_SECONDS, BIN_SECONDS = 3600, 5, 600
CAP, NEAR_CAP = 3.99, 3.9
YOKED_REWARDS = 100


def _choose_synapses(sim: Simulation) -> pd.DataFrame:
    """One row a replica: a random synapse between two excitatory cells."""
    synapses = sim.synapses("plastic")
    options = synapses[synapses.post < cortex.EXCITATORY]
    counts = options.groupby("replica").size().to_numpy()
    return options.take(counts.cumsum() - counts + sim.random("target").integers(counts))


class _Pairings:
    """Finds the target cell's spikes that come 1 to 10 ms after the source cell's latest."""

    def __init__(self, sources: Any) -> None:
        self._sources, self._latest = sources, np.full(len(sources), -100)

    def among(self, spikes: pd.DataFrame) -> list[tuple[int, int, int]]:
        """(replica, step, how many of that replica's pairings precede it here)."""
        replicas, neurons, steps = (spikes[k].to_numpy() for k in ("replica", "neuron", "step"))
        from_source = neurons == self._sources[replicas]
        found, counts = [], np.zeros(len(self._sources), dtype=int)
        for spike in np.lexsort((from_source, steps)):
            replica, step = replicas[spike], steps[spike]
            if from_source[spike]:
                self._latest[replica] = step
            elif step - self._latest[replica] <= 10:
                found.append((replica, step, counts[replica]))
                counts[replica] += 1
        return found


def run(seed: int, progress: Progress, seconds: int = SECONDS) -> xr.Dataset:
    condition = np.repeat(list(NETWORKS), list(NETWORKS.values()))
    ids = np.concatenate([np.arange(count) for count in NETWORKS.values()])
    sim = Simulation(cortex.network(), seed=seed, replicas=ids)
    chosen = _choose_synapses(sim)
    target = chosen[["synapse"]].to_numpy()
    sim.write("plastic.w", 0 * mV, synapses=target)
    sim.write("plastic.tau_c", 50 * ms, replicas=condition == "no trace")
    sim.record(Record("cells.spikes", neurons=chosen[["pre", "post"]].to_numpy()))
    pairings, earning = (
        _Pairings(chosen.pre.to_numpy()),
        np.isin(condition, ["rewarded", "no trace"]),
    )

    # Rewards and pairings in each second. A reward may fall due up to 3 s after the end.
    rewards, paired = np.zeros((2, len(ids), seconds + 4), dtype=np.int16)

    def reward(replicas: Any, steps: Any, now: int) -> None:
        sim.schedule(
            "dopamine.phasic", add=cortex.REWARD, after=(steps - now) * ms, replicas=replicas
        )
        np.add.at(rewards, (replicas, steps // 1000), 1)

    yoked = np.flatnonzero(condition == "yoked")
    times = sim.random("yoked").integers(1000 * seconds, size=YOKED_REWARDS)[yoked]
    reward(yoked.repeat(YOKED_REWARDS), times.ravel(), 0)

    weight, rate = [], np.zeros(len(ids))
    arrival, others = np.full((2, len(ids)), np.nan)
    at_arrival = np.full(sim["plastic.w"].shape, np.nan)
    # The shortest delay is 1 s, so looking at the spikes once a second is never too late.
    for now in range(1, seconds + 1):
        second_run = sim.run(1 * second)
        if now <= 10:
            rate += second_run.counts("cells").mean(axis=1) / 10
        found = np.array(pairings.among(second_run.spikes("cells")), dtype=int).reshape(-1, 3)
        delays = sim.random("delay").integers(1000, 3001, size=int(found[:, 2].max(initial=0)) + 1)
        paired[:, now - 1] = np.bincount(found[:, 0], minlength=len(ids))
        if len(earned := found[earning[found[:, 0]]]):
            replicas, steps, ranks = earned.T
            reward(replicas, steps + delays[replicas, ranks], 1000 * now)
        if now % CHECK_SECONDS == 0:
            weight.append(sim.read("plastic.w", synapses=target).m_as(mV)[:, 0])
            if (new := (weight[-1] >= CAP) & np.isnan(arrival)).any():
                at_arrival[new] = sim.read("plastic.w", replicas=new).m_as(mV)
                arrival[new], others[new] = now, (at_arrival[new] > NEAR_CAP).sum(axis=1) - 1
            progress(now / seconds)

    final, edges = sim["plastic.w"].m_as(mV), np.linspace(0, 4, 41)
    histograms = [[np.histogram(w, edges)[0] for w in each] for each in (at_arrival, final)]
    millivolts, time = {"units": "mV"}, {"units": "second"}
    return xr.Dataset(
        {
            "weight": (("time", "replica"), np.array(weight), millivolts),
            "rewards": (("replica", "second"), rewards[:, :seconds]),
            "pairings": (("replica", "second"), paired[:, :seconds]),
            "early_rate": ("replica", rate, {"units": "Hz"}),
            "arrival": ("replica", arrival, time),
            "others_at_arrival": ("replica", others),
            "others_at_end": ("replica", (final > NEAR_CAP).sum(axis=1) - (weight[-1] > NEAR_CAP)),
            "histogram": (("moment", "replica", "bin"), np.array(histograms)),
        },
        coords={
            "time": ("time", CHECK_SECONDS * np.arange(1.0, len(weight) + 1), time),
            "second": np.arange(seconds),
            "condition": ("replica", condition),
            "replica_id": ("replica", ids),
            "moment": ["arrival", "end"],
            "bin": ("bin", edges[:-1], millivolts | {"long_name": "lower edge"}),
        },
    )


def _only(data: xr.Dataset, condition: str) -> xr.Dataset:
    return data.isel(replica=data.condition == condition)


def _span(values: Any, form: str) -> str:
    return (
        f"{float(values.min()):{form}} to {float(values.max()):{form}}" if values.size else "none"
    )


def claims(data: xr.Dataset) -> list[Claim]:
    rewarded, unrewarded = _only(data, "rewarded"), _only(data, "no reward")
    arrived = rewarded.isel(replica=rewarded.arrival.notnull())
    count = arrived.sizes["replica"]
    needed = arrived.rewards.where(arrived.second < arrived.arrival).sum("second").to_series()
    first = float(rewarded.rewards[:, :BIN_SECONDS].sum("second").mean())
    last = float(rewarded.rewards[:, -BIN_SECONDS:].sum("second").mean())
    final = unrewarded.histogram.sel(moment="end")
    weak = final.isel(bin=0) / final.sum("bin")
    peaks = {c: float(_only(data, c).weight.max()) for c in NETWORKS if c != "rewarded"}
    highest = ", ".join(f"{name} {peak:.2f}" for name, peak in peaks.items())
    return [
        Claim.judged(
            "0a",
            "Background firing is sparse",
            paper="about 1 Hz",
            measured=f"{_span(rewarded.early_rate, '.2f')} Hz",
            criterion="0.9 to 1.2 Hz over the first 10 s",
            met=((rewarded.early_rate >= 0.9) & (rewarded.early_rate <= 1.2)).all(),
        ),
        Claim.judged(
            "0b",
            "Without reward the weights sink",
            paper="most are below 0.1 mV",
            measured=f"{_span(weak, '.1%')} are below 0.1 mV",
            criterion="over 85% after 1 h",
            met=(weak > 0.85).all(),
        ),
        Claim.judged(
            "1a",
            "The chosen synapse reaches its cap within an hour",
            paper="42 of 50 networks",
            measured=(
                f"{count} of {NETWORKS['rewarded']}, after {_span(arrived.arrival, '.0f')} s. "
                f"Highest in controls: {highest} mV"
            ),
            criterion="at least 7 of 10; controls stay below 2 mV",
            met=count >= 7 and max(peaks.values()) < 2,
        ),
        Claim.judged(
            "1b",
            "It takes a few dozen rewards",
            paper="40 ± 8",
            measured=f"{needed.mean():.1f} ± {needed.std():.1f}",
            criterion="mean from 30 to 50",
            met=30 <= needed.mean() <= 50,
        ),
        Claim.judged(
            "1c",
            "Rewards become more frequent",
            paper="threefold",
            measured=f"{first:.1f} in the first 600 s, {last:.1f} in the last",
            criterion="at least 1.8 times as many",
            met=last >= 1.8 * first > 0,
        ),
        Claim.judged(
            "1d",
            "Only the chosen synapse gets there",
            paper="no other reaches 4 mV",
            measured=(
                f"Others above 3.9 mV: {_span(arrived.others_at_arrival, '.0f')} when it arrives, "
                f"{_span(rewarded.others_at_end, '.0f')} after 1 h"
            ),
            criterion="at most 10 others when it arrives",
            met=count and (arrived.others_at_arrival <= 10).all(),
            contradicts_paper=bool(rewarded.others_at_end.any()),
        ),
    ]


def draw(data: xr.Dataset) -> Figure:
    figure, (growth, frequency, spread) = style.panels(
        "The chosen synapse", "Its pairings", "All plastic synapses"
    )
    colours = dict(zip(NETWORKS, (style.BLUE, style.ORANGE, style.GREY, style.GREEN), strict=True))
    for condition, colour in colours.items():
        own = _only(data, condition)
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
        counts = _only(data, condition).histogram.sel(moment=moment)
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
        "10 ms after its source, a reward follows 1 to 3 s later. Ten networks run for an hour. "
        "Three of them run again under each control: 100 rewards at random times (yoked), no "
        "reward, and an eligibility that lasts 50 ms in place of 1 s (no trace)."
    ),
    caption="Each line on the left is one network. The other panels show means over networks.",
    run=run,
    claims=claims,
    draw=draw,
)
