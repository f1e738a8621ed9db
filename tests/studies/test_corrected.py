"""Corrected EP in studies."""

import pytest

from ttt_pp.studies.histories import subject_of
from ttt_pp.studies.kinds import KINDS
from ttt_pp.studies.reading import read_study

STUDY = """
kind = "comparison"
methods = {methods}
options = {{ scores = [], level = false }}

[[models]]
name = "tuned"
tune = ["sigma"]

[[models]]
name = "fixed"

[[histories]]
simulate = {{ competitors = 8, games = 120 }}
model = {{ sigma = 1 }}
"""


def measured(study_of, *methods):
    tasks = read_study(study_of(STUDY.format(methods=list(methods)))).tasks
    return [KINDS["comparison"].measure(task, subject_of(task)) for task in tasks]


def test_corrected_evidence_is_joint_eps_for_tuned_and_fixed_models(study_of):
    for tables, doubt in measured(study_of, "joint", "corrected", "auto"):
        joint, *others = tables["evidence"]["log_evidence"]
        # Sites within 0.03 sigmas of joint EP's, and 256 probes, leave less than this.
        assert others == pytest.approx([joint] * 2, abs=0.05)
        assert not doubt


def test_factorized_evidence_is_doubted(study_of):
    assert ["biased" in doubt for _, doubt in measured(study_of, "factorized")] == [True, True]
