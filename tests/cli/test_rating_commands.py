"""rate, predict and simulate, as a user runs them."""

import base64
import io
import json
import math
import re
import subprocess
import sys
from pathlib import Path
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest

import ttt_pp as ttt
from tests.cli.conftest import EARLY, HEADER, LATE
from ttt_pp.cli.output import print_json


def board(printed):
    return pd.DataFrame(json.loads(printed.out)["leaderboard"]).set_index("competitor")


def forecasts(printed):
    return json.loads(printed.out)["forecasts"]


@pytest.mark.parametrize("method", ["factorized", "joint", "filter"])
def test_rate_prints_what_the_library_finds(run, method):
    printed = run(f"rate all.csv --json --sigma 2 --drift sqrt --gamma 0.1 --method {method}")
    history = ttt.read_history("all.csv", sigma=2, drift=ttt.SqrtDrift(0.1))
    fit = history.filter() if method == "filter" else history.converge(method=method)
    assert board(printed).mu.to_dict() == {key: g.mu for key, g in fit.current_skills().items()}
    assert "6 events among 4 competitors" in printed.err
    assert "p_draw is 0.1667" in printed.err


def test_the_table_shows_the_leaderboard(run):
    first = board(run("rate all.csv --json")).iloc[0]
    numbers = [f"{first[name]:.3f}" for name in ("rating", "mu", "sigma")]
    expected = ["1", first.name, *numbers, str(first["events"]), first["last_time"]]
    assert run("rate all.csv").out.splitlines()[3].split() == expected


def test_a_fit_that_fails_has_status_1(run):
    assert run("rate all.csv --max-iter 1", status=1).err.splitlines()[-1].startswith("Error: ")


def test_json_has_null_for_what_is_not_finite(capsys):
    print_json([math.nan, math.inf, np.float64(1.5)])
    assert json.loads(capsys.readouterr().out) == [None, None, 1.5]


def test_a_sampler_takes_its_draws_and_seed(run):
    printed = run("rate all.csv --json --method importance --draws 2000 --seed 4")
    fit = ttt.read_history("all.csv").sample(2000, method="importance", random_seed=4)
    assert board(printed).mu["Ada"] == fit.current_skill("Ada").mu


def test_the_bundled_example(run):
    assert len(run("rate --example --top 3").out.splitlines()) == 3 + 3


def test_standard_input(run, monkeypatch):
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO((HEADER + EARLY).encode("utf-16")))
    )
    assert run("rate -").out == run("rate early.csv").out


def test_a_leaderboard_at_a_date_and_of_the_active(run):
    fit = ttt.read_history("all.csv").converge()
    then = board(run("rate all.csv --json --at 2024-01-15"))
    assert then.mu["Ada"] == pytest.approx(fit.skill_at("Ada", "2024-01-15").mu)
    assert "Di" not in then.index
    assert set(board(run("rate all.csv --json --active-since 2024-03")).index) == {
        "Ada",
        "Bo",
        "Di",
    }


def test_curves_plot_and_report(run):
    run("rate all.csv --out curves.csv --plot plot.svg --report page.html --show ada,Bo")
    expected = ttt.read_history("all.csv").converge().to_frame()
    np.testing.assert_allclose(pd.read_csv("curves.csv")["mu"], expected["mu"])
    picture = Path("plot.svg").read_text("utf-8")
    assert "Ada" in picture and "Cy" not in picture.replace("Cyc", "")
    page = Path("page.html").read_text("utf-8")
    assert "p_draw is 0.1667" in page
    curves = base64.b64decode(re.findall('base64,([^"]+)"', page)[-1])
    assert b">Ada<" in curves and b">Cy<" not in curves


def test_names_stay_text_in_a_terminal(run):
    Path("odd.csv").write_text("t,winner,loser\n1,[bold]a[/x] :smile:,\x1b[2Jb\n2,\x1b[2JB,c")
    printed = run("rate odd.csv")
    assert "[bold]a[/x] :smile:" in printed.out and r"\x1b[2Jb" in printed.out
    assert "\x1b" not in printed.out + printed.err


def test_progress_shows_on_a_terminal_only(run, monkeypatch):
    assert "Fitting" not in run("rate all.csv").err
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "Fitting (factorized): iteration" in run("rate all.csv").err


