"""The study's parts against closed forms, and its claims against data that must fail them.

The experiments at full length are checked by `distal reproduce distal-reward`.
"""

import io

import numpy as np
import pytest
import xarray as xr
from scipy.integrate import solve_ivp

import distal as dl
from distal.studies.distal_reward import (
    conditions,
    cortex,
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
from distal.studies.distal_reward.pairings import PairingTask
from distal.units import ms, mV, second, uM
from helpers import simulate


def run(module, **options):
    return module.run(1, lambda done: None, **options)


def verdicts(module, data):
    return {claim.id: claim.verdict for claim in module.claims(data)}


def stored_and_drawn(module, data, folder):
    dl.storage.write_results(data, folder / "data.nc")
    stored = dl.storage.read_results(folder / "data.nc").to_dataset()
    module.draw(stored).savefig(io.BytesIO(), dpi=20)
    return stored


def test_the_extensions_match_their_closed_forms(tmp_path):
    data = stored_and_drawn(extensions, run(extensions), tmp_path)
    mark, delay = np.exp(-10 / 20), data.delay.values
    for tau_d in (200, 20):
        rate, found = 1 + 1000 / tau_d, data.by_delay.sel(tau_d=tau_d).values
        exponential = 10 * 0.5 * mark * np.exp(-delay) / rate
        assert found[0] == pytest.approx(exponential, rel=2e-3)
        assert found[1] == pytest.approx(exponential * np.e * (delay + 1 / rate), rel=2e-3)

    def rates(t, state):
        return -state[0] / (0.2 + state[0]), 10 * mark * np.exp(-t) * state[0]

    expected = [
        solve_ivp(rates, (1, 10), [d, 0], rtol=1e-9, atol=1e-12).y[1, -1]
        for d in data.reward.values
    ]
    assert data.by_size.sel(uptake="Michaelis-Menten").values == pytest.approx(expected, rel=1e-3)
    assert set(verdicts(extensions, data).values()) == {"reproduced"}
    swapped = data.assign_coords(trace=data.trace.values[::-1], uptake=data.uptake.values[::-1])
    assert set(verdicts(extensions, swapped).values()) == {"failed"}


def test_saturating_uptake_returns_to_the_tonic_level_from_both_sides():
    sim = simulate(dl.models.michaelis_menten_dopamine(tonic=0.05 * uM), dt=1 * ms, replicas=2)
    sim["cell.phasic"] = [[0.5], [-0.5]] * uM
    sim.run(8 * second)
    assert sim["cell.d"].m_as(uM) == pytest.approx(0.05, rel=1e-6)


def test_each_pairing_earns_one_reward():
    sim = dl.Simulation(cortex.network(), seed=1, replicas=[0, 0])
    task = PairingTask(sim, 4 * mV, [1, 0], seconds=30)
    sim.write("cells.I", 6 * mV, neurons=task.cells)
    for _ in range(30):
        task.run_a_second()
    for replica, spikes in sim.spikes("cells").groupby("replica"):
        source, target = (spikes.step[spikes.neuron == n].to_numpy() for n in task.cells[replica])
        gaps = target[:, None] - source
        assert task.pairings[replica].sum() == ((gaps >= 1) & (gaps <= 10)).any(axis=1).sum() > 10
    assert task.rewards.sum(axis=1).tolist() == [task.pairings[0].sum(), 0]


@pytest.mark.parametrize(
    ("module", "options", "failing"),
    [
        (one_synapse, {"seconds": 10}, "1a 1b 1c 1d"),
        (pavlovian, {"trials": 60}, "2a 2b"),
        (instrumental, {"trials": 20, "gain": 0}, "3a 3b 3c"),
        (dopamine_shift, {"trials": 3}, "4a 4b 4d 4e"),
        (timing, {"trials": 1}, "5c 5d"),
        (omission, {"trials": 1}, "6b 6c"),
    ],
)
def test_a_run_with_no_chance_to_learn_fails_its_claims(
    module, options, failing, tmp_path, monkeypatch
):
    if isinstance(module.NETWORKS, dict):
        monkeypatch.setattr(module, "NETWORKS", dict.fromkeys(module.NETWORKS, 1))
    monkeypatch.setattr(one_synapse, "BIN_SECONDS", 5)
    found = verdicts(module, stored_and_drawn(module, run(module, **options), tmp_path))
    assert {found[name] for name in failing.split()} == {"failed"}


def test_low_dopamine_punishes_when_it_gates_potentiation_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(punishment, "NETWORKS", dict.fromkeys(punishment.NETWORKS, 1))
    monkeypatch.setattr(punishment, "LEVEL_NETWORKS", 1)
    data = stored_and_drawn(punishment, run(punishment, seconds=2), tmp_path)
    assert verdicts(punishment, data) == {"5a": "failed", "5b": "reproduced"}


def test_the_reach_of_a_trace_is_measured_from_the_curve(tmp_path, monkeypatch):
    monkeypatch.setattr(reward_delay, "NETWORKS", 1)
    data = stored_and_drawn(reward_delay, run(reward_delay, trials=2), tmp_path)
    for stretch, verdict in ((1, "reproduced"), (2, "failed"), (np.inf, "failed")):
        curves = (data.pattern == "P1") * np.exp(-data.delay / (stretch * data.tau_c))
        ideal = data.assign(gain=xr.zeros_like(data.gain) + curves)
        assert verdicts(reward_delay, ideal) == {"6a": verdict}


def test_a_network_without_a_trace_does_not_reverse(monkeypatch):
    """This one does if a clear lead is paid at once."""
    monkeypatch.setattr(instrumental, "NETWORKS", {"no trace": 1})
    assert abs(instrumental.reversal_index(instrumental.run(11, lambda _: None)).item()) < 0.2


def test_a_fixed_bias_is_not_a_reversal():
    chose_b = np.array([[1] * 8, [0] * 4 + [1] * 4, [1] * 4 + [0] * 4])
    data = xr.Dataset({"spikes": (("group", "replica", "trial"), [1 - chose_b, chose_b])})
    assert instrumental.reversal_index(data).values.tolist() == [0, 1, -1]


def test_a_sliding_response_counts_as_drift():
    lags = dopamine_shift.EDGES[:-1]

    def drift(times):
        """`times` is when the response comes after CS1, trial by trial. The US is at 1 s."""
        since = lags + np.array([0, 1])[:, None, None] - np.array([1, *times])[:, None]
        counts = xr.DataArray(2 + 100 * (abs(since) < 0.01), dims=("cue", "trial", "lag"))
        data = xr.Dataset({"histogram": counts.expand_dims("replica")})
        data = data.assign_coords(cue=["CS1", "US"], lag=lags, phase=("trial", [1] + [2] * 50))
        return dopamine_shift.drift(data.assign(response=data.histogram.sel(lag=0, drop=True)))

    assert drift([1] * 25 + [0] * 25) == 0
    assert drift(np.linspace(0.98, 0, 50)) > 0.2


def test_conditions_share_their_networks():
    sim, condition = conditions.side_by_side(cortex.network(), {"paired": 2, "no trace": 1}, 1)
    post = cortex.ends(sim)[1]
    assert (post[0] == post[2]).all() and (post[0] != post[1]).any()
    assert sim["plastic.tau_c"].m_as("ms")[:, 0].tolist() == [1000, 1000, 50]
    assert condition.tolist() == ["paired", "paired", "no trace"]
