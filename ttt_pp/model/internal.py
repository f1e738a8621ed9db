"""The one way in which the package looks inside the objects that it hands to users."""

from typing import Generic, TypeVar

Inside = TypeVar("Inside")


class Facade(Generic[Inside]):
    """An object whose public names are promised to users, around a state that is not."""

    _inside: Inside


def inside(facade: Facade[Inside]) -> Inside:
    """Return the state behind a `History`, a `Posterior` or a `CrossCheck`."""
    return facade._inside  # noqa: SLF001
