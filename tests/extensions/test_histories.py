"""Recording, changing and showing a history with extensions, and all that is refused."""

import numpy as np
import pandas as pd
import pytest

import ttt_pp as ttt
from tests.extensions.cases import KINDS, MARGINS, STATISTICS, case_of
from tests.support import event_of, history_of
from ttt_pp import likelihoods, report
from ttt_pp.tables.reader import read_results

WIN, PAIR = ttt.Outcome.ranking([0, 1]), [["a"], ["b"]]
MEASURED = [[ttt.Member("a", statistic=3)], ["b"]]


def small(*events, **model):
    history = ttt.History(**{"sigma": 1, "p_draw": 0.3} | model)
    history.add_events(events or [ttt.Event(time, PAIR, WIN) for time in (1, 2)])
    return history


def assert_same_skills(one, other):
    theirs = other.current_skills()
    assert one.current_skills().keys() == theirs.keys()
    for key, skill in one.current_skills().items():
        assert skill.isclose(theirs[key], abs_tol=1e-5), key  # 10 epsilons


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", ["factorized", "joint"])
def test_a_saved_and_grown_history_is_a_fresh_one(tmp_path, kind, method):
    case = case_of(kind, events=9)
    fit = history_of(case | {"events": case["events"][:2]}).fit(method)
    fit.save(tmp_path / "fit.nc")
    loaded = ttt.load(tmp_path / "fit.nc")
    asked = (f.predict_win_probabilities(["c", "e"], time=9) for f in (fit, loaded))
    np.testing.assert_equal(*asked)
    grown = ttt.History.from_posterior(loaded)
    grown.add_events(map(event_of, case["events"][2:]))
    assert list(grown.events()) == list(map(event_of, case["events"]))
    assert_same_skills(grown.fit(method), history_of(case).fit(method))


def test_turning_extensions_off_leaves_the_plain_history():
    case = case_of("both")
    plain = {k: v for k, v in case["model"].items() if k not in MARGINS | STATISTICS}
    events = [{k: v for k, v in event.items() if k != "statistics"} for event in case["events"]]
    expected = history_of(case | {"model": plain, "events": events})
    off = history_of(case).with_model(margin_sigma=None, statistic_sigma=None)
    assert off.converge().to_frame().equals(expected.converge().to_frame())
    on = history_of(case).with_model(statistic_sigma=None)
    assert_same_skills(expected.with_model(**MARGINS).converge(), on.converge())


def test_a_player_that_becomes_an_effect_loses_its_margin():
    events = [ttt.Event(time, [["a", "home"], ["b"]], WIN) for time in (1, 2)]
    late, early = small(*events, **MARGINS), ttt.History(sigma=1, p_draw=0.3, **MARGINS)
    late.converge()
    for history in (late, early):
        history.register("home", effect=True)
    early.add_events(events)
    assert set(late.converge().draw_margins()["competitor"]) == {"a", "b"}
    assert late.converge().log_evidence() == pytest.approx(early.converge().log_evidence())


def test_more_rows_do_not_give_home_advantage_the_margins_drift():
    rows = {"home": list("abab"), "away": list("baba"), "home_score": 1, "away_score": [0, 1] * 2}
    frame = pd.DataFrame(rows | {"time": [0, 100, 200, 300]})
    first = ttt.read_history(frame[:2], home_advantage=True).with_model(**MARGINS)
    grown = read_results(frame[2:], {}, {}, onto=first).history.converge()
    assert grown.skill_at("home advantage", 10**4) == grown.current_skill("home advantage")


def test_leaderboards_count_players_and_their_events():
    case = case_of("both")
    board = history_of(case).converge().leaderboard().set_index("competitor")
    seats = [key for event in case["events"] for team in event["teams"] for key in team]
    assert board["events"].to_dict() == {key: seats.count(key) for key in "abcde"}


@pytest.mark.long
def test_a_report_names_the_parameters_and_lists_only_true_effects(tmp_path):
    report.write_ratings_report(history_of(case_of("both")).converge(), tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert all(word in page for word in ("margin_sigma", "statistic_scale", ">home<"))
    assert "draw margin" not in page and ">(" not in page


@pytest.mark.parametrize(
    ("event", "model", "message"),
    [
        (ttt.Event(1, [*PAIR, ["c"]], ttt.Outcome.ranking([0, 1, 2])), MARGINS, "chained teams"),
        (ttt.Event(1, PAIR, ttt.Outcome.scores([1, 0], ranks=[0, 1])), MARGINS, "both ranks and"),
        (ttt.Event(1, PAIR, WIN, importance=0.5), MARGINS, "whole number"),
        (ttt.Event(1, [[ttt.Member("a", beta=0)], ["b"]], WIN), MARGINS, "positive beta"),
        (ttt.Event(1, [[("draw margin", "a")], ["b"]], WIN), MARGINS, "the model's own"),
        (ttt.Event(1, PAIR, WIN), MARGINS | {"rank_likelihood": likelihoods.Logistic()}, "Probit"),
        (ttt.Event(1, MEASURED, WIN), {}, "no statistic_sigma"),
        (
            ttt.Event(1, MEASURED, WIN),
            STATISTICS | {"score_likelihood": likelihoods.Poisson()},
            "needs Normal",
        ),
    ],
)
def test_events_that_an_extension_cannot_take_are_refused_and_not_recorded(event, model, message):
    history = ttt.History(p_draw=0.3, **model)
    with pytest.raises(ttt.InvalidParameter, match=message):
        history.add_events([event])
    assert not len(history)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: ttt.Member("a", statistic=float("nan")), "statistic"),
        (lambda: small(margin_sigma=0), "margin_sigma"),
        (lambda: small(**MARGINS, p_draw=0).converge(), "p_draw is 0"),
        (lambda: small(**MARGINS, drift=ttt.ExperienceDrift()).converge(), "trend"),
        (lambda: small().converge().draw_margins(), "one draw margin"),
        (lambda: small(**MARGINS).converge().best_pairings(), "own draw margins"),
        (lambda: small(**MARGINS).converge().expected_information_gain(PAIR), "own draw margins"),
        (
            lambda: small(**MARGINS, unknown_keys="prior").converge().predict_outcome([*"abc"]),
            "are for two",
        ),
        (lambda: small(**STATISTICS).converge().predict_outcome(MEASURED), "known only once"),
        (lambda: ttt.compare({"own": small(**MARGINS), "one": small()}), "inflate"),
        (
            lambda: ttt.compare(
                {
                    "with": small(ttt.Event(1, MEASURED, WIN), **STATISTICS),
                    "without": small(ttt.Event(1, PAIR, WIN)),
                }
            ),
            "different statistics",
        ),
    ],
)
def test_what_would_be_wrong_is_refused_by_name(ask, message):
    with pytest.raises(ttt.InvalidParameter, match=message):
        ask()


@pytest.mark.long
@pytest.mark.parametrize("name", ["beta", "p_draw", "margin_drift_scale", "statistic_sigma"])
def test_a_prior_is_refused_where_a_number_is_needed(name):
    import pymc as pm

    with pytest.raises(ttt.InvalidParameter, match=f"{name} must be a number"):
        small(**MARGINS, **STATISTICS).to_pymc(priors={name: pm.Beta.dist(2, 2)})


def test_margins_that_may_well_be_negative_are_warned_of():
    with pytest.warns(ttt.ReliabilityWarning, match="negative margins"):
        small(margin_sigma=2).converge()
