import json
import shlex

import pandas as pd
import pytest

import ttt_pp as ttt
from ttt_pp.cli import main
from ttt_pp.report import plot_calibration
from ttt_pp.report.pages import new_figure
from validation.forecasts.recovery import league


@pytest.fixture
def games(tmp_path):
    rows = [
        (e.time, *(f"={team[0].key}" for team in e.teams), *map(round, e.outcome.values))
        for e in league(0, scored=True, gamma=0.4).events()
    ]
    columns = ["time", "home_team", "away_team", "home_score", "away_score"]
    pd.DataFrame(rows, columns=columns).to_csv(tmp_path / "games.csv", index=False)
    return tmp_path / "games.csv"


@pytest.fixture
def run(capsys):
    def command(*words, status=0):
        with pytest.raises(SystemExit) as ended:
            main([str(word) for word in words])
        output = capsys.readouterr()
        assert (ended.value.code or 0) == status, output.err
        return output

    return command


def test_one_command_saves_a_tuned_fit(run, games, tmp_path):
    found = json.loads(run("tune", games, "--save", tmp_path / "fit.nc", "--json").out)
    values = {row["parameter"]: row["value"] for row in found["parameters"]}
    fit = ttt.load(tmp_path / "fit.nc")
    assert set(values) == {"sigma", "p_draw", "gamma"}
    assert {name: fit.model.values()[name] for name in values} == values
    assert fit.method == found["method"] == "joint"
    assert fit.log_evidence() == pytest.approx(found["score"], abs=1e-5)


@pytest.mark.parametrize(
    "model", [[], ["--drift", "sqrt+experience", "--outcome", "scores", "--home-advantage"]]
)
def test_the_printed_flags_give_the_same_model(run, games, model):
    first = json.loads(run("backtest", games, *model, "--json").out)
    printed = shlex.split(run("backtest", games, *model).out.splitlines()[-1])
    again = json.loads(run("backtest", games, "--no-tune", *printed, "--json").out)
    assert printed == first["flags"]
    assert again["values"] == {}
    # The flags keep five digits.
    assert again["scores"]["model"] == pytest.approx(first["scores"]["model"], abs=1e-4)


def test_warnings_go_to_standard_error(run, games):
    output = run("tune", games, "-p", "gamma,score-sigma")
    assert "flat in score_sigma" in output.err
    assert "95% intervals" in output.out
    assert "flat" not in output.out


def test_flags_steer_the_search(run, games):
    assert "50% intervals" in run("tune", games, "-p", "sigma", "--level", 0.5).out
    assert "intervals" not in run("tune", games, "-p", "sigma", "--no-intervals").out
    found = json.loads(run("backtest", games, "--no-tune", "--train-share", 0.5, "--json").out)
    assert found["training_events"] == found["test_events"] == 60


def test_the_calibration_plot_shows_both_forecasters(run, games, monkeypatch):
    figures = []
    monkeypatch.setattr("ttt_pp.report.pages.save_figure", lambda figure, _: figures.append(figure))
    run("backtest", games, "--no-tune", "--plot", games.with_suffix(".png"))
    result = ttt.backtest(ttt.read_history(games), [])
    for line, elo in zip(figures[0].axes[0].lines[1:], (False, True), strict=True):
        ax = plot_calibration(*result.calibration(elo=elo), ax=new_figure().subplots())
        assert line.get_xydata().tolist() == ax.lines[1].get_xydata().tolist()


def test_a_backtest_writes_its_forecasts_and_its_plot(run, games, tmp_path):
    out, plot = tmp_path / "forecasts.csv", tmp_path / "calibration.png"
    options = ["--test-from", 25, "--method", "smoother", "--out", out, "--plot", plot]
    assert "20 events from 25, forecast by the smoother" in run("backtest", games, *options).out
    rows = pd.read_csv(out)
    assert rows["event"].tolist() == list(range(100, 120))
    assert rows["first"].str.startswith("'=").all()
    assert plot.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["tune", "-p", "gama"], "no parameter 'gama'"),
        (["tune", "--save", "missing/fit.nc"], "cannot be written"),
        (["tune", "--save", "games.csv"], "would overwrite the results"),
        (["backtest", "--out", "games.csv"], "would overwrite the results"),
        (["backtest", "--plot", "plot.doc"], "must end in"),
        (["backtest", "--no-tune", "-p", "gamma"], "Leave out either"),
        (["backtest", "--test-from", "99"], "no later than 29"),
    ],
)
def test_bad_flags_get_one_message(run, games, monkeypatch, words, message):
    monkeypatch.chdir(games.parent)
    assert message in run(*words, games, status=2).err
