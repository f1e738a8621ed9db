"""Verdicts on tables of ratings, and against a user's own draws."""

import datetime as dt
import json

import numpy as np
import pytest
from typer.testing import CliRunner

import ttt_pp as ttt
from ttt_pp.checks.verdicts import NOT_GIVEN
from ttt_pp.cli.app import build_app
from ttt_pp.tables.options import Log
from ttt_pp.tables.ratings import read_ratings

GAMES = [("ann", "=bo", 3, 1), ("=bo", "Zoë", 2, 2), ("Zoë", "ann", 0, 1), ("ann", "=bo", 1, 2)]


@pytest.fixture(scope="module")
def league():
    """Scores, on which joint EP is exact."""
    history = ttt.History(sigma=1)
    for day, (first, second, *scores) in enumerate(GAMES, start=1):
        history.event(dt.date(2024, 3, day)).team([first]).team([second]).scores(scores).commit()
    nuts = history.sample(2_500, random_seed=0)
    return history, nuts, history.converge(method="joint")


def judged(league, **tables):
    return ttt.cross_check(league[0], methods=[], fits=tables, nuts=league[1])


def test_narrow_sigmas_disagree_and_the_right_table_agrees(league):
    right = league[2].to_frame().sample(frac=1, random_state=0)
    check = judged(league, right=right, narrow=right.assign(sigma=0.7 * right["sigma"]))
    verdicts = check.verdicts.set_index(["method", "aspect"])
    answered = ["means", "sigmas", "difference_means"]
    assert list(verdicts.loc["right"].loc[answered, "verdict"]) == ["agree"] * 3
    assert list(verdicts.loc["narrow"].loc[answered, "verdict"]) == ["agree", "disagree", "agree"]
    silent = verdicts.loc["right"].drop(answered)
    assert (
        silent[["verdict", "compared", "reason"]].to_numpy().tolist()
        == [["inconclusive", 0, NOT_GIVEN]] * 2
    )
    assert check.conclusive
    assert "does not give the sigmas of differences or evidence" in repr(check)


def test_part_of_a_table_is_judged_on_what_it_has(league):
    fit = league[2]
    check = judged(
        league,
        board=fit.leaderboard()[["competitor", "mu", "sigma"]],
        first=fit.to_frame().iloc[:1].drop(columns="sigma").assign(mu=5.0),
    )
    compared = check.verdicts.pivot(index="method", columns="aspect", values="compared")
    aspects = ["means", "sigmas", "difference_means"]
    assert compared[aspects].to_numpy().tolist() == [[3, 3, 3], [1, 0, 0]]
    assert (check.verdict("board", "means"), check.verdict("first", "means")) == (
        "agree",
        "disagree",
    )


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda t: t.drop(columns="mu"), "needs one competitor and one mu"),
        (lambda t: t.iloc[:0], "has no rows"),
        (lambda t: t.replace({"competitor": {"ann": "anne"}}), "'anne' at .* none of the events"),
        (lambda t: t.assign(time=dt.date(2024, 3, 1)).iloc[-1:], "did not play then"),
        (lambda t: t.assign(time=1), "this history's times are"),
        (lambda t: t.drop(columns="time"), "listed twice. Add a column of times"),
        (lambda t: t.assign(sigma=-1), "row 0.*has the sigma -1"),
        (lambda t: t.assign(mu="high"), "has the mu 'high'"),
    ],
)
def test_a_table_of_something_else_is_refused_by_row(league, spoil, words):
    with pytest.raises(ttt.InvalidParameter, match=f"The table 'mine'.*{words}"):
        judged(league, mine=spoil(league[2].to_frame()))


def test_a_table_as_a_spreadsheet_saves_it_reads_like_a_clean_one(tmp_path):
    clean, saved = tmp_path / "clean.csv", tmp_path / "saved.csv"
    clean.write_text("competitor,time,mu,sigma\nZoë,2024-03-22,0.5,1.25\n", encoding="utf-8")
    saved.write_text(
        "Player;Date;Mean;SD\r\nZoë ;22.03.2024;0,5;1,25\r\n;;;\r\n", encoding="utf-8-sig"
    )
    assert read_ratings(saved, Log()).equals(read_ratings(clean, Log()))
    assert read_ratings(clean, Log()).iloc[0].tolist() == ["Zoë", dt.date(2024, 3, 22), 0.5, 1.25]


def test_the_command_judges_the_curves_that_rate_wrote(tmp_path):
    results, model = tmp_path / "games.csv", ["--sigma", "2", "--outcome", "scores"]
    rows = (f"2024-03-0{day},{','.join(map(str, game))}" for day, game in enumerate(GAMES, start=1))
    results.write_text("\n".join(["date,home,away,home_score,away_score", *rows]), encoding="utf-8")
    against, app = [], build_app()
    for method in ("joint", "factorized"):
        against += ["--against", str(tmp_path / f"{method}.csv")]
        CliRunner().invoke(
            app, ["rate", str(results), *model, "--method", method, "--out", against[-1]]
        )
    flags = [*model, *against, "--method", "joint", "--out", str(tmp_path)]
    assert CliRunner().invoke(app, ["validate", str(results), *flags]).exit_code == 0
    (check,) = json.loads((tmp_path / "results.json").read_text())["checks"]
    sigmas = {
        row["method"]: row["verdict"] for row in check["verdicts"] if row["aspect"] == "sigmas"
    }
    assert sigmas == {"joint": "agree", "joint.csv": "agree", "factorized.csv": "disagree"}
    assert "margins" in [row["statistic"] for row in check["predictive"]]
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "not given" in page
    assert "Does the model fit?" in page


@pytest.mark.long
def test_a_users_own_draws_judge_the_methods(league):
    import pymc as pm

    history = league[0]
    options = {"nuts_sampler": "nutpie", "progressbar": False, "random_seed": 0}
    trace = pm.sample(4_000, chains=4, model=history.to_pymc(), **options)
    check = ttt.cross_check(history, methods=["joint"], nuts=trace)
    assert list(check.verdicts["verdict"]) == ["agree"] * 4 + ["inconclusive"]
    means = trace.posterior["skill"].mean(("chain", "draw"))
    assert check.fits["nuts"].to_frame()["mu"].to_numpy() == pytest.approx(np.asarray(means))
    with pytest.raises(ttt.InvalidParameter, match="other events"):
        ttt.cross_check(ttt.simulate(history, random_seed=0)[0], nuts=trace)


def test_draws_that_are_not_nuts_are_refused(league):
    for nuts, words in ((league[2].to_datatree(draws=50), "draws of NUTS"), ("it", "no draws")):
        with pytest.raises(ttt.InvalidParameter, match=words):
            ttt.cross_check(league[0], nuts=nuts)
