"""Learning rules stepped densely in plain NumPy, to compare the compiled ones with."""

import numpy as np


def plastic_weights(pre, post, dopamine, *, dt, substeps, gated, nearest, w, w_max, **rule):
    """All-to-all weights (pre, post) after spikes given as boolean (step, neuron) arrays.

    `dopamine(step, fraction)` is the level within a step. Times are in seconds.
    """
    x, y = np.zeros(pre.shape[1]), np.zeros(post.shape[1])
    c, w = np.zeros((len(x), len(y))), np.full((len(x), len(y)), float(w))
    for step, (arrived, fired) in enumerate(zip(pre, post, strict=True)):
        for part in range(substeps if gated else 0):
            half = np.exp(-dt / substeps / 2 / rule["tau_c"])
            change = rule["gain"] * c * half * dopamine(step, (part + 0.5) / substeps)
            w, c = np.clip(w + change * dt / substeps, 0, w_max), c * half**2
        x, y = x * np.exp(-dt / rule["tau_plus"]), y * np.exp(-dt / rule["tau_minus"])
        for spiked, trace, pairing in (
            (fired, y, lambda x=x, fired=fired: rule["a_plus"] * np.outer(x, fired)),
            (arrived, x, lambda y=y, arrived=arrived: -rule["a_minus"] * np.outer(arrived, y)),
        ):
            if gated:
                c = c + pairing()
            else:
                w = np.clip(w + w_max * pairing(), 0, w_max)
            trace[spiked] = 1 if nearest else trace[spiked] + 1
    return w
