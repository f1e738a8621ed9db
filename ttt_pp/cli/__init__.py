"""The ``ttt-pp`` command: parse, call, print."""

from ttt_pp.cli.app import main

__all__ = ["main"]
