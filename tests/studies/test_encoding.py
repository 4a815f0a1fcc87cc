"""The encoding study. The noise curve runs at a few of its levels, with its protocol unchanged."""

from functools import cache
from unittest import mock

import numpy as np
import pytest
import xarray as xr

import distal as dl
from distal.studies.encoding import STUDY, neuron, noise_curve, random_input
from distal.studies.encoding.scoring import scored, told
from distal.units import ms

EXPERIMENTS = {experiment.name: experiment for experiment in STUDY.experiments}
CHECKED_LEVELS = {
    ("lorenz", "paper"): (0, 0.5, 1, 4, 100),
    ("lorenz", "deep"): (0, 0.001, 0.01, 0.04, 1),
    ("none", "paper"): (4,),
    ("none", "deep"): (10,),
    ("random", "paper"): (4,),
    ("random", "deep"): (0.04,),
}


@cache
def data_of(name):
    with mock.patch.object(noise_curve, "INTENSITIES", CHECKED_LEVELS):
        return EXPERIMENTS[name].run(1, lambda _: None)


def verdicts(name, data):
    return {claim.id: claim.verdict for claim in EXPERIMENTS[name].claims(data)}


def test_every_claim_holds_and_every_figure_draws_from_the_stored_data(tmp_path):
    found = {}
    for name, experiment in EXPERIMENTS.items():
        dl.storage.write_results(data_of(name), tmp_path / f"{name}.nc")
        stored = dl.storage.read_results(tmp_path / f"{name}.nc").to_dataset()
        found |= verdicts(name, stored)
        experiment.draw(stored).draw_without_rendering()
    expected = dict.fromkeys([*map(str, range(1, 18)), "control"], "reproduced")
    assert found == expected | {"2": "differs"}
    (train,) = dl.io.read_trains(tmp_path / "reconstruction.nc", train="intervals[0.04,0]")
    error = dl.analysis.prediction_error(train.intervals[0])
    assert error == pytest.approx(data_of("reconstruction").npe.values[1, 0], abs=1e-4)


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        (
            "onset",
            lambda d: d.assign(
                rest=d.rest + 1e-4, hopf=d.hopf + 0.01, times=d.times.shift(current=-8)
            ),
        ),
        ("ringing", lambda d: d.assign_coords(time=d.time * 1.02)),
        ("alpha-synapse", lambda d: d.assign(spikes=d.spikes + 1)),
        ("noise-alone", lambda d: d.assign(spikes=d.spikes // 2)),
        ("noise-curve", lambda d: d.assign(spikes=d.spikes + 1, npe=d.npe * 0 + 1.05)),
        ("noise-curve", lambda d: d.assign(spikes=d.spikes + 1, npe=d.npe.where(d.run > 0))),
        ("integrate-and-fire", lambda d: d.assign(iaaft=d.iaaft - 0.2)),
        ("known-series", lambda d: d - 0.05),
    ],
)
def test_every_claim_can_fail(name, spoil):
    assert set(verdicts(name, spoil(data_of(name))).values()) == {"failed"}


def test_a_run_with_too_few_spikes_gets_no_number():
    intervals = np.random.default_rng(1).random((1, 2, 300))
    intervals[0, 0, 200:] = np.nan
    data = xr.Dataset({"intervals": (("setting", "run", "interval"), intervals)})
    errors = scored(data, [False], 1, lambda _: None).npe.values[0]
    assert told(errors[0]) == "too few spikes" and errors[1] > 0.9


def test_the_random_signal_has_the_lorenz_spread_but_is_gaussian():
    signals = random_input.same_spectrum(1, 4)
    assert signals.std(axis=1) == pytest.approx([7.92] * 4, abs=0.05)
    # Lorenz x itself never leaves -20 to 20, and has a kurtosis of 2.3.
    assert (signals**4).mean() / (signals**2).mean() ** 2 == pytest.approx(3, abs=0.15)


def test_the_neuron_gets_the_random_signal():
    sim = random_input.fire(1, [neuron.drive("deep", 10)], [0], lambda _: None)
    position = (sim.t[0] - 500 * ms).m_as(ms) * 0.003 / random_input.SPACING
    signal = random_input.same_spectrum(1, 1)[0]
    assert position > 2 * 4096
    assert sim["signal.x"][0, 0] == pytest.approx(np.interp(position, range(len(signal)), signal))
