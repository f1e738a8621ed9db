"""Drifts and likelihoods as commands and study files spell them.

For example ``constant(gamma=0.02)+experience`` and ``poisson(rate=1.3)``.
"""

import ast
import dataclasses
import functools
import inspect
import operator
import re
import sys
from collections.abc import Mapping
from importlib import import_module
from typing import Any, NamedTuple

from ttt_pp import likelihoods
from ttt_pp.model import drifts
from ttt_pp.model.drift import Drift, DriftSum, check_drift
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.likelihood import Likelihood, RankLikelihood, ScoreLikelihood, check_likelihood
from ttt_pp.model.parameters import Model
from ttt_pp.model.parametrised import Parametrised
from ttt_pp.model.words import flag

_TERM = re.compile(r"\s*([\w.:-]+)\s*(\(.*?\))?\s*(?:\+(?=\s*[A-Za-z_])|$)", re.DOTALL)
_BARE_DATE = re.compile(r"""(?<!["'\w])(\d{4}-\d\d-\d\d)(?!["'\w])""")


class _Family(NamedTuple):
    """One kind of part of a model: its base class, its built-in names, and how messages put it."""

    noun: str
    base: type[Parametrised]
    public_base: str
    built_in: Mapping[str, type[Parametrised]]
    example: str


def _likelihoods(kind: str, base: type[Likelihood], example: str) -> _Family:
    own = {name: cls for name, cls in likelihoods.BUILT_IN.items() if issubclass(cls, base)}
    return _Family(f"{kind} likelihood", base, f"likelihoods.{base.__name__}", own, example)


_DRIFTS = _Family("drift", Drift, "Drift", drifts.BUILT_IN, "jump(times=[2024-07-01], jump=0.5)")
_LIKELIHOODS = {
    "rank": _likelihoods("rank", RankLikelihood, "logistic"),
    "score": _likelihoods("score", ScoreLikelihood, "poisson(rate=1.3)"),
}
PARTS = ("drift", "rank_likelihood", "score_likelihood")
"""The fields of a model that have a text."""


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
        parts.append(_build(_DRIFTS, term[1], term[2] or "()"))
        check_drift(parts[-1])
        position = term.end()
    return functools.reduce(operator.add, parts)


def format_drift(drift: Drift) -> str:
    """Return the text that `parse_drift` reads as this drift."""
    if isinstance(drift, DriftSum):
        return "+".join(map(format_drift, drift.parts))
    return _spelled(drift, drifts.BUILT_IN)


def parse_likelihood(text: str, kind: str) -> Any:
    """Return the likelihood that a text names, whose ``kind`` must be "rank" or "score".

    The text is one term, as in `parse_drift`.
    """
    if kind not in _LIKELIHOODS:
        raise InvalidParameter(f"kind is {kind!r}, but must be 'rank' or 'score'.")
    family, term = _LIKELIHOODS[kind], _TERM.match(text)
    if term is None or term.end() < len(text):
        raise InvalidParameter(
            f"The {family.noun} {text!r} cannot be read. Write one, like {family.example}."
        )
    for other, others in _LIKELIHOODS.items():
        if other != kind and _built_in(others, term[1]):
            raise InvalidParameter(
                f"{term[1]!r} is a likelihood of {other}s, not of {kind}s. Give it as "
                f"{flag(f'{other}_likelihood')}, or choose from {', '.join(family.built_in)}."
            )
    likelihood = _build(family, term[1], term[2] or "()")
    check_likelihood(f"{kind}_likelihood", likelihood, family.base, family.example)
    return likelihood


def format_likelihood(likelihood: Likelihood) -> str:
    """Return the text that `parse_likelihood` reads as this likelihood."""
    return _spelled(likelihood, likelihoods.BUILT_IN).removesuffix("()")


def parse_parts(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return a model's arguments, with an object for each of its `PARTS` that is a text."""
    parsed = dict(arguments)
    for name in PARTS:
        if isinstance(text := arguments.get(name), str):
            kind = name.removesuffix("_likelihood")
            parsed[name] = parse_drift(text) if name == "drift" else parse_likelihood(text, kind)
    return parsed


def format_parts(model: Model) -> dict[str, str]:
    """Return the text of each of a model's `PARTS`."""
    texts = {name: format_likelihood(getattr(model, name)) for name in PARTS[1:]}
    return {"drift": format_drift(model.drift)} | texts


def _spelled(part: Parametrised, built_in: Mapping[str, type]) -> str:
    kind, names = type(part), {kind: name for name, kind in built_in.items()}
    fields = (field.name for field in dataclasses.fields(part) if field.init)
    arguments = ", ".join(f"{name}={_literal(getattr(part, name))}" for name in fields)
    return f"{names.get(kind, f'{kind.__module__}:{kind.__qualname__}')}({arguments})"


def _literal(value: Any) -> str:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_literal, value))}]"
    return repr(value.isoformat() if hasattr(value, "isoformat") else value)


def _build(family: _Family, name: str, arguments: str) -> Any:
    kind = _imported(family, name) if ":" in name else _built_in(family, name)
    if kind is None:
        raise InvalidParameter(
            f"There is no {family.noun} {name!r}. Choose from {', '.join(family.built_in)}, or "
            "give module:Class."
        )
    try:
        call: Any = ast.parse("f" + _BARE_DATE.sub(r"'\1'", arguments), mode="eval").body
        values = [ast.literal_eval(value) for value in call.args]
        named = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
    except (SyntaxError, ValueError, TypeError, AttributeError):
        raise InvalidParameter(
            f"The arguments of the {family.noun} {name}{arguments} must be numbers, dates, quoted "
            f"texts or lists of those, like {family.example}."
        ) from None
    signature = inspect.signature(kind)
    try:
        signature.bind(*values, **named)  # Its errors, unlike a call's, do not speak of __init__.
        return kind(*values, **named)
    except TypeError as error:
        form = ", ".join(map(_usage, signature.parameters.values()))
        raise InvalidParameter(
            f"The {family.noun} {name}{arguments}: {error}. Write it like '{name}({form})'."
        ) from None


def _usage(parameter: inspect.Parameter) -> str:
    if parameter.default is not parameter.empty:
        return f"{parameter.name}={_literal(parameter.default)}"
    return f"{parameter.name}={'[2024-07-01]' if parameter.name == 'times' else '...'}"


def _built_in(family: _Family, name: str) -> type[Parametrised] | None:
    known = {text.replace("_", "-"): kind for text, kind in family.built_in.items()}
    known |= {kind.__name__.lower(): kind for kind in family.built_in.values()}
    return known.get(name.lower().replace("_", "-"))


def _imported(family: _Family, name: str) -> type[Parametrised]:
    module, _, attribute = name.partition(":")
    # An installed command does not look in the working directory, where users keep their classes.
    sys.path.append("")
    try:
        kind = getattr(import_module(module.removesuffix(".py")), attribute)
    except (ImportError, AttributeError, SyntaxError, TypeError, ValueError) as error:
        raise InvalidParameter(
            f"The {family.noun} {name!r} cannot be loaded: {error}. Put its module in the working "
            "directory or on PYTHONPATH."
        ) from None
    finally:
        del sys.path[len(sys.path) - 1 - sys.path[::-1].index("")]
    if not (isinstance(kind, type) and issubclass(kind, family.base)):
        raise InvalidParameter(
            f"{name!r} is not a subclass of ttt_pp.{family.public_base}. Name one that is."
        )
    return kind
