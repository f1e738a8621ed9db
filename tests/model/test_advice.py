import io
import warnings

import pytest

import ttt_pp as ttt

pytestmark = pytest.mark.filterwarnings("error::ttt_pp.ReliabilityWarning")

UNIX = "t,winner,loser\n" + "".join(f"{1_700_000_000 + 86_400 * day},a,b\n" for day in range(5))
UNEVEN = "t,winner1,winner2,loser1\n1,a,b,c\n2,a,c,b"
NEUTRAL = "t,home,away,result,neutral\n1,a,b,H,true\n2,b,a,H,true"


def read(text, **options):
    return ttt.read_history(io.StringIO(text), **options)


def said(action):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        action()
    caught = [one for one in caught if issubclass(one.category, UserWarning)]
    assert all(one.category is ttt.ReliabilityWarning for one in caught)
    assert all(one.filename == __file__ for one in caught)
    return [str(one.message) for one in caught]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (UNIX, {}, "Unix time"),
        (UNEVEN, {"mu": 25}, "prior mean (25)"),
        (NEUTRAL, {"home_advantage": True}, "1 effect ('home advantage')"),
    ],
)
def test_python_gets_the_commands_advice_once(text, options, expected):
    def fit_often():
        history = read(text, **options)
        return history.converge(), history.filter(), history.with_model(sigma=2).converge()

    (warning,) = said(fit_often)
    assert expected in warning


def test_a_history_built_in_code_is_advised_at_its_first_doubtful_fit():
    history = ttt.History(mu=25)
    history.record_winner("a", "b", 0)
    assert said(history.converge) == []
    history.event(1).team(["a", "c"]).team(["b"]).winner(0).commit()
    assert len(said(history.filter)) == 1
    assert said(history.converge) == said(history.with_model(sigma=3).converge) == []


@pytest.mark.parametrize(
    "drift",
    [
        ttt.ConstantDrift(),
        ttt.MeanRevertingDrift(),
        ttt.MeanRevertingDrift(0.001),
        ttt.MaternDrift(),
        ttt.SqrtDrift(),
        ttt.SaturatingDrift(),
        ttt.ExperienceDrift(),
    ],
    ids=repr,
)
def test_unix_time_is_noticed_under_every_drift(drift):
    (warning,) = said(read(UNIX, drift=drift).filter)
    assert "--time-format unix " in warning
    read(UNIX, drift=drift, time_format="unix").filter()


@pytest.mark.parametrize("drift", [ttt.ConstantDrift(1e-4), ttt.MeanRevertingDrift(1e-4, 3e7)])
def test_a_drift_that_is_scaled_for_seconds_needs_no_advice(drift):
    assert said(lambda: read(UNIX, drift=drift).converge()) == []


@pytest.mark.parametrize(("weights", "count"), [([1, 1, 1], 1), ([1, 2, 1], 0), ([1, 1], 0)])
def test_an_effect_is_informed_only_where_teams_differ_in_it(weights, count):
    history, cars = ttt.History(), [[ttt.Member("car", effect=True, weight=w)] for w in weights]
    teams = [[key, *car] for key, car in zip("abc", [*cars, []], strict=False)]
    history.add_events([ttt.Event(0, teams, ttt.Outcome.ranking([0, 1, 2]))])
    history.event(1).team(["a", "car"]).team(["b", "car"]).winner(0).commit()
    assert len(said(history.converge)) == count


@pytest.mark.parametrize(
    ("outcome", "p_draw", "expected"),
    [
        (ttt.Outcome.ranking([0, 1, 2, 3, 4, 5, 5]), 0.01, "ties in 1 event of up to 7 teams"),
        (ttt.Outcome.ranking([0, 1, 2, 3, 4, 4]), 0.01, None),
        (ttt.Outcome.scores(range(5)), 0, "scores in 1 event of up to 5 teams"),
        (ttt.Outcome.scores(range(4)), 0.9, None),
        (ttt.Outcome.ranking(range(14)), 0.1, "draw margins (p_draw is 0.1)"),
        (ttt.Outcome.ranking(range(12)), 0.1, None),
        (ttt.Outcome.ranking(range(4)), 0.9, None),
        (ttt.Outcome.ranking(range(200)), 0, None),
    ],
)
def test_large_chained_fields_warn_once(outcome, p_draw, expected):
    for fields in ("chained", "exact"):
        history = ttt.History(p_draw=p_draw, fields=fields)
        history.add_events([ttt.Event(0, [[key] for key in range(len(outcome.values))], outcome)])
        found = said(history.filter) + said(history.with_model(sigma=2).filter)
        assert len(found) == bool(expected and fields == "chained")
        assert all(expected in text and "fields='exact'" in text for text in found)
