"""The ``p_draw`` that a history's own results suggest."""

from ttt_pp.model.record import Record


def observed_p_draw(record: Record) -> float:
    """Return the share of draws among adjacent teams that could draw. It is always below 1."""
    draws = record.draws
    count = int(draws.sum())
    return count / max(len(draws), count + 1)
