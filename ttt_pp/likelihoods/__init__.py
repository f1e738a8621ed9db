"""What an outcome says of the gap between teams: built-in likelihoods, and base classes."""

from ttt_pp.likelihoods.binomial import Binomial
from ttt_pp.likelihoods.logistic import Logistic
from ttt_pp.likelihoods.normal import Normal
from ttt_pp.likelihoods.poisson import Poisson
from ttt_pp.likelihoods.probit import Probit
from ttt_pp.likelihoods.skellam import Skellam
from ttt_pp.likelihoods.student_t import StudentT
from ttt_pp.model.likelihood import (
    Likelihood,
    RankFixture,
    RankLikelihood,
    Ranks,
    ScoreFixture,
    ScoreLikelihood,
    Scores,
)

__all__ = [
    "Binomial",
    "Likelihood",
    "Logistic",
    "Normal",
    "Poisson",
    "Probit",
    "RankFixture",
    "RankLikelihood",
    "Ranks",
    "ScoreFixture",
    "ScoreLikelihood",
    "Scores",
    "Skellam",
    "StudentT",
]

BUILT_IN: dict[str, type[Likelihood]] = {
    "probit": Probit,
    "logistic": Logistic,
    "normal": Normal,
    "student_t": StudentT,
    "poisson": Poisson,
    "skellam": Skellam,
    "binomial": Binomial,
}
"""The names that commands, studies and saved fits use."""
