import datetime as dt
from pathlib import Path

import pytest

import ttt_pp as ttt
from ttt_pp.model.internal import inside

FIXTURE = Path(__file__).with_name("format_3.nc")
ATTRIBUTES = {"born": dt.date(2001, 2, 3), "hand": "left", "height": 1.8}


def fixture_history():
    history = ttt.History(
        sigma=1, drift=ttt.StudentTDrift(0.1, 4), p_draw=0.3,
        margin_sigma=0.25, margin_drift_scale=0.5,
        statistic_mu=10, statistic_scale=3, statistic_sigma=1.5,
    )  # fmt: skip
    history.register("ann", attributes=ATTRIBUTES)
    for day, ranks, rest, kills in ((1, [0, 1], 2, 14), (8, [0, 0], -1, 9), (20, [1, 0], -3, 5)):
        covariate = ttt.Member("rest", weight=rest, effect=True)
        teams = [[ttt.Member("ann", statistic=kills), "bo", covariate], ["cy", "di"]]
        history.add_events([ttt.Event(dt.date(2024, 1, day), teams, ttt.Outcome.ranking(ranks))])
    return history


def test_the_committed_file_of_format_3_still_loads():
    fit, history = ttt.load(FIXTURE), fixture_history()
    assert fit.model == history.model
    assert list(ttt.History.from_posterior(fit).events()) == list(history.events())
    stored = inside(fit).record.settings.attributes.values
    assert {name: values["ann"] for name, values in stored.items()} == ATTRIBUTES
    # The tolerance is 10 epsilons.
    fresh, later = history.converge(), dt.date(2024, 3, 1)
    for key in ("ann", "rest", ("draw margin", "cy")):
        assert fit.skill_at(key, later).isclose(fresh.skill_at(key, later), abs_tol=1e-5)
    for ask in (
        lambda f: f.predict_win_probabilities(["ann", "cy"], time=later),
        lambda f: sorted(f.shocks()["probability"]),
        lambda f: f.pointwise_loo(),
    ):
        assert ask(fit) == pytest.approx(ask(fresh), abs=1e-5)
