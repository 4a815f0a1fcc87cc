"""Whether two simulators' outputs agree, given the spread between seeds."""

from statistics import mean

# Each simulator draws its own noise and wiring, so outputs can agree only within the standard
# deviation between seeds. These are distal's, over 30 seeds, or 16 for the examples.
SPREAD = {
    "decision": {"p_a": 0.0056},
    "hh": {"rate_hz": 0.13},
    "dastdp": {"rate_hz": 0.0039, "mean_w": 0.0021, "sd_w": 0.0024},
    "closed_loop": {"rate_hz": 0.18, "mean_w": 0.049},
    "cuba": {"rate_hz": 0.22},
    "cobahh": {"rate_hz": 2.2, "cv": 0.04},
    "brunel": {"rate_hz": 0.21, "synchrony": 0.018},
    "song_stdp": {"rate_hz": 0.44, "mean_w": 0.0013, "strong": 0.0066},
    "wang_decision": {"rest_hz": 0.39, "stimulus_hz": 1.6, "memory_hz": 4.1, "loser_hz": 0.17},
    "calls": {"v": 0.0001},  # It has no noise; this is the rounding of the printed output.
}
# NEST pairs all spikes where the others pair the nearest, so only its rate is comparable.
ONLY = {("dastdp", "nest"): ["rate_hz"]}
STANDARD_ERRORS = 4


def output(records: list[dict], name: str) -> float:
    """The mean over seeds. A seed that was run twice counts once."""
    return mean({record["seed"]: record["outputs"][name] for record in records}.values())


def within(spread: dict[str, float], ours: list[dict], theirs: list[dict]) -> bool:
    """`spread` gives the standard deviation between seeds of each output to compare."""
    seeds = [len({record["seed"] for record in records}) for records in (ours, theirs)]
    width = STANDARD_ERRORS * sum(1 / count for count in seeds) ** 0.5
    return not any(record["outputs"].get("nonfinite") for record in theirs) and all(
        abs(output(ours, name) - output(theirs, name)) <= width * spread[name] for name in spread
    )


def agrees(workload: str, peer: str, ours: list[dict], theirs: list[dict]) -> bool:
    names = ONLY.get((workload, peer), SPREAD[workload])
    return within({name: SPREAD[workload][name] for name in names}, ours, theirs)
