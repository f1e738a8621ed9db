"""Assembles the commands, and turns errors into one message and an exit status."""

import atexit
import functools
import gc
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

# New objects between two searches for cycles. Loading the libraries makes about half as many.
_YOUNG_OBJECTS = 500_000


def build_app(wanted: str | None = None) -> typer.Typer:
    """Return the application with the ``wanted`` command, or with all if there is none such."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

    @app.callback()
    def _root() -> None:
        """TrueSkill Through Time: rate a history of matches, and check the answer."""

    modules = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    # A command is named like its module. The helpers of a command have an underscore in theirs.
    names = [name for name in modules if "_" not in name]
    for name in [wanted] if wanted in names else names:
        import_module(f"{commands.__name__}.{name}").register(app)
    return app


def _collect_seldom() -> None:
    """Spare this process most searches for garbage among modules, which last as long as it does."""
    gc.set_threshold(_YOUNG_OBJECTS)
    atexit.register(gc.freeze)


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
    if arguments is None:  # The process is the command's own, and not a calling program's.
        _collect_seldom()
    wanted = next(iter(sys.argv[1:] if arguments is None else arguments), None)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        with _plain_warnings(), _waits_explained():
            build_app(wanted)(arguments, prog_name="ttt-pp")
    except (InferenceError, OSError) as error:
        print(f"Error: {_cause(error)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, ValueError | OSError) else 1)
