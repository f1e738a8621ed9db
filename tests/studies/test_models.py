"""Models that read the same events differently, and all that `compare` and `tune` know of them."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ttt_pp as ttt
from ttt_pp.model.internal import inside
from ttt_pp.studies import run_study
from ttt_pp.studies.figures.canvas import Canvas
from ttt_pp.studies.histories import subject_of
from ttt_pp.studies.reading import read_study
from ttt_pp.studies.summaries import forecast_figures
from ttt_pp.studies.tasks import perform

pytestmark = pytest.mark.usefixtures("no_figures")

ABLATION = """
models = [{ name = "plain" }, { name = "surfaces", read = { competitor_effect = "surface" } }]
histories = [{ file = "tour.csv", model = { sigma = 1 } }]
"""


@pytest.fixture
def tour(tmp_path):
    """Four players, of whom two are better on clay."""
    rng, rows = np.random.default_rng(0), []
    for day in range(80):
        pair, clay = rng.choice(4, 2, replace=False), day % 2
        scores = np.round(9 + 2 * (pair % 2 == clay) + 0.5 * pair + rng.normal(size=2), 2)
        rows.append((day, *(f"p{n}" for n in pair), *scores, ["grass", "clay"][clay]))
    columns = ["time", "home", "away", "home_score", "away_score", "surface"]
    pd.DataFrame(rows, columns=columns).to_csv(tmp_path / "tour.csv", index=False)
    return lambda **options: ttt.read_history(tmp_path / "tour.csv", sigma=1, **options)


def test_an_ablation_has_a_paired_difference_of_forecasts(tour, study_of, tmp_path):
    result = run_study(study_of("kind = 'forecast'" + ABLATION), tmp_path / "out", workers=1)
    plain, surfaces = (ttt.backtest(tour(competitor_effect=e), []) for e in ("", "surface"))
    gains = plain.events["log_loss"] - surfaces.events["log_loss"]
    (row,) = result.tables["differences"].itertuples()
    assert (row.model, row.other) == ("surfaces", "plain")
    assert (row.log_loss, row.log_loss_se) == pytest.approx((gains.mean(), gains.sem()))
    trained = [plain.training_log_loss, surfaces.training_log_loss]
    assert list(result.tables["training"]["log_loss"]) == trained


@pytest.mark.long
def test_a_comparison_of_one_real_history_is_compares(tour, study_of, tmp_path):
    text = ABLATION.replace('"surface" }', '"surface" }, tune = ["effect_sigma"], priors = PRIORS')
    text = text.replace("PRIORS", '{ effect_sigma = "halfnorm(scale=2)" }')
    result = run_study(study_of("kind = 'comparison'" + text), tmp_path / "out", workers=1)
    histories = {"plain": tour(), "surfaces": tour(competitor_effect="surface")}
    priors = {"effect_sigma": stats.halfnorm(scale=2)}
    tuned = {"plain": [], "surfaces": ["effect_sigma"]}
    theirs = ttt.compare(histories, tuned, priors=priors).table.loc["plain"]
    best, ours = (row for _, row in result.tables["evidence"].iloc[::-1].iterrows())
    for column, score in (
        ("behind", "evidence"),
        ("loo_behind", "loo"),
        ("forecast_behind", "forecast"),
    ):
        expected = -theirs[f"{score}_diff"], theirs[f"{score}_se"]
        # Both end their searches at one point, and their fits within an epsilon of 1e-5.
        assert (ours[column], ours[f"{column}_se"]) == pytest.approx(expected, abs=1e-3)
    # Four standard errors of the difference between two independent integrals.
    noise = 4 * 2**0.5 * best["integrated_se"]
    assert ours["integrated_behind"] == pytest.approx(-theirs["integrated_diff"], abs=noise)
    assert best["integrated"] < best["log_evidence"] - noise

    tuning = ttt.tune(histories["surfaces"], ["effect_sigma"])
    (row,) = result.tables["parameters"].itertuples()
    assert (row.lower, row.upper) == tuning.intervals["effect_sigma"]
    (finding,) = result.findings
    assert "surfaces has the best integrated evidence" in finding and "±" in finding
    assert "%" not in finding + (result.folder / "tables" / "evidence.md").read_text("utf-8")


@pytest.mark.parametrize("kind", ["comparison", "forecast"])
@pytest.mark.parametrize(("top", "word"), [("format = 1", "at a boundary"), ("", "open interval")])
def test_a_value_on_its_upper_bound_is_warned_of(study_of, tmp_path, kind, top, word):
    # One player wins every game, so no prior is wide enough.
    text = f"""
        {top}
        kind = "{kind}"
        {"options.scores = []" * (kind == "comparison" and not top)}
        models = [{{ name = "m", sigma = 0.1, tune = ["sigma"] }}]
        histories = [{{ file = "games.csv" }}]
    """
    result = run_study(study_of(text), tmp_path / "out", workers=1)
    assert result.counts["inconclusive"] == 1
    assert result.findings[-1].startswith("Warning: games.csv, m model:")
    assert "boundary, inf" in result.findings[-1]
    assert word in (result.folder / "tables" / "parameters.tex").read_text("utf-8")


@pytest.mark.long
def test_replicates_of_real_results_do_not_shrink_errors(tour, study_of, tmp_path):
    study = study_of("kind = 'forecast'\nprofiles.more.replicates = 2" + ABLATION)
    once, twice = (run_study(study, tmp_path / "out", profile=p, workers=1) for p in (None, "more"))
    for name in ("scores", "differences"):
        pd.testing.assert_frame_equal(once.tables[name], twice.tables[name])


@pytest.mark.parametrize(
    ("kind", "read", "message"),
    [
        ("forecast", "since = 5", "reads 75 events, but the model 'plain' 80"),
        (
            "forecast",
            "first_score_column = 'away_score', second_score_column = 'home_score'",
            "winn",
        ),
        ("comparison", "outcome = 'scores'", "other outcomes"),
    ],
)
def test_models_must_read_the_same_events(tour, study_of, kind, read, message):
    text = f"kind = '{kind}'" + ABLATION.replace('competitor_effect = "surface"', read)
    with pytest.raises(ttt.InvalidParameter, match=f"model 'surfaces': .*{message}"):
        read_study(study_of(text))


def test_models_meet_one_replay_with_effects_of_their_own(tour, study_of):
    replayed = ABLATION.replace('"tour.csv"', '"tour.csv", replay = true, truth = "surfaces"')
    tasks = read_study(study_of("kind = 'comparison'" + replayed)).tasks
    plain, surfaces = (inside(subject_of(task).history).record for task in tasks)
    assert (plain.settings.effect.sum(), surfaces.settings.effect.sum()) == (0, 8)
    assert (plain.table.result == surfaces.table.result).all()
    assert (plain.table.result != inside(tour()).record.table.result).any()


def test_calibration_never_pools_histories():
    rows = pd.DataFrame({"history": ["a", "b"], "outcome": ["first", "second"]})
    rows = rows.assign(model="own", method="filter", p_first=0.8, p_draw=0.0, p_second=0.2)
    forecast_figures.calibration(rows)["calibration"].draw(canvas := Canvas(7, 9))
    assert [ax.get_title() for ax in canvas.figure.axes] == ["(a) a", "(b) b"]
    curves = [ax.lines[1].get_ydata() for ax in canvas.figure.axes]
    np.testing.assert_allclose(curves, [[-20, 20], [80, -80]])


def test_fields_are_scored_by_their_pairs_in_order(study_of, tmp_path):
    rng = np.random.default_rng(0)
    rows = [
        (race, race, f"p{player}", min(rank, 3 if race < 19 else 0))
        for race in range(20)
        for rank, player in enumerate(
            np.argsort(np.arange(6) + rng.normal(0, 2, 6))[: 4 + race % 3]
        )
    ]
    frame = pd.DataFrame(rows, columns=["time", "event", "player", "rank"])
    frame.to_csv(tmp_path / "races.csv", index=False)
    study = study_of("""
        kind = "forecast"
        models = [{ name = "chained" }, { name = "exact", fields = "exact" }]
        histories = [{ file = "races.csv" }, { file = "games.csv", models = ["chained"] }]
    """)
    result = run_study(study, tmp_path / "out", workers=1)
    tests = [ttt.backtest(ttt.read_history(frame, fields=f), []) for f in ("chained", "exact")]
    expected = [share for test in tests for share in test.scores["pairs_right"]]
    shares = list(result.tables["scores"]["pairs_right"])
    assert shares == pytest.approx([*expected, np.nan, np.nan], nan_ok=True)
    (row,) = result.tables["differences"].itertuples()
    assert row.pairs_right == pytest.approx(tests[1].pairs_right - tests[0].pairs_right)
    # Only chained fields score their tied pairs.
    assert np.isnan(row.log_loss) and "do not compare" in result.findings[-1]


def test_only_fields_that_are_chained_by_default_are_warned_of(study_of, tmp_path, recwarn):
    rows = "".join(f"0,0,p{player},{min(player, 3)}\n" for player in range(9))
    (tmp_path / "race.csv").write_text("time,event,player,rank\n" + rows)
    text = 'kind = "comparison"\nhistories = [{ file = "race.csv" }]\nmodels = [{ name = "m"%s }]'
    for setting, count in ((', fields = "chained"', 0), ("", 1)):
        assert read_study(study_of(text % setting)).tasks
        assert sum("A study chains" in str(each.message) for each in recwarn) == count


def test_accuracy_takes_a_history_that_needs_the_large_sampler(study_of):
    assert read_study(study_of("[[histories]]\nsimulate = { competitors = 4000, games = 4 }")).tasks


@pytest.mark.long
def test_accuracy_is_measured_by_the_large_sampler(study_of, monkeypatch):
    monkeypatch.setattr("ttt_pp.engines.nuts.limits.MAX_NUTS_SIZE", 10)
    league = "competitors = 12, games = 6, periods = 3, outcome = 'scores'"
    text = f"methods = ['joint']\n[[histories]]\nsimulate = {{ {league} }}\nmodel.sigma = 1"
    (task,) = read_study(study_of(text)).tasks
    tables = perform(task)["tables"]
    assert tables["sampling"]["draws"] == [300]
    errors = {name: values[0] for name, values in tables["errors"].items()}
    # On scores joint EP is exact, so it is within four of the errors that the study states.
    assert abs(errors["sigma_ratio"] - 1) < 4 * errors["sigma_ratio_se"]
    assert abs(errors["evidence_error"]) < 4 * errors["evidence_error_se"]
    assert errors["sigma_ratio_se"] < errors["min_sigma_ratio_se"]
