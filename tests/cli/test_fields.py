import json
from pathlib import Path

import pytest

import ttt_pp as ttt
from ttt_pp.model.internal import inside
from ttt_pp.report.facts import history_facts

# Ivy has the top points twice. Kit, Lou and Max have the same results.
POINTS = [[3, 5, 1, 5, 5, 5, 1], [5, 5, 5, 1, 1, 1, 1]]
# Kit has the highest total.
SCORES = [[1, 6, 10, 11, 12, 2, 7], [12, 8, 2, 11, 1, 9, 10]]
DUELS = [[1, 1], [1, 0], [0, 1], [1, 0]]


def write(name, events, start=0):
    names = ["Hal", "Ivy", "Jo", "Kit", "Lou", "Max", "Ned"]
    rows = [
        f"{time},{time},{who},{value}\n"
        for time, values in enumerate(events, start)
        for who, value in zip(names, values, strict=False)
    ]
    Path(name).write_text("time,event,name,points\n" + "".join(rows))


@pytest.fixture
def rate(run):
    for name, events in {"points": POINTS, "scores": SCORES, "mixed": POINTS + DUELS}.items():
        write(f"{name}.csv", events)

    def command(line):
        printed = run(f"rate {line} --json")
        found = json.loads(printed.out)
        return found["model"], {r["competitor"]: r["mu"] for r in found["leaderboard"]}, printed.err

    return command


def test_tied_points_are_unordered(rate):
    model, means, said = rate("points.csv")
    assert (model["fields"], model["p_draw"]) == ("exact", 0)
    assert next(iter(means)) == "Ivy"
    factorized = rate("points.csv --method factorized")[1]
    assert max(factorized, key=factorized.get) == "Ivy"
    assert [means["Lou"], means["Max"]] == pytest.approx(
        [means["Kit"]] * 2, abs=1e-5
    )  # 10 epsilons
    assert "2 events among 7 competitors" in said
    assert "9 adjacent ties" in said
    assert "p_draw" not in said
    assert "Warning" not in said


def test_the_highest_total_of_scores_leads(rate):
    _, means, said = rate("scores.csv --outcome scores")
    assert next(iter(means)) == "Kit"
    assert "Warning" not in said
    assert "scores in 2 events" in rate("scores.csv --outcome scores --fields chained")[2]


def test_chained_fields_are_those_of_a_history_and_warn_once(rate):
    model, means, said = rate("points.csv --fields chained")
    assert (model["fields"], model["p_draw"]) == ("chained", 9 / 12)
    history = ttt.History(p_draw=9 / 12)
    history.add_events(ttt.read_history("points.csv").events())
    fit = history.converge()
    assert means == pytest.approx({key: fit.current_skill(key).mu for key in means})
    assert said.count("--fields exact") == 1


def test_only_duels_give_the_draw_rate(rate):
    model, _, said = rate("mixed.csv")
    assert model["p_draw"] == 1 / 4
    assert "1 tie in 4 two-team events" in said
    exact, chained = (ttt.read_history("mixed.csv", fields=name) for name in ("exact", "chained"))
    assert chained.model.p_draw == 10 / 16
    assert exact.with_model(fields="chained").model == chained.model
    assert chained.with_model(fields="exact").model == exact.model
    assert chained.with_model(p_draw=0.1).with_model(fields="exact").model.p_draw == 0.1


def test_a_draw_rate_that_nothing_uses_is_called_idle_and_not_reported(rate):
    for name, idle in (("points.csv", True), ("mixed.csv", False)):
        assert ("changes nothing" in rate(f"{name} --p-draw 0.2")[2]) == idle
        facts = history_facts(inside(ttt.read_history(name)).record).named
        assert (facts["fields"], "p_draw" not in facts) == ("exact", idle)


@pytest.mark.filterwarnings("always::ttt_pp.ReliabilityWarning")
@pytest.mark.parametrize(("own", "other"), [("chained", "exact"), ("exact", "chained")])
def test_a_saved_fit_keeps_its_fields_unless_the_flag_is_given(rate, own, other):
    write("later.csv", POINTS, start=10)
    rate(f"mixed.csv --fields {own} --method joint --save fit.nc")
    for line in ("fit.nc", "later.csv --resume fit.nc"):
        model, _, said = rate(line)
        assert model["fields"] == own
        assert said.count("--fields exact") == (own == "chained")
    model, means, said = rate(f"fit.nc --fields {other}")
    assert (model, means) == rate(f"mixed.csv --fields {other} --method joint")[:2]
    assert "p_draw was" in said
    rate(f"mixed.csv --fields {own} --p-draw 0.1 --save fit.nc")
    assert "p_draw is still 0.1" in rate(f"fit.nc --fields {other}")[2]


def test_simulated_fields_are_read_back_under_their_own_model(run):
    for flag, tied in (("", False), ("--fields chained", True)):
        said = run(f"simulate --teams 4 --events 30 --p-draw 0.9 {flag} --out s.csv").err
        assert ("Read it with --fields chained" in said) == tied
        assert ("changes nothing" in said) != tied
        assert inside(ttt.read_history("s.csv")).record.table.layout.gaps.tied.any() == tied


def test_a_backtest_prints_its_right_pairs_and_flags_that_repeat_it(run):
    write("many.csv", POINTS * 5)
    exact = json.loads(run("backtest many.csv --no-tune --json").out)
    assert exact["scores"]["model"].keys() == exact["scores"]["elo"].keys() > {"pairs_right"}
    assert exact["flags"] == ["--gamma", "0.03"]
    printed = run("backtest many.csv --no-tune --fields chained").out
    assert "pairs_right" in printed
    assert "--fields chained --p-draw 0.7" in printed
