"""Checks of the arguments that several entry points share."""

from typing import Any

import numpy as np

from ttt_pp.model.errors import InvalidParameter


def generator_of(random_seed: Any) -> np.random.Generator:
    """Return the generator for a seed that NumPy takes, or refuse the seed."""
    try:
        return np.random.default_rng(random_seed)
    except (TypeError, ValueError):
        raise InvalidParameter(
            f"random_seed is {random_seed!r}, but must be a whole number of at least 0, "
            "a NumPy Generator or None."
        ) from None


def check_progress(progress: Any) -> None:
    """Refuse a ``progress`` that asks for reports but cannot be called."""
    if progress and not callable(progress):
        raise InvalidParameter(f"progress is {progress!r}, but must be a function or None.")


def check_type(name: str, value: Any, kind: type, remedy: str) -> None:
    """Refuse under ``name`` a value that is not a ``kind``."""
    if not isinstance(value, kind):
        raise InvalidParameter(
            f"{name} is a {type(value).__name__}, but must be a {kind.__name__}. {remedy}"
        )
