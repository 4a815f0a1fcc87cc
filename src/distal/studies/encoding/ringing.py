"""Below the onset of firing, the membrane answers a small step with a damped oscillation."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from distal.studies import style
from distal.studies.checks import at_least, near
from distal.studies.encoding.neuron import DENSITY, quiet
from distal.studies.experiment import Claim, Experiment, Progress
from distal.units import ms, mV, second

BEFORE, AFTER = 4.9, 5.0


def run(seed: int, progress: Progress) -> xr.Dataset:
    sim = quiet(1)
    sim["cell.I"] = BEFORE * DENSITY
    sim.run(1 * second)
    sim["cell.I"] = AFTER * DENSITY
    sim.record("cell.v")
    sim.run(1 * second)
    trace = sim.results()["cell"].dataset["v"].sel(time=slice(1, 1.08))
    return xr.Dataset(
        {
            "v": ("time", trace.values[0, :, 0], {"units": "mV"}),
            "rest": ((), sim["cell.v"].m_as(mV)[0, 0], {"units": "mV"}),
        },
        coords={"time": ("time", ((trace["time"].values - 1) * second).m_as(ms), {"units": "ms"})},
    )


def _peaks(data: xr.Dataset) -> xr.DataArray:
    """Heights above the new rest. The first is left out, as faster modes still shape it."""
    rising = np.diff(data.v) > 0
    heights: xr.DataArray = (data.v - data.rest)[1:-1]
    return heights[rising[:-1] & ~rising[1:]][1:]


def claims(data: xr.Dataset) -> list[Claim]:
    peaks = _peaks(data)
    periods, ratios = np.diff(peaks.time), peaks.values[1:] / peaks.values[:-1]
    measured = "too few peaks"
    if len(periods):
        measured = f"period {periods.mean():.2f} ms, peak ratio {ratios.mean():.3f}"
    return [
        Claim.judged(
            "4",
            "Below threshold, the voltage rings and dies away",
            origin="added",
            paper="stated, not tested: a damped oscillation",
            measured=measured,
            criterion="from the second peak on, each within 0.1 ms of 12.08 and 0.01 of 0.307",
            checks=[
                at_least("periods", len(periods), 2),
                near("period", periods, 12.08, 0.1),
                near("ratio", ratios, 0.307, 0.01),
            ],
        )
    ]


def draw(data: xr.Dataset) -> Figure:
    figure, (trace, decay) = style.panels(f"A step from {BEFORE} to {AFTER} µA/cm²", "Its peaks")
    peaks = _peaks(data)
    trace.axhline(float(data.rest), color=style.GREY, linestyle="--", linewidth=1)
    trace.plot(data.time, data.v, color=style.BLUE)
    trace.plot(peaks.time, peaks + data.rest, "o", color=style.ORANGE, markersize=4)
    trace.set(xlabel="Time (ms)", ylabel="Voltage (mV)")
    decay.semilogy(peaks.time, peaks, "o-", color=style.ORANGE)
    decay.set(xlabel="Time (ms)", ylabel="Height above rest (mV)")
    return figure


EXPERIMENT = Experiment(
    name="ringing",
    title="Damped ringing",
    method=f"The neuron rests at {BEFORE} µA/cm², and the current then steps to {AFTER}.",
    caption="The peaks fall on a straight line, so each is the same fraction of the one before.",
    run=run,
    claims=claims,
    draw=draw,
)
