"""NUTS on histories too large for dense algebra, in time and memory linear in the history.

The coordinates come from the density's own mode and curvature, and nothing from EP. Many short
chains each return running moments, so they can run anywhere and be kept as they finish.
"""