def test_ctrl_c_ends_quietly_and_writes_nothing(run, monkeypatch):
    def interrupt(*args, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(ttt.History, "fit", interrupt)
    assert run("rate all.csv --out curves.csv", status=130).out == ""
    assert not Path("curves.csv").exists()


def test_resuming_equals_a_fresh_fit_and_keeps_the_model(run):
    model = "--sigma 2 --outcome scores --home-advantage --competitor-effect pitch"
    run(f"rate early.csv {model} --save fit.nc")
    resumed = run("rate late.csv --resume fit.nc --save fit.nc --json --effects --epsilon 1e-9")
    fresh = board(run(f"rate all.csv {model} --json --effects --epsilon 1e-9"))
    # Both stop at a step of 1e-9, which leaves them well within 1e-6 of the fixed point.
    assert board(resumed).mu.to_dict() == pytest.approx(fresh.mu.to_dict(), abs=1e-6)
    assert "Warning" not in resumed.err
    shown = run("rate fit.nc --json --effects")
    assert "The saved fit" in shown.err and board(shown).equals(board(resumed))
    assert "2 new events had the time and line-up" in run("rate late.csv --resume fit.nc").err


def test_a_match_up_follows_the_closed_form(run):
    (found,) = forecasts(run("predict all.csv ada Bo+Cy --at 2024-06-01 --json --out chances.csv"))
    assert pd.read_csv("chances.csv")["draw"].tolist() == pytest.approx([found["draw"]])
    fit = ttt.read_history("all.csv").converge()
    skills = [fit.skill_at(key, "2024-06-01") for key in ("Ada", "Bo", "Cy")]
    lead = skills[0] - skills[1] - skills[2]
    gap = NormalDist(lead.mu, math.sqrt(lead.variance + 3))
    margin = NormalDist().inv_cdf((1 + 1 / 6) / 2) * math.sqrt(3)
    expected = [1 - gap.cdf(margin), gap.cdf(margin) - gap.cdf(-margin), gap.cdf(-margin)]
    chances = [found[name] for name in ("first_wins", "draw", "second_wins")]
    assert chances == pytest.approx(expected, abs=1e-6)
    assert (found["first"], found["second"], found["time"]) == ("Ada", "Bo + Cy", "2024-06-01")


def test_fixtures_get_the_effects_of_the_saved_fit(run):
    run("rate all.csv --home-advantage --competitor-effect pitch --outcome scores --save fit.nc")
    Path("next.csv").write_text(
        "date,home,away,neutral,pitch\n2024-06-01,Di,Bo,no,dry\n,Di,Bo,yes,"
    )
    first, second = forecasts(run("predict fit.nc --fixtures next.csv --json"))
    (home,) = forecasts(run("predict fit.nc Di Bo --at 2024-06-01 --given pitch=dry --json"))
    (neutral,) = forecasts(run("predict fit.nc Di Bo --neutral --json"))
    assert (first, second) == (home | {"row": 2}, neutral | {"row": 3})
    mean = {key: skill.mu for key, skill in ttt.load("fit.nc").current_skills().items()}
    assert neutral["margin"] == pytest.approx(mean["Di"] - mean["Bo"])
    shift = mean["home advantage"] - mean["Bo @ pitch=dry"]
    assert home["margin"] == pytest.approx(neutral["margin"] + shift)


def test_unplayed_rows_and_newcomers(run):
    Path("season.csv").write_text(HEADER + EARLY + "2024-05-01,Eve,Fay,,,no,\n")
    assert "Row 6" in run("predict season.csv", status=2).err
    (found,) = forecasts(run("predict season.csv --newcomers --json"))
    assert found["first_wins"] == pytest.approx(found["second_wins"])


def test_a_field_gets_a_row_a_team(run):
    rows = forecasts(run("predict all.csv Ada Bo Cy --outcome scores --json"))
    assert [row["team"] for row in rows] == ["Ada", "Bo", "Cy"]
    fit = ttt.read_history("all.csv", outcome="scores").converge()
    expected = fit.predict_win_probabilities([["Ada"], ["Bo"], ["Cy"]])
    assert [row["wins"] for row in rows] == pytest.approx(list(expected))
    assert sum(expected) == pytest.approx(1, abs=1e-6)


def test_only_a_time_before_the_last_result_is_hindsight(run):
    assert "hindsight" not in run("predict all.csv Ada Bo --at 2024-03-09").err
    assert "hindsight" in run("predict all.csv Ada Bo --at 2024-01-10").err


@pytest.mark.parametrize(
    "flags", ["", "--outcome scores", "--home-advantage --competitor-effect pitch"]
)
def test_a_replay_reads_back_as_the_library_draws_it(run, flags):
    run(f"simulate all.csv {flags} --seed 3 --out again.csv --skills true.csv")
    options = {"outcome": "scores"} if "scores" in flags else {}
    if "home" in flags:
        options = {"home_advantage": True, "competitor_effect": "pitch"}
    replay, truth = ttt.simulate(ttt.read_history("all.csv", **options), random_seed=3)

    def results(history):
        for event in history.events():
            teams = (tuple(member.key for member in team) for team in event.teams)
            values = np.array(event.outcome.values) - min(event.outcome.values)
            yield event.time, dict(zip(teams, values, strict=True))

    assert list(results(ttt.read_history("again.csv", **options))) == list(results(replay))
    skills = pd.read_csv("true.csv").query("competitor == 'Ada'")["skill"]
    np.testing.assert_allclose(skills, [skill for _, skill in truth["Ada"]])


@pytest.mark.parametrize(("teams", "size"), [(2, 1), (2, 3), (4, 2)])
def test_a_made_up_league(run, teams, size):
    line = f"simulate --competitors 8 --events 60 --days 10 --teams {teams} --team-size {size}"
    text = run(f"{line} --home-advantage").out
    assert (
        text == run(f"{line} --home-advantage").out != run(f"{line} --home-advantage --seed 1").out
    )
    events = list(ttt.read_history(io.StringIO(text), home_advantage=True).events())
    assert len(events) == 60 and len({event.time for event in events}) == 10
    sizes = {tuple(sorted(map(len, event.teams))) for event in events}
    assert sizes == {(size,) * (teams - 1) + (size + 1,)}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rate", "--example"),
        ("rate absent.csv", "no file 'absent.csv'"),
        ("rate absent.nc", "absent.nc"),
        ("rate all.csv --sigma -1", "sigma is -1"),
        ("rate all.csv --p-draw 0", "p_draw is 0"),
        ("rate all.csv --out all.csv", "overwritten"),
        ("rate all.csv --plot plot.doc", ".png"),
        ("rate all.csv --plot plot.png --show Adda", "Did you mean 'Ada'"),
        ("rate all.csv --at soon", "not a date"),
        ("predict all.csv Ada", "two or more"),
        ("predict all.csv", "no unplayed fixtures"),
        ("predict all.csv Ada Ada", "twice"),
        ("predict all.csv Ada Zed", "--newcomers"),
        ("predict all.csv Ada Bo --given pitch=wet", "--competitor-effect"),
        ("simulate --competitors 3 --teams 4", "Add competitors"),
        ("simulate --events 1000000000", "Keep it to"),
        ("simulate --since 2020", "no use"),
        ("simulate all.csv --events 5", "made-up league"),
    ],
)
def test_bad_input_is_one_message_and_status_2(run, line, message):
    printed = run(line, status=2)
    assert printed.out == "" and message in printed.err.splitlines()[-1]


