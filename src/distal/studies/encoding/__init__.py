"""Li (2012): noise makes the spikes of a Hodgkin-Huxley neuron predictable."""

from distal.studies.encoding import (
    integrate_and_fire,
    known_series,
    noise_alone,
    noise_curve,
    onset,
    reconstruction,
    ringing,
    synapse,
)
from distal.studies.experiment import Study

STUDY = Study(
    name="encoding",
    title="Predictability in neuronal encoding with noise",
    citation=(
        "Li (2012), Predictability in neuronal encoding with noise, "
        "doi:10.3969/j.issn.1001-8972.2012.17.012."
    ),
    summary=(
        "A chaotic signal too weak to fire a Hodgkin-Huxley neuron shows in its spike intervals "
        "once noise is added, and is drowned when there is too much. The available text has no "
        "equations or figures, so only its qualitative claims can be checked: the settings are "
        "our calibration, not the author's. The preset 'paper' follows the text's whole story "
        "with a shallow dip; 'deep' has a strong dip, at much weaker noise."
    ),
    experiments=(
        onset.EXPERIMENT,
        ringing.EXPERIMENT,
        synapse.EXPERIMENT,
        noise_alone.EXPERIMENT,
        noise_curve.EXPERIMENT,
        reconstruction.EXPERIMENT,
        integrate_and_fire.EXPERIMENT,
        known_series.EXPERIMENT,
    ),
)
