"""Appendix Fig. 4: a drift diffusion, and how far the circuit is one."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from distal import analysis
from distal.equations import Model
from distal.network import Network
from distal.simulation import Record, Simulation
from distal.studies import style
from distal.studies.checks import above, between, near
from distal.studies.decision.common import draw_times
from distal.studies.experiment import Claim, Experiment, Progress
from distal.tasks import TwoChoice
from distal.units import ms, nA, second

WALK = analysis.DriftDiffusion(drift=0.5, noise=1, bound=1)
WALKS, RECORDED, TRIALS = 40_000, 30, 8000
CURRENTS, BOUND = (0.021, 0.019), 0.3
_DEADLINE = 20 * second


def run(seed: int, progress: Progress) -> xr.Dataset:
    net = Network()
    parameters = {"drift": WALK.drift, "noise": WALK.noise}
    net.add(
        "walk", Model("dy/dt = drift/second + noise*xi/sqrt(second) : 1", parameters=parameters)
    )
    record = Record("walk.y", replicas=range(RECORDED), every=2 * ms)
    sim = Simulation(net, dt=0.1 * ms, seed=seed, replicas=WALKS, record=record)
    walks = sim.run(_DEADLINE, until=f"abs(walk.y) >= {WALK.bound}")
    paths = sim.results()["walk"].to_dataset()["y"]

    task = TwoChoice(seed=seed, replicas=TRIALS)
    task.start([(500 * ms, 0)])
    task.present(np.array(CURRENTS) * nA)
    trials = task.sim.run(_DEADLINE, until=f"abs(circuit.s_a - circuit.s_b) >= {BOUND}")
    return xr.Dataset(
        {
            "walk_time": ("walk", walks.elapsed.m_as(second)),
            "walk_upper": ("walk", sim["walk.y"][:, 0] > 0),
            "path": (("example", "time"), paths.values[..., 0]),
            "circuit_time": ("trial", trials.elapsed.m_as(second)),
            "chose_a": ("trial", (task.sim["circuit.s_a"] > task.sim["circuit.s_b"])[:, 0]),
            "decided": ("trial", trials.stopped),
        },
        coords={"time": paths.time.values},
    )


def claims(data: xr.Dataset) -> list[Claim]:
    upper, exact_time = float(data.walk_upper.mean()), WALK.mean_time.m_as(second)
    low, high = data.walk_time.groupby(data.walk_upper).mean().values
    errors, correct = 1000 * data.circuit_time.groupby(data.chose_a).mean().values
    time, share = float(data.walk_time.mean()), float(data.chose_a.mean())
    return [
        Claim.judged(
            "diffusion",
            "A drift diffusion chooses by a logistic function of its drift",
            origin="added",
            paper="derived, not simulated: eq. 45, whose theta must be read as -2 drift / noise^2",
            measured=(
                f"P = {upper:.3f} (exact {WALK.p_upper:.3f}); time {time:.3f} s (exact "
                f"{exact_time:.3f}): {high:.3f} when correct and {low:.3f} for errors"
            ),
            criterion="P within 0.015; the time within 0.04 s",
            checks=[near("P", upper, WALK.p_upper, 0.015), near("time", time, exact_time, 0.04)],
        ),
        Claim.judged(
            "circuit-diffusion",
            "The circuit is equivalent to that diffusion",
            origin="added",
            paper="cited, not tested: equivalent, so errors would take as long as correct choices",
            measured=(
                f"Approximate: errors take {errors:.0f} ms and correct choices {correct:.0f} ms; "
                f"P = {share:.3f}; {float(data.decided.mean()):.1%} decided"
            ),
            criterion="P from 0.82 to 0.86; errors over 100 ms slower",
            checks=[
                between("P", share, 0.82, 0.86),
                above("errors slower by", errors - correct, 100),
            ],
            contradicts_paper=True,
        ),
    ]


def draw(data: xr.Dataset) -> Figure:
    figure, (paths, walks, circuit) = style.panels(
        "Two walks to each bound", "Decision times of the walks", "Decision times of the circuit"
    )
    for upper, colour in ((True, style.BLUE), (False, style.ORANGE)):
        for path in data.path.values[data.walk_upper.values[:RECORDED] == upper][:2]:
            paths.plot(data.time, path, color=colour, linewidth=0.7)
    for bound in (WALK.bound, -WALK.bound):
        paths.axhline(bound, color="black", linewidth=1)
    paths.set(xlabel="Time (s)", ylabel="Y", xlim=(0, None))

    times, labels = np.linspace(0, 4, 600), ("correct", "errors")
    draw_times(walks, data.walk_time.values, data.walk_upper.values, labels, 4)
    _draw_densities(walks, times, WALK.first_passage(times * second)[["upper", "lower"]].values)
    draw_times(circuit, data.circuit_time.values, data.chose_a.values, labels, 1.6)
    fit = analysis.fit_choices(np.ones(TRIALS), data.chose_a.values, data.circuit_time.values)
    _draw_densities(circuit, 0.4 * times, fit.densities(0.4 * times)[["correct", "error"]].values)
    return figure


def _draw_densities(ax: Axes, times: np.ndarray, densities: np.ndarray) -> None:
    for density, colour in zip(densities.T, (style.BLUE, style.ORANGE), strict=True):
        ax.plot(times, density, color=colour, linewidth=1.2)


EXPERIMENT = Experiment(
    name="diffusion",
    title="Drift diffusion (appendix Fig. 4)",
    method=(
        f"{WALKS} walks with drift {WALK.drift:g} and noise {WALK.noise:g} run to bounds at "
        f"±{WALK.bound:g}, in steps of 0.1 ms, which overshoot a little. The circuit rests for "
        f"0.5 s and then gets {CURRENTS[0]} and {CURRENTS[1]} nA until S_A and S_B differ by "
        f"{BOUND}, in {TRIALS} trials. Near its saddle that difference grows exponentially, "
        "whereas a diffusion's drift is constant."
    ),
    caption=(
        "Lines are the exact first-passage densities of the walk, and of the diffusion that best "
        "fits the circuit, with a free delay and lapse share."
    ),
    run=run,
    claims=claims,
    draw=draw,
)
