"""The code that records samples, and that plays arrays into variables."""

from dataclasses import dataclass

from distal.compiler.names import START
from distal.compiler.writer import CLOCK, Writer
from distal.equations import TIME, Place

FIRING_RATE = "firing_rate"


@dataclass(frozen=True)
class Sampler:
    """The part of a recorder that shapes the source."""

    group: str
    name: str
    sums_elements: bool
    sums_steps: bool


def write_sampler(out: Writer, number: int, sampler: Sampler) -> None:
    """Runs once the clock has moved past the step that is recorded.

    A replica's cursor is (line, sample, stamp of that sample, steps between samples).
    """
    cursors, elements, samples = (
        out.argument(number, r) for r in ("cursors", "elements", "samples")
    )
    line, sample, stamp, every = (f"{cursors}[row, {column}]" for column in range(4))
    opens = f"{stamp} - {every} < {CLOCK}" if sampler.sums_steps else f"{stamp} == {CLOCK}"
    column = "0" if sampler.sums_elements else "column"
    if sampler.name == FIRING_RATE:
        # Here `elements` gives each neuron's column, so that the work follows the spikes.
        with out.alone(), out.each_spike(sampler.group), out.nest(f"if {opens}:"):
            out.line(f"column = np.int64({elements}[{line}, i, 0])")
            with out.nest("if column >= 0:"):
                out.line(f"{samples}[{line}, {sample}, {column}] += steps_per_second")
    # In a tile, most steps would only find that no replica's sample is due.
    watch, watching = f"watch_{number}", out.width > 1 and not sampler.sums_steps
    with out.nest(*[f"if n >= {watch}:"] * watching):
        out.line(*[f"{watch} = limit + 1"] * watching)
        with out.each_replica():
            with out.nest(f"if {opens}:"):
                if sampler.name != FIRING_RATE:
                    out.line(f"line, sample = {line}, {sample}")
                    _write_readings(out, sampler, elements, samples)
                with out.alone(), out.nest(f"if {stamp} == {CLOCK}:"):
                    out.line(f"{sample} += 1", f"{stamp} += {every}")
            out.line(*[f"{watch} = min({watch}, {stamp} - slots[ORIGIN, slot])"] * watching)


def _write_readings(out: Writer, sampler: Sampler, elements: str, samples: str) -> None:
    reading = out.plan.reading(sampler.group, sampler.name).xreplace({TIME: START})

    def add_each_to(place: str) -> None:
        with out.spread("column", 0, f"{elements}.shape[1]"):
            out.line(f"i = k = np.int64({elements}[line, column, 0])")
            if sampler.group in out.plan.projections:
                out.line(f"pre = np.int64({elements}[line, column, 1])")
                out.line(f"post = np.int64({elements}[line, column, 2])")
            with out.nest("if k >= 0:"), out.drawing_for_last_step():
                out.line(f"{place} += {out.value(reading)}")

    if not sampler.sums_elements:
        add_each_to(f"{samples}[line, sample, column]")
        return
    with out.alone():
        out.line(f"gathered = {samples}[line, sample, 0]")
        add_each_to("gathered")
        out.line(f"{samples}[line, sample, 0] = gathered")


def write_player(out: Writer, place: Place) -> None:
    """A replica's playhead is (next frame, its step, steps between frames).

    `frames` is (1 or replicas, frame, 1 or neurons).
    """
    heads, frames = out.argument(place, "playheads"), out.argument(place, "frames")
    frame, due, every = (f"{heads}[row, {column}]" for column in range(3))
    with out.each_replica(), out.nest(f"if {frame} < {frames}.shape[1]:"):
        with out.nest(f"if {due} == {CLOCK}:"):
            out.line(f"line, frame = min(row, len({frames}) - 1), {frame}")
            with out.spread("i", 0, out.plan.populations[place.group].size):
                value = f"{frames}[line, frame, min(i, {frames}.shape[2] - 1)]"
                out.line(out.store(place.symbol, value))
            with out.alone():
                out.line(f"{frame} += 1", f"{due} += {every}")
        with out.nest(f"if {frame} < {frames}.shape[1]:"):
            out.line(f"attention = min(attention, {due} - slots[ORIGIN, slot])")
