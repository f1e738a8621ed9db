from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

import ttt_pp as ttt
from ttt_pp.checks.estimates import MAX_PAIRS, SkillPairs
from ttt_pp.checks.verdicts import RISK, judge
from ttt_pp.checks.wording import headline
from ttt_pp.model.internal import inside

TRIALS = 2_000


def verdicts_over_noise(true_errors, standard_error):
    rng = np.random.default_rng(0)
    errors = np.full(len(true_errors), standard_error)
    return Counter(judge(rng.normal(true_errors, errors), errors, 0.1)[0] for _ in range(TRIALS))


@pytest.mark.parametrize(
    ("error", "standard_error", "verdict"),
    [
        (0.02, 0.01, "agree"),
        (-0.2, 0.01, "disagree"),
        (0.095, 0.01, "inconclusive"),
        (0.105, 0.01, "inconclusive"),
        (0.0, 0.05, "inconclusive"),
        (0.099, 0.0, "agree"),
        (0.101, 0.0, "disagree"),
        (np.nan, 0.01, "inconclusive"),
        (0.0, np.inf, "inconclusive"),
    ],
)
def test_one_error(error, standard_error, verdict):
    assert judge(np.array([error]), np.array([standard_error]), 0.1)[0] == verdict


def test_many_errors_just_inside_the_tolerance_seldom_disagree():
    counts = verdicts_over_noise(np.full(500, 0.0999), 0.02)
    assert counts["disagree"] <= binom.isf(0.001, TRIALS, RISK)


def test_one_error_just_outside_the_tolerance_seldom_agrees():
    counts = verdicts_over_noise(np.append(np.zeros(499), 0.1001), 0.01)
    assert counts["agree"] <= binom.isf(0.001, TRIALS, RISK)


def test_the_default_noise_decides_clear_cases():
    assert verdicts_over_noise(np.zeros(500), 0.01) == {"agree": TRIALS}
    assert verdicts_over_noise(np.append(np.zeros(499), 0.2), 0.01) == {"disagree": TRIALS}


@given(st.lists(st.floats(-0.3, 0.3), min_size=1), st.floats(0, 0.05), st.floats(1, 10))
def test_more_noise_can_only_make_a_verdict_inconclusive(errors, noise, factor):
    quiet, noisy = (
        judge(np.array(errors), np.full(len(errors), size), 0.1)[0]
        for size in (noise, noise * factor)
    )
    assert noisy in (quiet, "inconclusive")


@pytest.mark.parametrize(
    ("means", "sigmas", "expected"),
    [
        ("agree", "agree", "Trust joint EP here, for means and sigmas."),
        (
            "agree",
            "disagree",
            "Only NUTS is right in every respect here. Trust joint EP only for means.",
        ),
        (
            "inconclusive",
            "inconclusive",
            "No fast method is shown to be right in every respect here.",
        ),
    ],
)
def test_the_headline_trusts_only_what_agrees(means, sigmas, expected):
    rows = {"aspect": ["means", "sigmas"], "verdict": [means, sigmas]}
    assert headline(pd.DataFrame(rows).assign(method="joint", reference="nuts")) == expected


@pytest.mark.parametrize("count", [2, 25, 26, 61, 299, 400])
def test_pairs_are_distinct_players_and_spread_over_the_field(count):
    history = ttt.History()
    home = ttt.Member("home", effect=True)
    win = ttt.Outcome.ranking([0, 1])
    history.add_events([ttt.Event(0, [[k, home], [k + 1]], win) for k in range(count - 1)])
    record = inside(history).record
    owner = record.table.layout.skills.competitor
    first, second = ([record.table.keys[i] for i in owner[side]] for side in SkillPairs.of(record))
    pairs = {frozenset(pair) for pair in zip(first, second, strict=True)}
    assert len(pairs) == len(first) == min(MAX_PAIRS, count * (count - 1) // 2)
    assert all(len(pair) == 2 for pair in pairs)
    assert set(first + second) == set(range(count))
