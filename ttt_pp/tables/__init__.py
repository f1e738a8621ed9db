"""Users' files and frames: reading results from them, and writing tables to them."""

from ttt_pp.tables.reader import read_history

__all__ = ["read_history"]
