"""Whose errors are the worst, and the verdict among very many."""

import numpy as np
import pytest

import ttt_pp as ttt
from ttt_pp.checks.cases import kinds_of
from ttt_pp.checks.verdicts import RISK, judge
from ttt_pp.model.internal import inside


def test_each_skill_is_of_the_first_kind_that_fits():
    history = ttt.History(p_draw=0.1)
    for day in range(60):
        history.record_winner(day, (day + 1) % 60, day)
    for day in range(100, 106):
        history.record_draw(0, 1, day)
    history.record_winner("ace", 5, 70)
    history.record_winner(5, "rabbit", 71)
    history.record_winner("far", "away", 72)
    home = ttt.Member("home", effect=True)
    history.add_events([ttt.Event(73, [[7, home], ["scorer"]], ttt.Outcome.scores([0, 2]))])
    frame = history.converge().to_frame().assign(kind=kinds_of(inside(history).record))
    kinds = frame.groupby("competitor", sort=False)["kind"].agg(list)
    assert kinds[["ace", "scorer", "rabbit", "far", "home"]].tolist() == [
        [kind] for kind in ("unbeaten", "unbeaten", "winless", "isolated", "effect")
    ]
    assert kinds.loc[0] == 5 * ["newcomer"] + 3 * ["established"]


@pytest.mark.parametrize("shared", [0.0, 0.3, 1.0])
def test_among_many_the_verdict_is_on_the_rms_however_the_noise_is_shared(shared):
    rng, errors, runs = np.random.default_rng(0), np.full(2_000, 0.015), 1_000

    def verdicts(truth):
        common, own = rng.standard_normal((runs, 1)), rng.standard_normal((runs, len(errors)))
        noise = errors * (shared**0.5 * common + (1 - shared) ** 0.5 * own)
        return [judge(truth + row, errors, 0.1, max(shared, 1 / 2_000))[0] for row in noise]

    assert verdicts(0.0).count("agree") >= (1 - RISK) * runs
    # At the stated risk, 5 of the runs are expected, with a standard deviation of 2.2.
    assert verdicts(0.1).count("agree") <= 5 + 4 * 2.2
    assert set(verdicts(np.eye(1, len(errors))[0])) == {"disagree"}
