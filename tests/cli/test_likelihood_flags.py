import json
from pathlib import Path

import pandas as pd
import pytest

import ttt_pp as ttt
from ttt_pp import likelihoods
from ttt_pp.model.internal import inside
from ttt_pp.tables.reader import read_results

POISSON = "--score-likelihood poisson(1.5) --sigma 1 --score-scale 3"
PAIR = [["Ada"], ["Bo"]]


def forecasts(run, line):
    return json.loads(run(f"predict {line} --json").out)["forecasts"]


@pytest.mark.long
def test_counts_are_predicted_with_draws_and_lines(run):
    options = {"score_likelihood": likelihoods.Poisson(1.5), "sigma": 1, "score_scale": 3}
    fit = ttt.read_history("all.csv", **options).converge()
    (row,) = forecasts(run, f"all.csv Ada Bo {POISSON} --noise 0.5 --lines 2")
    lines = fit.predict_scores(PAIR, noise=0.5)
    assert row["draw"] == pytest.approx(lines.query("first == second").probability.sum(), abs=1e-3)
    assert row["scores"] == [pytest.approx(line) for line in lines.head(2).to_dict("records")]


@pytest.mark.long
def test_binomial_margins_need_a_total(run):
    line = "all.csv Ada Bo --score-likelihood binomial"
    assert "--total" in run(f"predict {line}").err
    assert forecasts(run, line)[0]["margin"] is None
    (row,) = forecasts(run, f"{line} --total 5")
    assert {score["first"] + score["second"] for score in row["scores"]} == {5}
    assert "%), " in run(f"predict {line} --total 5").out
    assert "no use" in run(f"predict all.csv Ada Bo {POISSON} --total 5", 2).err


def test_a_margin_without_variance_is_left_out(run):
    printed = run("predict all.csv Ada Bo --score-likelihood student-t(2)")
    assert "no finite variance" in printed.err and "margin" not in printed.out


def test_fixtures_have_their_own_noise(run):
    Path("next.csv").write_text("home,away,pitch\nAda,Bo,wet\nAda,Bo,dry\n")
    fit = ttt.read_history("all.csv", noise="pitch:wet=2").converge()
    chance = {n: fit.predict_win_probabilities(PAIR, noise=n)[0] for n in (1, 2, 3)}
    line = "all.csv --fixtures next.csv --noise pitch:wet=2"
    for more, noises in (("", (2, 1)), ("--noise 3", (3, 3))):
        found = [row["first_wins"] for row in forecasts(run, f"{line} {more}")]
        assert found == pytest.approx([chance[n] for n in noises])


@pytest.mark.parametrize(
    "flags",
    [
        "--rank-likelihood logistic --p-draw 0.2",
        "--outcome both --p-draw 0.2",
        f"{POISSON} --outcome both",
        POISSON,
        "--score-likelihood skellam --sigma 1 --score-scale 3",
        "--score-likelihood student_t",
        "--score-likelihood binomial --total 21",
    ],
)
def test_leagues_read_back_with_the_flags_of_the_note(run, flags):
    said = run(f"simulate --competitors 4 --events 20 {flags} --out made.csv").err
    back = said.partition("Read it with ")[2].splitlines()[0].replace("'", "")
    document = json.loads(run(f"rate made.csv {back} --json").out)
    assert document["events"] == 20 and "changes nothing" not in str(document["notes"])
    if "binomial" in flags:
        assert document["model"]["score_likelihood"] == "binomial(point_sigma=5.0)"
        assert set(pd.read_csv("made.csv").eval("first_score + second_score")) == {21}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--score-likelihood binomial", "Give it with --total"),
        ("--total 3", "no use without scores"),
        ("--score-likelihood poisson --teams 3", "is for two"),
        ("--outcome both --teams 3", "only two"),
    ],
)
def test_impossible_leagues(run, flags, message):
    assert message in run(f"simulate {flags}", 2).err


def test_a_replay_keeps_totals_and_stakes(run):
    flags = "--score-likelihood binomial --importance pitch:wet=2 --noise pitch:dry=0.5"
    said = run(f"simulate all.csv {flags} --out made.csv").err
    made = pd.read_csv("made.csv")
    assert "--importance importance --noise noise" in said
    assert list(made.first_score + made.second_score) == [2, 2, 1, 2, 4, 1]
    assert list(made.importance) == [2, 1, 2, 1, 1, 2] == list(2 * made.noise)


def test_added_results_keep_the_likelihood(run):
    past = ttt.read_history("early.csv", score_likelihood="poisson(2)", importance="pitch:wet=2")
    results = read_results("late.csv", {}, {}, onto=past)
    table = inside(results.history).record.table
    assert results.history.model.score_likelihood == likelihoods.Poisson(2) and table.scored.all()
    assert list(table.importance) == [2, 1, 2, 1, 1, 1]
    assert "give --importance" in results.log.warnings[0]


@pytest.mark.long
def test_tuned_flags_hold_the_likelihood(run):
    line = "tune all.csv --score-likelihood poisson --sigma 1 -p score_rate --no-intervals --json"
    tuned = json.loads(run(line).out)
    model = json.loads(run(f"rate all.csv {' '.join(tuned['flags'])} --json").out)["model"]
    assert model["score_rate"] == pytest.approx(tuned["parameters"][0]["value"], rel=1e-4)
    assert model["score_rate"] != 1.3


def test_negative_sites_are_counted(run):
    rows = ["1,Ada,Bo,1,0"] * 8 + ["1,Ada,Bo,0,9"]
    Path("rout.csv").write_text("\n".join(["t,home,away,home_score,away_score", *rows]))
    assert "1 negative site" in run("rate rout.csv --score-likelihood student_t(3)").err
