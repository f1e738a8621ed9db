"""What a ladder's policies do to its standings: ``python -m validation.ladder``."""
