"""Choosing a model: tuning its parameters, backtesting its forecasts, comparing it with others."""

from ttt_pp.selection.ages import age_curve
from ttt_pp.selection.backtesting import Backtest, backtest
from ttt_pp.selection.comparison import Comparison, compare
from ttt_pp.selection.ordering import mean_share, pairs_right
from ttt_pp.selection.tuning import Tuning, evidence_gradient, tune

__all__ = [
    "Backtest",
    "Comparison",
    "Tuning",
    "age_curve",
    "backtest",
    "compare",
    "evidence_gradient",
    "mean_share",
    "pairs_right",
    "tune",
]
