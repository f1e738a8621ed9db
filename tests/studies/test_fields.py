import warnings

import pytest

import ttt_pp as ttt
from ttt_pp.model.internal import inside
from ttt_pp.studies import run_study
from ttt_pp.studies.histories import subject_of
from ttt_pp.studies.reading import read_study

# A field of seven with three ties among six adjacent pairs, and one draw in four duels.
RACES = "time,event,player,rank\n" + "".join(
    f"{time},{time},p{player},{rank}\n"
    for time, ranks in enumerate([[1, 2, 3, 4, 4, 4, 4], [1, 1], [1, 2], [2, 1], [1, 2]])
    for player, rank in enumerate(ranks)
)


@pytest.fixture
def study(study_of, tmp_path):
    (tmp_path / "races.csv").write_text(RACES)
    return lambda history, top="": study_of(
        f"kind = 'comparison'\nmethods = ['filter']\n{top}\n[[histories]]\n{history}"
    )


def models_and_warnings(path):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ttt.ReliabilityWarning)
        tasks = read_study(path).tasks
    return [subject_of(task).history.model for task in tasks], [str(w.message) for w in caught]


def test_a_study_that_names_no_fields_is_chained_as_it_was_and_says_so(study, tmp_path):
    path = study("file = 'races.csv'", "models = [{ name = 'a' }, { name = 'b', sigma = 1 }]")
    models, (warning,) = models_and_warnings(path)
    assert {(model.fields, model.p_draw) for model in models} == {("chained", 4 / 10)}
    assert "'races.csv'" in warning
    assert 'fields = "exact"' in warning
    assert "fields" not in str(read_study(path).definition)
    evidence = run_study(path, tmp_path / "out", workers=1).data["evidence"]["log_evidence"]
    # As the first release gave them, to within the filter's tolerance.
    assert evidence.tolist() == pytest.approx([-18.73459453, -14.82502704], abs=1e-5)


@pytest.mark.parametrize(
    ("history", "top"),
    [
        ("model = { fields = 'exact' }", ""),
        ("read = { fields = 'exact' }", ""),
        ("grid = { fields = ['exact'] }", ""),
        ("", "models = [{ name = 'm', fields = 'exact' }]"),
    ],
)
def test_exact_fields_take_their_draw_rate_from_the_duels(study, history, top):
    (model,), said = models_and_warnings(study(f"file = 'races.csv'\n{history}", top))
    assert (model.fields, model.p_draw, said) == ("exact", 1 / 4, [])


def test_fields_can_be_varied_in_a_simulated_league(study):
    path = study(
        "simulate = { teams = 4 }\nmodel = { p_draw = 0.9 }\nvary = { fields = ['exact'] }"
    )
    chained, exact = (inside(subject_of(task).history).record for task in read_study(path).tasks)
    assert (chained.model.fields, exact.model.fields) == ("chained", "exact")
    assert chained.table.layout.gaps.tied.any()
    assert not exact.table.layout.gaps.tied.any()


def test_unknown_fields_are_refused(study):
    with pytest.raises(ttt.InvalidParameter, match="'chained' or 'exact'"):
        read_study(study("simulate = {}\nmodel = { fields = 'exakt' }"))
