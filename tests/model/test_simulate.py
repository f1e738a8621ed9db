import numpy as np
import pytest
from scipy import stats

import ttt_pp as ttt
from tests.support import history_of, random_case

COUNT = 6000
# A correct simulator fails a test of fit at this level once in a thousand seeds.
LEVEL = 1e-3


def replayed(events, **model):
    history = ttt.History(**model)
    history.add_events(events)
    replay, skills = ttt.simulate(history, random_seed=0)
    return np.array([event.outcome.values for event in replay.events()]), skills


def duels(outcome):
    return [ttt.Event(0, [[("a", n)], [("b", n)]], outcome) for n in range(COUNT)]


def test_equals_tie_at_p_draw():
    ranks, _ = replayed(duels(ttt.Outcome.winner(0, 2)), sigma=1e-6, p_draw=0.3)
    counts = np.bincount(np.sign(ranks[:, 0] - ranks[:, 1]).astype(int) + 1)
    assert stats.chisquare(counts, COUNT * np.array([0.35, 0.3, 0.35])).pvalue > LEVEL


def test_a_score_margin_is_the_skill_gap_plus_both_noises():
    scores, skills = replayed(duels(ttt.Outcome.scores([0, 0])), score_sigma=2, score_scale=10)
    gap = np.array([skills["a", n][0][1] - skills["b", n][0][1] for n in range(COUNT)])
    noise = (scores[:, 0] - scores[:, 1]) / 10 - gap
    assert stats.kstest(noise / 6**0.5, "norm").pvalue > LEVEL
    assert stats.kstest(gap / 72**0.5, "norm").pvalue > LEVEL


@pytest.mark.parametrize(
    ("drift", "kept", "step"),
    [
        (ttt.ConstantDrift(0.5), 1, stats.norm(0, 1)),
        (ttt.StudentTDrift(0.5, 3), 1, stats.t(3, 0, 3**-0.5)),
        (ttt.MeanRevertingDrift(1, 4), np.exp(-1), stats.norm(0, (2 - 2 * np.exp(-2)) ** 0.5)),
    ],
)
def test_steps_follow_the_drift(drift, kept, step):
    events = [ttt.Event(4 * n, [["a"], ["b"]], ttt.Outcome.winner(0, 2)) for n in range(COUNT)]
    path = np.array(replayed(events, drift=drift)[1]["a"])[:, 1]
    assert stats.kstest(path[1:] - kept * path[:-1], step.cdf).pvalue > LEVEL


def test_without_noise_a_field_finishes_in_order_of_weighted_skill():
    teams = [[ttt.Member(n, weight=1 + n % 2)] for n in range(9)]
    ranks, skills = replayed([ttt.Event(0, teams, ttt.Outcome.ranking(range(9)))], beta=0)
    strength = [skills[n][0][1] * (1 + n % 2) for n in range(9)]
    assert ranks[0].tolist() == (9 - stats.rankdata(strength)).tolist()


def test_a_replay_keeps_the_fixtures_and_follows_its_seed():
    history = history_of(random_case(0))
    first, again, other = (
        list(ttt.simulate(history, random_seed=s)[0].events()) for s in (1, 1, 2)
    )
    assert first == again != other
    assert [(e.time, e.teams) for e in first] == [(e.time, e.teams) for e in history.events()]
