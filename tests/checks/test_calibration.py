import numpy as np
import pytest

from ttt_pp.checks.calibration import DRAWS, is_uniform
from ttt_pp.studies import run_study

STUDY = """
kind = "calibration"
replicates = 150
methods = ["factorized", "joint"]
options = { risk = 0.001 }
models = [{ name = "true" }, { name = "narrow", sigma = 0.4 }]

[[histories]]
simulate = { competitors = 2, games = 40, outcome = "scores" }
model = { sigma = 2 }
"""


@pytest.mark.parametrize("count", [40, 300])
def test_uniform_ranks_leave_the_band_at_the_stated_rate(count):
    rng, trials, risk = np.random.default_rng(0), 4000, 0.05
    left = np.mean([not is_uniform(r, risk) for r in rng.integers(DRAWS + 1, size=(trials, count))])
    # Four binomial errors. Counts are whole numbers, so the band may be a fifth too cautious.
    error = 4 * np.sqrt(risk * (1 - risk) / trials)
    assert 0.8 * risk - error < left < risk + error


@pytest.mark.long
@pytest.mark.parametrize(("fields", "share"), [("exact", 0), ("chained", 1)])
def test_only_chained_fields_count_as_approximated(tmp_path, fields, share):
    (tmp_path / "study.toml").write_text(
        'kind = "calibration"\nreplicates = 2\nmethods = ["factorized"]\n[[histories]]\n'
        f'simulate = {{ teams = 4, outcome = "scores" }}\nmodel = {{ fields = "{fields}" }}'
    )
    result = run_study(tmp_path / "study.toml", tmp_path / "out", workers=1)
    assert result.tables["calibration"]["approximated"].item() == share


@pytest.mark.long
def test_an_exact_method_passes_and_narrow_sigmas_and_a_wrong_model_fail(tmp_path):
    (tmp_path / "study.toml").write_text(STUDY)
    result = run_study(tmp_path / "study.toml", tmp_path / "out", workers=1)
    verdicts = result.tables["calibration"].set_index(["model", "method"])
    verdicts = verdicts[["skill", "difference", "log likelihood"]]
    assert list(verdicts.loc["true", "joint"]) == ["pass"] * 3
    assert list(verdicts.loc["true", "factorized"])[:2] == ["fail", "pass"]
    assert verdicts["skill"]["narrow", "joint"] == "fail"
    coverage = result.tables["coverage"].set_index(["model", "method", "quantity"])
    exact = coverage.loc["true", "joint", "skill"]
    assert exact["covered_90"] == pytest.approx(0.9, abs=4 * exact["covered_90_se"])
