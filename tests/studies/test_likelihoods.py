import dataclasses
import pickle

import numpy as np
import pytest

import ttt_pp as ttt
from ttt_pp import likelihoods
from ttt_pp.history import history_of
from ttt_pp.model.internal import inside
from ttt_pp.studies import run_study, verify_study
from ttt_pp.studies.histories import Subject, subject_of
from ttt_pp.studies.kinds import KINDS
from ttt_pp.studies.reading import read_study
from ttt_pp.studies.study import Events
from ttt_pp.studies.tasks import perform

MODULE = """
from dataclasses import dataclass
from ttt_pp import likelihoods

@dataclass(frozen=True)
class Goals(likelihoods.Poisson):
    pass
"""


@pytest.fixture
def tasks_of(study_of):
    def read(history, top='kind = "comparison"'):
        return read_study(study_of(f"{top}\n[[histories]]\n{history}")).tasks

    return read


def scores_of(task):
    return inside(subject_of(task).history).record.table.result.reshape(-1, 2)


def test_likelihoods_and_their_parameters_are_factors(tasks_of):
    tasks = tasks_of("""
        simulate = { competitors = 4, games = 500, outcome = "scores" }
        model = { sigma = 0.001, beta = 0.001, score_likelihood = "poisson(rate=2)" }
        vary = { score_rate = [2, 5], rank_likelihood = ["probit", "logistic"] }
    """)
    models = [subject_of(task).history.model for task in tasks]
    assert [model.score_likelihood.rate for model in models] == [2, 5, 2]
    assert models[2].rank_likelihood == likelihoods.Logistic()
    for task, rate in zip(tasks, (2, 5, 2), strict=True):
        # Four standard errors of the mean of 2,000 counts.
        assert scores_of(task).mean() == pytest.approx(rate, abs=4 * (rate / 2000) ** 0.5)


def test_every_score_likelihood_is_simulated(tasks_of):
    names = ["binomial", "normal", "poisson", "skellam", "student_t"]
    tasks = tasks_of(f"""
        simulate = {{ outcome = "scores", points = 21 }}
        model = {{ sigma = 0.5 }}
        grid = {{ score_likelihood = {names} }}
    """)
    scores = [scores_of(task) for task in tasks]
    assert [(one % 1 == 0).all() for one in scores] == [True, False, True, True, False]
    assert set(scores[0].sum(axis=1)) == {21} and scores[0][:, 0].std() > 1


def test_ranks_beside_scores_are_simulated(tasks_of):
    (task,) = tasks_of('simulate = { outcome = "both" }\nmodel = { score_sigma = 1e-9 }')
    ranks = inside(subject_of(task).history).record.table.rank.reshape(-1, 2)
    assert (ranks.argmin(axis=1) == scores_of(task).argmax(axis=1)).all()
    assert set(ranks.argmin(axis=1)) == {0, 1}


@pytest.mark.parametrize(
    ("history", "message"),
    [
        ("simulate.outcome = 'scores'\nmodel.score_likelihood = 'binomial'", "points = 21"),
        ("simulate.points = 0", "points is 0"),
        ("simulate = { outcome = 'both', teams = 3 }", "teams is 3"),
        ("simulate.teams = 3\nmodel.rank_likelihood = 'logistic'", "is for two"),
        ("simulate = {}\nmodel.rank_likelihood = 3", 'text such as "logistic"'),
        ("file = 'games.csv'\nread.rank_likelihood = 'logistic'", "Give it under model"),
    ],
)
def test_mistakes_are_named(tasks_of, history, message):
    with pytest.raises(ttt.InvalidParameter, match=message):
        tasks_of(history)


def stakes(*events):
    history = ttt.History(p_draw=0.1)
    history.add_events(
        ttt.Event(1, [[key] for key in "abc"[: len(outcome.values)]], outcome, **options)
        for outcome, options in events
    )
    return inside(history).record


def test_approximated_events_are_counted_once_each(tasks_of):
    (task,) = tasks_of("simulate = {}", "kind = 'calibration'\nmethods = ['factorized']")
    ranks, scores = ttt.Outcome.ranking, ttt.Outcome.scores
    record = stakes(
        (ranks([0, 0]), {"noise": 2}),
        (scores([1, 2], ranks=[0, 1]), {}),
        (ranks([0, 1, 2]), {}),
        (ranks([0, 0, 1]), {"importance": 0}),
        # These three are approximated.
        (ranks([0, 0, 1]), {}),
        (ranks([0, 1, 2]), {"importance": 3}),
        (ranks([0, 1]), {"importance": 0.5}),
    )
    tables, _ = KINDS["calibration"].measure(task, Subject(history_of(record), np.zeros(3)))
    assert tables["events"].to_numpy().tolist() == [[7, 3]]


def test_stakes_travel_with_a_task(tasks_of):
    (task,) = tasks_of("file = 'games.csv'")
    record = stakes((ttt.Outcome.scores([1, 2], ranks=[0, 1]), {"importance": 2, "noise": 0.5}))
    sent = pickle.loads(
        pickle.dumps(dataclasses.replace(task, events=(Events(record, frozenset()),)))
    )
    assert list(subject_of(sent).history.events()) == list(record.table.events())


@pytest.mark.long
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_takes_likelihoods(tasks_of, tmp_path, kind):
    (tmp_path / "mine.py").write_text(MODULE)
    tune = ["score_rate"] * KINDS[kind].tunes
    (task,) = tasks_of(
        """
        simulate = { competitors = 4, games = 30, periods = 4, outcome = "scores" }
        model = { sigma = 0.3, beta = 0.1, score_likelihood = "poisson(rate=4)" }
        """,
        f"""
        kind = "{kind}"
        {"options.level = false" * KINDS[kind].tunes}
        models = [{{ name = "m", score_likelihood = "mine:Goals(rate=3)", tune = {tune} }}]
        """,
    )
    assert task.modules == {"mine": MODULE}
    (tmp_path / "mine.py").unlink()
    result = perform(task)
    assert (result["status"], result["message"]) == ("done", "")
    if tune:
        assert result["tables"]["parameters"]["parameter"] == tune
    if kind == "comparison":
        # Three standard errors of the mean of 120 counts. A forecast tunes only on who won.
        assert result["tables"]["parameters"]["value"] == [pytest.approx(4, abs=0.55)]


@pytest.mark.long
def test_points_are_part_of_the_definition(study_of, tmp_path):
    text = """
        kind = "comparison"
        [[histories]]
        simulate = { outcome = "scores", points = 11 }
        model = { score_likelihood = "binomial" }
    """
    out = run_study(study_of(text), tmp_path / "out", workers=1).folder
    assert verify_study(out, workers=1).identical == 1
    assert run_study(study_of(text.replace("11", "21")), out).changed == ["the history 'simulated'"]
