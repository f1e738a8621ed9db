"""The limits of NUTS, by the names that the manual gives."""

from ttt_pp.engines.nuts.limits import MAX_LARGE_NUTS_SIZE, MAX_NUTS_COMPARISONS, MAX_NUTS_SIZE

__all__ = ["MAX_LARGE_NUTS_SIZE", "MAX_NUTS_COMPARISONS", "MAX_NUTS_SIZE"]
