"""Assembles the commands, and turns errors into one message and an exit status."""

import functools
import io
import logging
import pkgutil
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import typer

from ttt_pp.cli import commands
from ttt_pp.cli.output import warn
from ttt_pp.model.errors import LOG, InferenceError


def build_app() -> typer.Typer:
    """Return the application with every command of `ttt_pp.cli.commands`."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

    @app.callback()
    def _root() -> None:
        """TrueSkill Through Time: rate a history of matches, and check the answer."""

    for module in pkgutil.iter_modules(commands.__path__):
        command = import_module(f"{commands.__name__}.{module.name}")
        if hasattr(command, "register"):
            command.register(app)
    return app


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}."
    return str(error)


@contextmanager
def _plain_warnings() -> Iterator[None]:
    """Show each warning that is meant for users once, and without a line of source code."""
    show, once = warnings.showwarning, functools.cache(warn)

    def plainly(message: Any, category: type[Warning], *place: Any) -> None:
        if issubclass(category, UserWarning):
            once(str(message))
        else:
            show(message, category, *place)

    with warnings.catch_warnings():
        warnings.showwarning = plainly  # type: ignore[assignment]
        yield


@contextmanager
def _waits_explained() -> Iterator[None]:
    """On a terminal, say when anything is being compiled."""
    handler, level = logging.StreamHandler(), LOG.level
    LOG.addHandler(handler)
    LOG.setLevel(logging.INFO if sys.stderr.isatty() else logging.WARNING)
    try:
        yield
    finally:
        LOG.removeHandler(handler)
        LOG.setLevel(level)


def main(arguments: list[str] | None = None) -> None:
    """Run the command. Bad input exits with status 2, and a fit that fails with 1."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        with _plain_warnings(), _waits_explained():
            build_app()(arguments, prog_name="ttt-pp")
    except (InferenceError, OSError) as error:
        print(f"Error: {_cause(error)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, ValueError | OSError) else 1)
