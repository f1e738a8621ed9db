"""From the tasks' tidy tables to what a paper shows, for each kind of study."""

from ttt_pp.studies.summaries import accuracy, calibration, comparison, forecast

SUMMARIES = {
    "accuracy": accuracy.summarise,
    "calibration": calibration.summarise,
    "comparison": comparison.summarise,
    "forecast": forecast.summarise,
}
