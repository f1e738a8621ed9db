"""Checks of the arguments that several entry points share."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np

from ttt_pp.model.errors import InvalidParameter

_P = ParamSpec("_P")
_R = TypeVar("_R")


def known_options(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Make a function refuse an unknown keyword with `InvalidParameter`, and list its own."""
    names = inspect.signature(function).parameters

    @functools.wraps(function)
    def checked(*arguments: _P.args, **options: _P.kwargs) -> _R:
        if unknown := options.keys() - names.keys():
            raise InvalidParameter(
                f"{function.__name__} has no option {min(unknown)!r}. "
                f"It takes {', '.join(name for name in names if name != 'self')}."
            )
        return function(*arguments, **options)

    return checked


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
