"""The parts of a criterion, and the benchmark that measures their margins."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import norm

from distal.studies import Claim
from distal.studies.checks import above, at_least, at_most, below, between, near, rising

summarise = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/margins.py"))["summarise"]


def claim(*checks, **options):
    texts = dict.fromkeys(("paper", "measured", "criterion"), "")
    return Claim.judged("1", "", origin="paper", checks=checks, **texts, **options)


def test_only_above_and_below_exclude_their_limit():
    met = [make("x", 2, 2).met for make in (at_least, at_most, above, below)]
    assert met == [True, True, False, False]
    assert [check.met for check in rising("x", [1, 2, 2, 1])] == [True, False, False]


@pytest.mark.parametrize("values", [[], np.nan, [0.5, np.nan], [0.5, 1.1], [-0.1, 0.5]])
def test_one_missing_or_stray_value_fails_the_claim(values):
    good = near("y", 1, 1, 0.1)
    assert claim(good, between("x", [0.5], 0, 1)).verdict == "reproduced"
    assert claim(good, between("x", values, 0, 1), contradicts_paper=True).verdict == "failed"


def test_a_claim_that_checks_nothing_fails():
    assert claim().verdict == "failed"


@pytest.mark.parametrize("networks", [1, 5])
def test_the_estimated_chance_of_failing_matches_the_count(networks):
    seeds = np.random.default_rng(1).normal(size=(20_000, networks))
    found = summarise([claim(near("x", own, 0, 2.6), below("far", own, 9)) for own in seeds])
    expected = networks * 2 * norm.sf(2.6)
    assert (found["check"], found["steady"]) == ("x", True)
    assert found["chance"] == pytest.approx(expected, rel=0.2)
    assert found["failed"] / len(seeds) == pytest.approx(expected, rel=0.3)


def test_a_verdict_that_depends_on_the_seed_is_reported():
    seeds = [claim(above("x", 1, 0), contradicts_paper=flag) for flag in (True, False)]
    found = summarise(seeds)
    assert (found["steady"], found["chance"]) == (False, 0)
