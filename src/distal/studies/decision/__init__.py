"""Cheng, Deng and Yang (2009): Bayesian decisions from reward-driven binary synapses."""

from distal.studies.decision import (
    basins,
    bifurcation_diagrams,
    choice_curve,
    delayed_reward,
    diffusion,
    exploration,
    learning_curve,
    memory,
    phase_planes,
    reaction_time,
    shapes,
    weather,
)
from distal.studies.experiment import Study

STUDY = Study(
    name="decision",
    title="Decisions from reward-driven binary synapses",
    citation="Cheng, Deng and Yang (2009), Science in China Series C 39(8):783.",
    summary=(
        "Two populations compete for a choice, and rewards switch the synapses that feed them. "
        "Our copy of the paper lacks its figures and the circuit's couplings, so we compare with "
        "its wording. The recurrent couplings are those of Wong, Huk, Shadlen and Wang (2007), "
        "and the input coupling is that of Wong and Wang (2006). Protocols run as printed first; "
        "those that we add are marked as ours."
    ),
    experiments=(
        memory.EXPERIMENT,
        choice_curve.EXPERIMENT,
        learning_curve.EXPERIMENT,
        exploration.EXPERIMENT,
        shapes.EXPERIMENT,
        weather.EXPERIMENT,
        phase_planes.EXPERIMENT,
        bifurcation_diagrams.EXPERIMENT,
        basins.EXPERIMENT,
        diffusion.EXPERIMENT,
        reaction_time.EXPERIMENT,
        delayed_reward.EXPERIMENT,
    ),
)
