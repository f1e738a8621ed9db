"""What drifts and likelihoods share: named parameters, each with its range."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, Self

from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.ranges import Range, is_symbolic


def parameter(
    default: Any = dataclasses.MISSING,
    *,
    lower: float = -math.inf,
    upper: float = math.inf,
    strict: bool = False,
) -> Any:
    """Declare a field of a drift or a likelihood as a parameter that can be tuned or sampled.

    Parameters
    ----------
    default : float, optional
        Its value where none is given.
    lower, upper : float
        Its range, which includes ``lower`` and leaves out ``upper``.
    strict : bool
        Leave out ``lower`` too.
    """
    return dataclasses.field(default=default, metadata={"range": Range(lower, upper, strict)})


@dataclass(frozen=True)
class Parametrised:
    """A frozen dataclass, some of whose fields are made by `parameter`."""

    def __post_init__(self) -> None:
        for name, allowed in self.ranges().items():
            value = self.parameters()[name]
            if not is_symbolic(value):
                allowed.check(f"{name} of {type(self).__name__}", value)

    def ranges(self) -> dict[str, Range]:
        """Return the range of each parameter, by name."""
        fields = dataclasses.fields(self)
        return {f.name: f.metadata["range"] for f in fields if "range" in f.metadata}

    def parameters(self) -> dict[str, Any]:
        """Return the value of each parameter, by name."""
        return {name: getattr(self, name) for name in self.ranges()}

    def with_parameters(self, **values: Any) -> Self:
        """Return a copy with other values for some parameters."""
        self._check_names(values)
        return dataclasses.replace(self, **values)

    def with_arrays(self, **values: Any) -> Self:
        """Return a copy whose parameters are arrays, such as a value for each draw, unchecked."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), **values)
        return other

    def _check_names(self, values: dict[str, Any]) -> None:
        if unknown := values.keys() - self.ranges().keys():
            raise InvalidParameter(
                f"{self} has no parameter {min(unknown)!r}. It has {list(self.ranges())}."
            )


def check_parametrised(name: str, value: Any, kind: type, example: str) -> None:
    """Refuse under ``name`` anything but a usable ``kind``."""
    if not isinstance(value, kind):
        raise InvalidParameter(
            f"{name} is {value!r}, but must be a {kind.__name__}, such as {example}."
        )
    if any(isinstance(field, dataclasses.Field) for field in vars(type(value)).values()):
        raise InvalidParameter(
            f"{type(value).__name__} declares parameters, so it needs @dataclass(frozen=True)."
        )
