"""The options of NUTS, checked before anything is loaded or compiled."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.ranges import Range, check_count

_LEAST = {"draws": 20, "tune": 20, "chains": 1, "cores": 1}


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to run NUTS.

    Attributes
    ----------
    draws : int, optional
        For each chain. By default, as many as the gate needs; if given, there is one run.
    tune : int, optional
        Warm-up draws for each chain.
    chains : int
    cores : int, optional
        PriorMap that run at once. It changes no bit of the result.
    target_accept : float
    random_seed : int or Generator, optional
    progressbar : bool
    priors : mapping, optional
        A prior for each parameter that is to be sampled.
    model : pymc.Model, optional
        An extension of what `build_model` returned for the same record.
    evidence : bool
        Whether to estimate the evidence and the leave-one-out scores. If not, they are NaN.
    """

    draws: int | None = None
    tune: int | None = None
    chains: int = 4
    cores: int | None = None
    target_accept: float = 0.85
    random_seed: int | np.random.Generator | None = None
    progressbar: bool = False
    priors: Mapping[str, Any] | None = None
    model: Any = None
    evidence: bool = True

    @property
    def is_plain(self) -> bool:
        """Whether the model is the record's own, with every parameter fixed."""
        no_priors = self.priors is None or (isinstance(self.priors, Mapping) and not self.priors)
        return no_priors and self.model is None

    def __post_init__(self) -> None:
        for name, least in _LEAST.items():
            if getattr(self, name) is not None:
                object.__setattr__(self, name, check_count(name, getattr(self, name), least=least))
        Range(0, 1, strict=True).check("target_accept", self.target_accept)
        if not isinstance(self.random_seed, np.random.Generator | np.random.SeedSequence | None):
            check_count("random_seed", self.random_seed, least=0)
        for name in ("progressbar", "evidence"):
            if not isinstance(getattr(self, name), bool | np.bool_):
                raise InvalidParameter(
                    f"{name} is {getattr(self, name)!r}, but must be True or False."
                )
        if self.priors is not None and self.model is not None:
            raise InvalidParameter(
                "Both priors and model were given, but a model already holds its priors. "
                "Give them to to_pymc(priors=...), and sample that model."
            )
