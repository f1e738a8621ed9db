"""A model's drift and likelihoods in a file: built-in ones by name, and of others a description.

The code of a user's own part is never stored. A stand-in takes its place, until the user supplies
one with the same fingerprint.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.parametrised import Parametrised
from ttt_pp.model.record import Record
from ttt_pp.storage.values import decode, encode


@dataclass(frozen=True, repr=False)
class Missing(Parametrised):
    """Stands where a loaded fit had a custom part, and refuses whatever needs that."""

    description: str
    fingerprint: tuple[float, ...]

    argument: ClassVar[str]
    """The part's name in the model, and in `load`."""

    def __repr__(self) -> str:
        return f"<{self._name}, not loaded>"

    @property
    def _name(self) -> str:
        return f"the custom {self.argument.replace('_', ' ')} {self.description!r}"

    def refusal(self) -> InvalidParameter:
        """Return the error for anything that needs the part's code."""
        return InvalidParameter(
            f"This needs {self._name}, whose code is not in the saved file. Supply it: "
            f"load(path, {self.argument}=...)."
        )


@dataclass(frozen=True)
class Part:
    """How one part of a model is stored.

    Attributes
    ----------
    argument : str
        Its name in the model.
    encode, decode : callable
        From a record to the part as JSON takes it, and from that to the part or its stand-in.
    fingerprint : callable
        A few numbers that any other such part in a record would change.
    """

    argument: str
    encode: Callable[[Record], dict[str, Any]]
    decode: Callable[[dict[str, Any]], Parametrised]
    fingerprint: Callable[[Record], list[float]]

    def supplied(self, record: Record, given: Parametrised) -> Record:
        """Return a loaded record with the user's part, which must be the one that was fitted."""
        name, saved = self.argument, getattr(record.model, self.argument)
        supplied = dataclasses.replace(record, model=record.model.updated(**{name: given}))
        expected = described(record, name, self.fingerprint)["fingerprint"]
        found = self.fingerprint(supplied)
        # This allows for another machine's rounding, in sums of up to millions of terms.
        if len(found) != len(expected) or not np.allclose(found, expected, rtol=1e-9, atol=1e-12):
            other = saved.description if isinstance(saved, Missing) else saved
            raise InvalidParameter(
                f"{name} is {given!r}, but the fit was made with another: {other!r}. Supply that "
                f"one. To change the {name.replace('_', ' ')}, use "
                f"History.from_posterior(fit).with_model({name}=...)."
            )
        return supplied


def described(
    record: Record, argument: str, fingerprint: Callable[[Record], list[float]]
) -> dict[str, Any]:
    """Return what a file keeps of a custom part, or of its stand-in."""
    part = getattr(record.model, argument)
    if isinstance(part, Missing):
        return {"custom": part.description, "fingerprint": part.fingerprint}
    return {"custom": repr(part), "fingerprint": fingerprint(record)}


def description_in(written: Mapping[str, Any]) -> tuple[str, tuple[float, ...]]:
    """Return the description and the fingerprint that `described` wrote."""
    return str(written["custom"]), tuple(map(float, written["fingerprint"]))


def named(part: Parametrised, built_in: Mapping[str, type]) -> tuple[str, dict[str, Any]] | None:
    """Return a built-in part's name and fields, or None for any other, a subclass included."""
    for name, kind in built_in.items():
        if type(part) is kind:
            return name, {f.name: encode(getattr(part, f.name)) for f in dataclasses.fields(part)}
    return None


def built(name: str, fields: Mapping[str, Any], built_in: Mapping[str, type]) -> Any:
    """Return the part that `named` was given."""
    return built_in[name](**{field: decode(value) for field, value in fields.items()})
