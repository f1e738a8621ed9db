import io

import pytest

import ttt_pp as ttt
from ttt_pp import likelihoods
from ttt_pp.model.internal import inside
from ttt_pp.report.facts import history_facts
from ttt_pp.tables.frames import frame_options, results_frame

WINNERS = """t,winner,loser,winner_score,loser_score,cup,importance
1,a,b,13,14,Friendly,2
2,b,c,9,9,A: B,
3,c,a,,,Final,0.5
"""
SIDES = """t,home,away,home_score,away_score,winner,cup,importance
1,a,b,2,0,,Friendly,2
2,b,c,1,1,,A: B,
3,c,a,1,1,a,Final,0.5
4,a,c,,,a,,NA
"""
ROWS = """t,game,player,team,score,rank,cup,importance
2,y,c,,3,,A: B,
1,x,a,p,13,1,Friendly,2
1,x,d,p,13,1,Friendly,2
1,x,b,,14,2,Friendly,2
2,y,b,,3,,A: B,1
3,z,a,,,2,Final,0.5
3,z,c,,,1,Final,0.5
"""


def read(text, **options):
    return ttt.read_history(io.BytesIO(text.encode()), **options)


def events(history):
    return sorted(history.events(), key=lambda event: event.time)


@pytest.mark.parametrize("text", [WINNERS, SIDES, ROWS])
@pytest.mark.parametrize("name", ["importance", "noise"])
def test_stakes_come_from_named_columns_only(text, name):
    def values(**options):
        return [getattr(e, name) for e in events(read(text, outcome="both", **options))][:3]

    assert values() == [1, 1, 1]
    assert values(**{name: "importance"}) == [2, 1, 0.5]
    assert values(**{f"{name}_column": "importance"}) == [2, 1, 0.5]
    assert values(**{name: {"cup": {"friendly": 0.5}}}) == [0.5, 1, 1]
    assert values(**{name: ["cup:A: B=3", "cup:Final=2"]}) == [1, 3, 2]


@pytest.mark.parametrize(
    ("text", "outcomes", "p_draw"),
    [
        (WINNERS, [((13, 14), (0, 1)), ((9, 9), (0, 1)), ((0, 1), None)], 0),
        (SIDES, [((2, 0), (0, 1)), ((1, 1), (0, 0)), ((1, 1), (1, 0)), ((0, 1), None)], 1 / 4),
        (ROWS, [((13, 14), (0, 1)), ((3, 3), (0, 0)), ((2, 1), None)], 1 / 3),
    ],
)
def test_a_winner_beside_scores(text, outcomes, p_draw):
    history = read(text, outcome="both")
    assert [(e.outcome.values, e.outcome.ranks) for e in events(history)] == outcomes
    assert [e.outcome.kind for e in events(history)][-2:] == ["scores", "ranks"]
    assert history.model.p_draw == p_draw


@pytest.mark.parametrize("text", [WINNERS, SIDES, ROWS])
@pytest.mark.parametrize("effects", [{}, {"competitor_effect": "cup"}])
def test_frames_read_back(text, effects):
    def facts(history):
        return [
            (e.importance, e.noise, e.outcome.kind, *sorted(map(str, _sides(e))))
            for e in events(history)
        ]

    options = {"outcome": "both", "importance": "importance", "noise": "cup:Final=2", **effects}
    history = read(text, **options)
    record = inside(history).record
    assert facts(ttt.read_history(results_frame(record), **frame_options(record))) == facts(history)
    assert facts(read(text, since=2, top_competitors=4, **options)) == facts(history)[1:]


def _sides(event):
    ranks = event.outcome.ranks or event.outcome.values
    for team, value, rank in zip(event.teams, event.outcome.values, ranks, strict=True):
        yield sorted(m.key for m in team), rank > min(ranks), event.outcome.ranks and value


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (SIDES, {"noise": "cup"}, "row 2, column 'cup': 'Friendly' is not a number.*cup:VALUE"),
        (SIDES.replace("0.5", "0"), {"noise": "importance"}, "row 4.*'0' is no noise"),
        (SIDES.replace("0.5", "-1"), {"importance": "importance"}, "row 4.*'-1' is no imp"),
        (ROWS.replace("B,1", "B,4"), {"noise": "importance"}, "row 6.*'4' disagrees with row 2"),
        (SIDES, {"noise": "cup:Final=0"}, "of 'Final' is 0"),
        (SIDES, {"noise": "cup:Final=x"}, "of 'Final' is 'x'"),
        (SIDES, {"noise": "Final=2"}, "must be COLUMN or"),
        (SIDES, {"noise": "cup:Final=2,Friendly=3"}, "Repeat it"),
        (SIDES, {"noise": {"Final": 2}}, "must be COLUMN or"),
        (SIDES, {"noise": 2}, "must be COLUMN or"),
        (SIDES, {"noise": "cup:Final=2", "noise_column": "t"}, "takes one column"),
        (SIDES, {"noise": "cups"}, "no column 'cups'"),
        (SIDES.replace("winner", "x"), {}, "no column for the result"),
        (ROWS.replace("14,2", "14,"), {}, "row 5.*Give a rank in all"),
        (ROWS.replace("14,2", ",2"), {}, "row 5.*Give a score in all"),
        (ROWS.replace("d,p,13,1", "d,p,13,2"), {}, "row 4.*team-mate"),
        (ROWS.replace(",p,", ",,"), {}, "row 3.*only two can have both"),
    ],
)
def test_refusals(text, options, message):
    with pytest.raises(ttt.InvalidParameter, match=message):
        read(text, outcome="both", **options)


GOALS = "t,home,away,home_score,away_score\n1,a,b,2,0\n"


def test_a_score_likelihood_implies_scores():
    for likelihood in ("poisson", likelihoods.Poisson()):
        history = read(GOALS, score_likelihood=likelihood, score_rate=2)
        assert history.model.score_likelihood == likelihoods.Poisson(2)
        assert events(history)[0].outcome == ttt.Outcome.scores([2, 0])
    facts = history_facts(inside(history).record).named
    assert facts["score_likelihood"] == "Poisson(rate=2)" and "score_scale" in facts
    assert not {"score_sigma", "p_draw", "rank_likelihood"} & facts.keys()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"score_likelihood": "poisson", "outcome": "ranks"}, "score-likelihood .* nothing"),
        ({"rank_likelihood": "logistic", "outcome": "scores"}, "rank-likelihood .* nothing"),
        ({"score_likelihood": "poisson", "score_sigma": 2}, "score-sigma .* nothing"),
        ({"importance": "home:aa=2"}, "no row has 'aa'.*Did you mean 'a'"),
    ],
)
def test_what_changes_nothing_is_warned_of(options, message):
    with pytest.warns(ttt.ReliabilityWarning, match=message):
        read(GOALS, **options)
