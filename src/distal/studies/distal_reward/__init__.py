"""Izhikevich (2007): the distal reward problem, solved by dopamine-gated STDP."""

from distal.studies.distal_reward import (
    dopamine_shift,
    extensions,
    instrumental,
    omission,
    one_synapse,
    pavlovian,
    punishment,
    reward_delay,
    timing,
)
from distal.studies.experiment import Study

STUDY = Study(
    name="distal-reward",
    title="The distal reward problem and dopamine-gated STDP",
    citation="Izhikevich (2007), Cerebral Cortex 17:2443, doi:10.1093/cercor/bhl152.",
    summary=(
        "In a network of 1000 noisy neurons, nearly simultaneous spikes mark a synapse for about a "
        "second, and dopamine that arrives in that time turns the mark into a change of weight. "
        "The learning gain is that of the author's program, ten times what the paper's equations "
        "imply. Excitatory weights start at 0.1 mV, as the paper's figures suggest."
    ),
    experiments=(
        one_synapse.EXPERIMENT,
        pavlovian.EXPERIMENT,
        instrumental.EXPERIMENT,
        dopamine_shift.EXPERIMENT,
        punishment.EXPERIMENT,
        timing.EXPERIMENT,
        extensions.EXPERIMENT,
        reward_delay.EXPERIMENT,
        omission.EXPERIMENT,
    ),
)
