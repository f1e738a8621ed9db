import sys

import pytest

import ttt_pp as ttt
from ttt_pp import likelihoods
from ttt_pp.model.drifts import BUILT_IN
from ttt_pp.tables.drift_text import format_drift, format_likelihood, parse_drift, parse_likelihood


@pytest.mark.parametrize(
    ("text", "drift"),
    [
        ("SqrtDrift(0.1)", ttt.SqrtDrift(0.1)),
        ("constant(gamma=1e+1) + experience", ttt.ConstantDrift(10) + ttt.ExperienceDrift()),
        ("jump(times=[2024-07-01], jump=1)", ttt.JumpDrift(("2024-07-01",), 1)),
        *((name, kind()) for name, kind in BUILT_IN.items() if name != "jump"),
    ],
)
def test_drifts_are_read_and_written(text, drift):
    assert parse_drift(text) == drift == parse_drift(format_drift(drift))


def test_a_drift_in_the_working_directory(tmp_path, monkeypatch):
    (tmp_path / "my_own_drifts.py").write_text(
        "import ttt_pp\nclass Mine(ttt_pp.ConstantDrift):\n    pass\n"
    )
    monkeypatch.chdir(tmp_path)
    before = list(sys.path)
    assert format_drift(parse_drift("my_own_drifts:Mine(0.5)")) == "my_own_drifts:Mine(gamma=0.5)"
    assert sys.path == before


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *((text, "cannot be read") for text in ("", "sqrt+", "sqrt(")),
        ("walk", "Choose from constant"),
        ("sqrt(-1)", "gamma of SqrtDrift is -1"),
        ("sqrt(abs(1))", "must be numbers"),
        ("math:pi", "not a subclass"),
        ("absent:X", "cannot be loaded"),
        ("jump", r"'times'. Write it like 'jump\(times=\[2024-07-01\], jump=0.5\)'"),
        ("sqrt(g=1)", r"'g'.* Write it like 'sqrt\(gamma=0.03\)'"),
        ("sqrt(1, 2)", "too many"),
        ("sqrt(1, gamma=2)", "multiple values"),
    ],
)
def test_bad_drifts_are_refused(text, message):
    with pytest.raises(ttt.InvalidParameter, match=message) as raised:
        parse_drift(text)
    assert "__init__" not in str(raised.value)


@pytest.mark.parametrize(
    ("text", "kind", "likelihood", "written"),
    [
        ("Logistic()", "rank", likelihoods.Logistic(), "logistic"),
        ("poisson(1.5)", "score", likelihoods.Poisson(1.5), "poisson(rate=1.5)"),
        ("student-t(nu=3)", "score", likelihoods.StudentT(3), "student_t(nu=3)"),
        ("ttt_pp.likelihoods:Skellam", "score", likelihoods.Skellam(), "skellam(rate=1.3)"),
    ],
)
def test_likelihoods_are_read_and_written(text, kind, likelihood, written):
    assert parse_likelihood(text, kind) == likelihood == parse_likelihood(written, kind)
    assert format_likelihood(likelihood) == written


@pytest.mark.parametrize(
    ("text", "kind", "message"),
    [
        ("poisson", "rank", "of scores, not of ranks. Give it as --score-likelihood"),
        ("logit", "rank", "no rank likelihood 'logit'. Choose from probit, logistic, or"),
        ("poisson+normal", "score", "Write one"),
        ("poisson(rate=0)", "score", "rate of Poisson is 0"),
        ("poisson(mean=1)", "score", r"like 'poisson\(rate=1.3\)'"),
        ("ttt_pp.likelihoods:Probit", "score", "not a subclass of ttt_pp.likelihoods.Score"),
        ("ttt_pp.likelihoods:RankLikelihood", "rank", "has no log_density"),
    ],
)
def test_bad_likelihoods_are_refused(text, kind, message):
    with pytest.raises(ttt.InvalidParameter, match=message):
        parse_likelihood(text, kind)
