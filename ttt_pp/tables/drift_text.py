"""Drifts as commands and study files spell them: ``constant(gamma=0.02)+experience``."""

import ast
import dataclasses
import functools
import inspect
import operator
import re
import sys
from importlib import import_module
from typing import Any

from ttt_pp.model.drift import Drift, DriftSum, check_drift
from ttt_pp.model.drifts import BUILT_IN
from ttt_pp.model.errors import InvalidParameter

_TERM = re.compile(r"\s*([\w.:-]+)\s*(\(.*?\))?\s*(?:\+(?=\s*[A-Za-z_])|$)", re.DOTALL)
_BARE_DATE = re.compile(r"""(?<!["'\w])(\d{4}-\d\d-\d\d)(?!["'\w])""")


def parse_drift(text: str) -> Drift:
    """Return the drift that a text names.

    Terms are joined by ``+``. Each is a built-in name or ``module:Class``, with optional arguments
    in parentheses. Arguments are literals, and are never evaluated.
    """
    parts: list[Drift] = []
    position = 0
    while position < len(text) or not parts:
        term = _TERM.match(text, position)
        if term is None:
            raise InvalidParameter(
                f"The drift {text!r} cannot be read. Write it like constant(gamma=0.02)+experience."
            )
        parts.append(_build(term[1], term[2] or "()"))
        position = term.end()
    return functools.reduce(operator.add, parts)


def format_drift(drift: Drift) -> str:
    """Return the text that `parse_drift` reads as this drift."""
    if isinstance(drift, DriftSum):
        return "+".join(map(format_drift, drift.parts))
    kind = type(drift)
    names = {built_in: name for name, built_in in BUILT_IN.items()}
    fields = (field.name for field in dataclasses.fields(drift) if field.init)
    arguments = ", ".join(f"{name}={_literal(getattr(drift, name))}" for name in fields)
    return f"{names.get(kind, f'{kind.__module__}:{kind.__qualname__}')}({arguments})"


def _literal(value: Any) -> str:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_literal, value))}]"
    return repr(value.isoformat() if hasattr(value, "isoformat") else value)


def _build(name: str, arguments: str) -> Drift:
    kind = _imported(name) if ":" in name else _built_in(name)
    try:
        call: Any = ast.parse("f" + _BARE_DATE.sub(r"'\1'", arguments), mode="eval").body
        values = [ast.literal_eval(value) for value in call.args]
        named = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
    except (SyntaxError, ValueError, TypeError, AttributeError):
        raise InvalidParameter(
            f"The arguments of the drift {name}{arguments} must be numbers, dates, quoted texts "
            "or lists of those, like jump(times=[2024-07-01], jump=0.5)."
        ) from None
    signature = inspect.signature(kind)
    try:
        signature.bind(*values, **named)  # Its errors, unlike a call's, do not speak of __init__.
        drift = kind(*values, **named)
    except TypeError as error:
        form = ", ".join(map(_usage, signature.parameters.values()))
        raise InvalidParameter(
            f"The drift {name}{arguments}: {error}. Write it like '{name}({form})'."
        ) from None
    check_drift(drift)
    return drift


def _usage(parameter: inspect.Parameter) -> str:
    if parameter.default is not parameter.empty:
        return f"{parameter.name}={_literal(parameter.default)}"
    return f"{parameter.name}={'[2024-07-01]' if parameter.name == 'times' else '...'}"


def _built_in(name: str) -> type[Drift]:
    known = BUILT_IN | {kind.__name__.lower(): kind for kind in BUILT_IN.values()}
    if kind := known.get(name.lower().replace("_", "-")):
        return kind
    raise InvalidParameter(
        f"There is no drift {name!r}. Choose from {', '.join(BUILT_IN)}, or give module:Class."
    )


def _imported(name: str) -> type[Drift]:
    module, _, attribute = name.partition(":")
    # An installed command does not look in the working directory, where users keep their drifts.
    sys.path.append("")
    try:
        kind = getattr(import_module(module.removesuffix(".py")), attribute)
    except (ImportError, AttributeError, SyntaxError, TypeError, ValueError) as error:
        raise InvalidParameter(
            f"The drift {name!r} cannot be loaded: {error}. Put its module in the working "
            "directory or on PYTHONPATH."
        ) from None
    finally:
        del sys.path[len(sys.path) - 1 - sys.path[::-1].index("")]
    if not (isinstance(kind, type) and issubclass(kind, Drift)):
        raise InvalidParameter(f"{name!r} is not a subclass of ttt_pp.Drift. Name one that is.")
    return kind
