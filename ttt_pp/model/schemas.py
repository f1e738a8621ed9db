"""Checking settings with pydantic, and wording its refusals as `InvalidParameter`.

Nothing on the way to a fit may import this module, because pydantic is slow to load.
"""

import functools
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError, WrapValidator

from ttt_pp.model.errors import InvalidParameter

_EXPECTED = {
    "bool_type": "true or false",
    "string_type": "a text in quotes",
    "list_type": "a list",
    "dict_type": "a table",
}
_adapter = functools.cache(TypeAdapter)


def checked(kind: Any, value: Any, name: str = "") -> Any:
    """Return ``value`` as the type ``kind``, with no coercion, or refuse its first fault."""
    try:
        return _adapter(kind).validate_python(value, strict=True)
    except ValidationError as error:
        fault = error.errors()[0]
    place = name + "".join(f"[{k}]" if isinstance(k, int) else f".{k}" for k in fault["loc"])
    cause = fault.get("ctx", {}).get("error", fault["msg"].removeprefix("Input should be "))
    expected = _EXPECTED.get(fault["type"], cause)
    raise InvalidParameter(
        f"{place.lstrip('.')} is {fault['input']!r:.120}, but must be {expected}."
    )


def must_be(expected: str) -> WrapValidator:
    """Return the annotation that words every refusal of a type as "must be ``expected``"."""

    def validate(value: Any, inner: Any) -> Any:
        try:
            return inner(value)
        except ValidationError:
            raise ValueError(expected) from None

    return WrapValidator(validate)


@dataclass(frozen=True)
class Between:
    """The inclusive limits of an annotated ``int`` or ``float``. NumPy's numbers pass; True not."""

    low: float
    high: float | None = None

    def __get_pydantic_core_schema__(self, kind: type, handler: Any) -> Any:
        family, noun, style = (
            (Integral, "whole number", "") if kind is int else (Real, "number", "g")
        )
        expected = f"a {noun} of at least {self.low:{style}}"
        if self.high is not None:
            expected = f"a {noun} from {self.low:{style}} to {self.high:{style}}"

        def plain(value: Any) -> Any:
            if isinstance(value, bool) or not isinstance(value, family):
                return None  # pydantic's own strict float would take whatever has __float__
            return int(value) if isinstance(value, Integral) else value

        limits = Field(ge=self.low, le=self.high)
        return handler(Annotated[kind, limits, BeforeValidator(plain), must_be(expected)])
