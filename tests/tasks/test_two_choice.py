"""The two-choice and weather tasks, late rewards, and the decision study's claims."""

import numpy as np
import pytest

import distal as dl
from distal.models import BinarySynapses
from distal.studies.decision import STUDY, delayed_reward
from distal.tasks import TwoChoice, input_currents, weather
from distal.units import Hz, ms, nA, second
from helpers import simulate

EXPERIMENTS = {experiment.name: experiment for experiment in STUDY.experiments}


def task(replicas, circuit=None, **options):
    """A step of 0.5 ms gives the same choice curve as the paper's, and is five times cheaper."""
    return TwoChoice(circuit, seed=1, replicas=replicas, dt=0.5 * ms, **options)


def pools(**options):
    sim = simulate(dl.Model("x : 1"), replicas=2)
    return BinarySynapses(sim, 2, size=10**8, p_plus=0.1, p_minus=0.2, **options)


def test_the_readout_is_the_mean_rate_of_the_last_100_ms():
    trials = task(2, record=["circuit.rate_a", "circuit.rate_b"])
    choices = trials.trial([(100 * ms, 0), (300 * ms, [[0.05, 0], [0, 0.05]] * nA)])
    samples = trials.sim.results()["circuit"]
    means = np.hstack(
        [samples[name].values[:, -201:-1].mean(axis=1) for name in ("rate_a", "rate_b")]
    )
    assert choices.rates.m_as(Hz) == pytest.approx(means)
    assert (choices.chose_a.tolist(), choices.decided.all()) == ([True, False], True)
    assert not trials.trial([(300 * ms, 0)]).decided.any()
    assert input_currents([0, 1]).m_as(nA) == pytest.approx([0.0078, 0.0858])


def test_a_trial_starts_from_the_rest_of_its_own_circuit():
    trials = task(1, dl.models.decision_circuit(c=1.2, sigma=0 * nA))
    before = trials.sim["circuit.s_a"].item()
    trials.trial([(1 * second, 0)])
    assert trials.sim["circuit.s_a"].item() == pytest.approx(before, abs=1e-12)
    assert before != pytest.approx(0.044308, abs=1e-3)
    preset = dl.models.wong_wang_circuit()
    assert task(1, preset).sim["circuit.s_a"].item() == pytest.approx(
        preset.starts["s_a"], abs=1e-6
    )


def test_reaction_times_equal_a_search_through_the_recorded_rates():
    trials = task(8, dl.models.wong_wang_circuit(), record=["circuit.rate_a", "circuit.rate_b"])
    table = trials.reaction_time([0.016, 0.015] * nA, deadline=600 * ms)
    samples = trials.sim.results()["circuit"].to_dataset().squeeze("neuron")
    means = samples.shift(time=1).rolling(time=100).mean().isel(time=slice(1009, None, 10))
    crossed = np.maximum(means.rate_a, means.rate_b) > 15
    expected = (crossed.idxmax("time") - 0.5).where(crossed.any("time"))
    assert 0 < table["decided"].sum() < 8
    assert table["time"].to_numpy() == pytest.approx(expected.values, nan_ok=True)


def test_a_trace_adds_decays_and_scales_the_switching():
    synapses = pools(tau_c=[1, 2] * second)
    for _ in range(2):
        synapses.mark([[True, False], [False, True]])
        synapses.wait(1 * second)
    traces = np.exp([-1, -0.5]) + np.exp([-2, -1])
    assert synapses.eligibility == pytest.approx(np.diag(traces))
    synapses.reinforce([True, False])
    expected = 0.5 + 0.5 * np.diag(traces * [0.1, -0.2])
    assert synapses.weights == pytest.approx(expected, abs=1e-4)


def test_without_a_trace_the_latest_choice_takes_the_credit():
    synapses = pools()
    synapses.mark([[True, False]] * 2)
    synapses.mark([[False, True]] * 2)
    synapses.wait(100 * second)
    synapses.reinforce(True, arrived=[True, False])
    assert synapses.weights == pytest.approx(np.array([[0.5, 0.55], [0.5, 0.5]]), abs=1e-4)


