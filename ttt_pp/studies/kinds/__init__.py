"""The questions that a study can ask, and how one task answers each."""

from ttt_pp.studies.kinds import accuracy, calibration, comparison, forecast

KINDS = {
    "accuracy": accuracy.KIND,
    "calibration": calibration.KIND,
    "comparison": comparison.KIND,
    "forecast": forecast.KIND,
}
