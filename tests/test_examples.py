"""Theory, and the published behaviour of the scripts in examples/."""

import numpy as np
import pytest
from scipy import integrate, optimize, special

import brunel
import cobahh
import distal as dl
import song_stdp
import wang_decision
from distal.units import ms, mV, second
from helpers import simulate


def siegert(mean, sigma, threshold=20, reset=10, tau=0.02, refractory=0.002):
    """The rate under tau dv = (mean - v) dt + sigma sqrt(tau) dW."""
    ends = (reset - mean) / sigma, (threshold - mean) / sigma
    passage = integrate.quad(lambda u: special.erfcx(-u), *ends)[0]
    return 1 / (refractory + tau * np.sqrt(np.pi) * passage)


def test_the_siegert_rate():
    model = dl.Model(
        "dv/dt = (mean - v)/tau + sigma*xi/sqrt(tau) : mV (unless refractory)",
        parameters={"mean": 0 * mV, "sigma": 0 * mV, "tau": 20 * ms},
        initial={"v": "20*mV*rand()"},
        threshold="v > 20*mV",
        reset="v = 10*mV",
        refractory=2 * ms,
    )
    cases = np.array([(15, 5), (19, 2), (30, 8)])
    sim = simulate(model, 2000, dt=0.05 * ms, replicas=3)
    sim["cell.mean"], sim["cell.sigma"] = cases[:, :1] * mV, cases[:, 1:] * mV
    sim.run(0.5 * second)
    rates = sim.run(3 * second).counts("cell") / 3
    for (mean, sigma), rate in zip(cases, rates, strict=True):
        # Crossings between steps go unseen, which raises the threshold by 0.5826 of a step's noise
        # (Broadie, Glasserman and Kou 1997).
        expected = siegert(mean, sigma, 20 + 0.5826 * sigma * np.sqrt(0.05 / 20))
        error = 4 * rate.std() / np.sqrt(len(rate))
        assert abs(rate.mean() - expected) < error < abs(rate.mean() - siegert(mean, sigma))


def mean_field_rate(g, drive):
    def excess(rate):
        external, recurrent = drive * 20 / 0.1, 1000 * rate * 0.02
        mean = 0.1 * (external + recurrent * (1 - g / 4))
        return siegert(mean, 0.1 * np.sqrt(external + recurrent * (1 + g**2 / 4))) - rate

    return optimize.brentq(excess, 1, 100)


def test_brunels_regimes_and_the_mean_field_rate():
    sim = brunel.build(brunel.REGIMES, seed=2)
    sim.run([0.25, 0.6, 1, 1] * second)
    sim_rates = sim.results()["cells"]["firing_rate"][:, 400:].mean("time").values
    asynchronous, slow = brunel.measure(sim, 2), brunel.measure(sim, 3)
    # The paper's Table 1 has 60.7, 37.7 and 5.5 Hz in simulation, and 38.0 Hz in theory.
    assert mean_field_rate(5, 2) == pytest.approx(38.0, abs=0.1)
    assert asynchronous["rate_hz"] == pytest.approx(mean_field_rate(5, 2), rel=0.03)
    assert sim_rates[0] > 250 and sim_rates[[1, 3]] == pytest.approx([60.7, 5.5], rel=0.15)
    assert 15 < slow["peak_hz"] < 30 and slow["synchrony"] > 2 * asynchronous["synchrony"]


def test_cobahh_keeps_up_irregular_firing():
    sim = cobahh.build(seed=2)
    sim.run(cobahh.DURATION)
    found = cobahh.measure(sim)
    assert 25 < found["rate_hz"] < 50 and found["cv"] > 1.5
    assert sim.spikes("cells").time.max() > 0.999 and len(cobahh.draw(sim).axes) == 2


def test_competitive_stdp_is_bimodal_and_regulates_the_rate():
    sim = song_stdp.build((10, 40), seed=2)
    sim.run(song_stdp.DURATION)
    slow, fast = song_stdp.measure(sim, 0), song_stdp.measure(sim, 1)
    assert min(slow["strong"], slow["weak"]) > 0.22 and fast["strong"] + fast["weak"] > 0.85
    assert 0.03 < fast["strong"] < slow["strong"] / 2
    assert 0.5 < fast["rate_hz"] / slow["rate_hz"] < 2 and len(song_stdp.draw(sim).axes) == 3


def test_wangs_circuit_and_its_reduction_decide_and_remember():
    sims = [make(seed=2, replicas=6) for make in (wang_decision.build, wang_decision.reduced)]
    for sim in sims:
        sim.run(wang_decision.DURATION)
        found = wang_decision.measure(sim)
        assert 1 < found["rest_hz"] < 4 and 25 < found["stimulus_hz"] < 45
        assert found["memory_hz"] > 8 and found["loser_hz"] < 3
    assert "every synapse" not in sims[0].explain()
    assert len(wang_decision.draw(*sims).axes) == 3