def test_help_loads_nothing_heavy():
    script = (
        "import sys; from ttt_pp.cli.app import build_app;"
        "build_app()(['rate', '--help'], standalone_mode=False);"
        "sys.exit(str({'numba', 'pymc', 'pandas', 'pyarrow'} & set(sys.modules) or '') or 0)"
    )
    root = Path(ttt.__file__).parents[1]
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, cwd=root, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_slips_with_files_name_their_cause(run):
    run("rate all.csv --save fit.nc")
    Path("undated.csv").write_text("winner,loser\nAda,Bo\n")
    Path("none.csv").write_text("home,away\n")
    for line, cause in {
        "simulate fit.nc": "looks like a saved fit",
        "predict absent.csv": "There is no file",
        "predict fit.nc --fixtures none.csv": "has no fixtures",
        "rate undated.csv --resume fit.nc": "has no dates",
        "rate all.csv --draw-column neutral": "no layout that takes --draw-column",
        "rate early.csv --save late.csv": "named as a table",
    }.items():
        assert cause in run(line, 2).err
    assert Path("late.csv").read_text() == HEADER + LATE
    assert "Nobody is listed" in run("rate fit.nc --active-since 2030").err


def test_a_name_with_a_plus_is_found_in_any_case(run):
    Path("bots.csv").write_text("t,winner,loser\n1,C++,Go\n")
    assert forecasts(run("predict bots.csv c++ go --json"))[0]["first"] == "C++"


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ("--draws 500", "nuts or importance"),
        ("--epsilon 0.01 --method filter", "factorized or joint"),
        ("--max-iter 5 --method importance", "factorized or joint"),
    ],
)
def test_a_flag_that_the_method_would_ignore_is_refused(run, flags, advice):
    error = " ".join(run(f"rate all.csv {flags}", status=2).err.split())
    assert f"{flags.split()[0]} has no use" in error
    assert advice in error


def test_a_file_that_the_system_cannot_open_is_named_with_the_reason(run):
    printed = run("ladder create-season --db l.db --game g --season s --policy absent.json", 2)
    assert printed.err == "Error: absent.json: No such file or directory.\n"


def test_one_of_a_thing_is_singular(run):
    printed = run("backtest all.csv --no-tune --test-from 2024-03-09 --out one.csv")
    assert printed.out.startswith("1 event from") and "Wrote 1 forecast to" in printed.err
    with pytest.raises(ttt.InvalidParameter, match=r"2 teams but 1 rank\."):
        ttt.Event(0, ["a", "b"], ttt.Outcome.ranking([0]))
