"""The model that every front door starts from."""

from ttt_pp.likelihoods.normal import Normal
from ttt_pp.likelihoods.probit import Probit
from ttt_pp.model.parameters import Model

DEFAULT_MODEL = Model(rank_likelihood=Probit(), score_likelihood=Normal())