def test_late_outcomes_teach_what_the_mean_of_the_rule_predicts():
    delays, trials = np.array([0, 1, 3, 5]), task(64)
    synapses = BinarySynapses(trials.sim, (1, 2), p_plus=0.1, p_minus=0.1, tau_c=3 * second)
    delay = np.repeat(delays, 16) * second
    history = trials.train(synapses, [0.8, 0.2], 400, explore=1, delay=delay)
    leads = (history.weight.values[100:, :, 0] @ [1, -1]).mean(axis=0).reshape(4, 16)
    expected = [delayed_reward.predicted(3, delay, 0.5) for delay in delays]
    assert (abs(leads.mean(axis=1) - expected) < 4 * leads.std(axis=1, ddof=1) / 4).all()
    assert leads.std(axis=1).max() < 0.05
    assert (history.weight.values[:2, -16:] == 0.5).all()


def test_opposite_certainties_cancel():
    inf = np.inf
    evidence = np.array([[inf, -inf, 0.3, 0.5], [inf, inf, -inf, -0.9], [-inf, 0.9, 0.9, 0.9]])
    assert weather.total_evidence(evidence).tolist() == [0.8, inf, -inf]
    assert weather.chance_a_pays([-inf, 0, 2, inf]) == pytest.approx([0, 0.5, 100 / 101, 1])


def test_position_weights_tell_summing_from_following_the_first_shape():
    trials, weights = task(4000), weather.ideal_weights()
    first, *later = weather.position_weights(weather.predict(trials, weights, "literal"))
    assert first > 2 * max(later)
    summing = weather.predict(trials, weights, "hold-and-go")
    assert weather.position_weights(summing) == pytest.approx(1, abs=0.3)
    assert weather.slope(summing.assign(chose_a=summing.evidence[:, 0] > 0)) == pytest.approx(
        0.4, abs=0.08
    )


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("phase-planes", lambda d: d.assign(point_s_a=d.point_s_a + 3e-6)),
        ("bifurcations", lambda d: d.assign(point_mu0=d.point_mu0 + 0.02)),
        ("basins", lambda d: d.assign(end_share=0.97 * d.end_share)),
        ("memory", lambda d: d.assign(split=d.split / 2, decided=d.decided & d.chose_a)),
        ("reaction-time", lambda d: d.assign(time=d.time + 0.05)),
    ],
)
def test_quick_experiments_hold_and_fail_on_spoiled_data(name, spoil, tmp_path):
    experiment = EXPERIMENTS[name]
    dl.storage.write_results(experiment.run(1, lambda _: None), tmp_path / "data.nc")
    data = dl.storage.read_results(tmp_path / "data.nc").to_dataset()
    assert "failed" not in [claim.verdict for claim in experiment.claims(data)]
    assert {claim.verdict for claim in experiment.claims(spoil(data))} == {"failed"}
    experiment.draw(data).draw_without_rendering()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: TwoChoice(dl.models.lorenz()), "that defines"),
        (lambda t: TwoChoice(dl.models.decision_circuit(I0=0.35 * nA)), "no single resting state"),
        (lambda t: t.trial([(50 * ms, 0)]), "holds the readout"),
        (lambda t: t.present([1, 2, 3] * nA), r"shape \(3, 2\)"),
        (lambda t: t.single_stimulus([50, 50]), "from 0 to 1"),
        (lambda t: t.train(BinarySynapses(t.sim, 2, name="flat"), 0.5, 1), "pools=.stimuli, 2"),
        (lambda t: BinarySynapses(t.sim, 2, tau_c=0), "must be positive"),
        (lambda t: weather.predict(t, weather.ideal_weights(), "hold"), "Unknown protocol"),
        (lambda t: weather.predict(t, [0.5, 0.5]), r"shape \(10, 2\)"),
    ],
)
def test_bad_input_is_explained(call, message, three):
    with pytest.raises(dl.DistalError, match=message):
        call(three)


@pytest.fixture(scope="module")
def three():
    return task(3)
