"""Scripted studies: many fits from one small file, with tables and figures for a paper."""

from ttt_pp.studies.outputs import StudyResult
from ttt_pp.studies.runner import run_study
from ttt_pp.studies.scaffold import new_study
from ttt_pp.studies.verification import Verification, verify_study

__all__ = ["StudyResult", "Verification", "new_study", "run_study", "verify_study"]
