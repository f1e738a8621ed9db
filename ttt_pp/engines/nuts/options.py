"""The options of NUTS, checked before anything is loaded or compiled."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.events import as_list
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
        Chains that run at once. It changes no bit of the result.
    target_accept : float
    random_seed : int or Generator, optional
    progressbar : bool
    priors : mapping, optional
        A prior for each parameter that is to be sampled.
    model : pymc.Model, optional
        An extension of what `build_model` returned for the same record.
    evidence : bool
        Whether to estimate the evidence and the leave-one-out scores. If not, they are NaN.
    keep : list of keys
        On a large history, the competitors whose every draw is to be kept.
    checkpoint : path, optional
        On a large history, a folder that keeps each finished chain, for the same call to resume.
    executor : concurrent.futures.Executor, optional
        On a large history, where the chains run in place of threads.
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
    keep: Any = ()
    checkpoint: str | os.PathLike[str] | None = None
    executor: Any = None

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
        object.__setattr__(self, "keep", as_list(self.keep, "keep"))
        if not isinstance(self.checkpoint, str | os.PathLike | None):
            raise InvalidParameter(
                f"checkpoint is {self.checkpoint!r}, but must be a folder's path."
            )
        if self.executor is not None and not hasattr(self.executor, "submit"):
            raise InvalidParameter(
                f"executor is {self.executor!r}, but must be one of concurrent.futures, or a Dask "
                "client's get_executor()."
            )
        if self.priors is not None and self.model is not None:
            raise InvalidParameter(
                "Both priors and model were given, but a model already holds its priors. "
                "Give them to to_pymc(priors=...), and sample that model."
            )
