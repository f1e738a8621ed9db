"""Likelihoods in a file, their fingerprints, and the stand-ins for custom ones."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from ttt_pp.likelihoods import BUILT_IN
from ttt_pp.model.arrays import Floats
from ttt_pp.model.likelihood import Likelihood, RankLikelihood, Ranks, ScoreLikelihood, Scores
from ttt_pp.model.namespace import SPECIAL
from ttt_pp.model.record import Record
from ttt_pp.storage.parts import Missing, Part, built, described, description_in, named

_FACTS = ("is_gaussian", "is_log_concave")

# Where a fingerprint reads the density. These are part of the format.
_GAPS = (-7.3, -1.1, 0.2, 2.9)
_SCORES = ((0.0, 0.0), (1.0, 0.0), (2.0, 5.0), (40.0, 3.0))
_OWN_SCORES = 8


@dataclass(frozen=True, repr=False)
class _MissingLikelihood(Missing, Likelihood):
    """``facts`` names those that held for the likelihood, which say how its sites are read."""

    facts: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for fact in _FACTS:
            object.__setattr__(self, fact, fact in self.facts)

    def log_density(self, outcome: Any, gap: Any, xp: Any) -> Any:
        raise self.refusal()

    def sample(self, fixture: Any, gap: Floats, rng: np.random.Generator) -> Any:
        raise self.refusal()


@dataclass(frozen=True, repr=False)
class MissingRanks(_MissingLikelihood, RankLikelihood):
    """Stands where a loaded fit had a custom rank likelihood, and refuses whatever needs that."""

    argument: ClassVar[str] = "rank_likelihood"

    def margin_factor(self, p_draw: Any) -> Any:
        if np.any(p_draw):
            raise self.refusal()
        return np.zeros(np.shape(p_draw))


@dataclass(frozen=True, repr=False)
class MissingScores(_MissingLikelihood, ScoreLikelihood):
    """Stands where a loaded fit had a custom score likelihood, and refuses whatever needs that."""

    argument: ClassVar[str] = "score_likelihood"

    def log_chances(self, scale: Any, mean: Floats, variance: Floats) -> Floats | None:
        raise self.refusal()


def _encode(stand_in: type[_MissingLikelihood], record: Record) -> dict[str, Any]:
    name = stand_in.argument
    likelihood = getattr(record.model, name)
    if found := named(likelihood, BUILT_IN):
        return {"name": found[0], "fields": found[1]}
    facts = [fact for fact in _FACTS if getattr(likelihood, fact)]
    return described(record, name, _FINGERPRINTS[stand_in]) | {"facts": facts}


def _decode(stand_in: type[_MissingLikelihood], written: dict[str, Any]) -> Likelihood:
    if "custom" in written:
        return stand_in(*description_in(written), tuple(written["facts"]))
    return built(written["name"], written["fields"], BUILT_IN)


def _rank_fingerprint(record: Record) -> list[float]:
    """Return the log densities of a win, a tie and a loss, and the draw margin."""
    sign, gap = (grid.ravel() for grid in np.meshgrid([1.0, 0.0, -1.0], _GAPS))
    outcome = Ranks(np.full(len(gap), 1.3), np.full(len(gap), 0.4), sign, sign == 0)
    model = record.model
    return [*_densities(model.rank_likelihood, outcome, gap), float(model.margin_factor)]


def _score_fingerprint(record: Record) -> list[float]:
    """Return the log densities of some fixed scores, and of some that it is known to allow."""
    table, model = record.table, record.model
    first = table.event_start[:-1][table.scored][:_OWN_SCORES]
    scores = np.vstack([_SCORES, table.result[first[:, None] + np.arange(2)]])
    gap = np.tile(_GAPS, len(scores))
    one, other = np.repeat(scores, len(_GAPS), axis=0).T
    outcome = Scores.of(one, other, model.score_scale, np.full(len(gap), model.score_sigma))
    return _densities(model.score_likelihood, outcome, gap)


def _densities(likelihood: Likelihood, outcome: Any, gap: Floats) -> list[float]:
    with np.errstate(all="ignore"):
        values = np.ravel(likelihood.log_density(outcome, gap, SPECIAL))
    # JSON has no number for an impossible outcome.
    return np.where(np.isfinite(values), values, -1e300).tolist()


_FINGERPRINTS: dict[type[_MissingLikelihood], Any] = {
    MissingRanks: _rank_fingerprint,
    MissingScores: _score_fingerprint,
}

LIKELIHOODS = tuple(
    Part(kind.argument, partial(_encode, kind), partial(_decode, kind), fingerprint)
    for kind, fingerprint in _FINGERPRINTS.items()
)
