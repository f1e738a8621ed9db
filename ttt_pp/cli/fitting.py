"""From a file, of results or of a saved fit, to a posterior: what rate and predict share."""

from __future__ import annotations

import enum
import sys
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ttt_pp.cli.options import Reading
from ttt_pp.cli.output import progress
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.words import counted

if TYPE_CHECKING:
    from ttt_pp.history import History
    from ttt_pp.posterior import Posterior


class Method(enum.StrEnum):
    """The ways to fit."""

    factorized = "factorized"
    joint = "joint"
    filter = "filter"
    nuts = "nuts"
    importance = "importance"


def _option(text: str, **more: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Fitting", show_default=False, **more)


MethodFlag = Annotated[Method | None, _option("Default: factorized, or that of a saved fit.")]
ThreadsFlag = Annotated[int | None, _option("Default: one for each core.", min=1)]
EpsilonFlag = Annotated[float | None, _option("EP stops at a step this small. Default: 1e-6.")]
MaxIterFlag = Annotated[int | None, _option("EP fails after this many iterations.", min=1)]
DrawsFlag = Annotated[int | None, _option("Draws in each chain of NUTS, or in all.", min=1)]
SeedFlag = Annotated[int, _option("The samplers' random seed. Default: 0.", min=0)]


_STEERED = {
    "draws": ("nuts", "importance"),
    "epsilon": ("factorized", "joint"),
    "max_iter": ("factorized", "joint"),
}


@dataclass(frozen=True, kw_only=True)
class Fitting:
    """The flags that choose and steer an engine. None is the default."""

    method: Method | None = None
    threads: int | None = None
    epsilon: float | None = None
    max_iter: int | None = None
    draws: int | None = None
    seed: int = 0

    def run(self, history: History, reading: Reading, saved: Posterior | None = None) -> Posterior:
        """Fit a history, or return ``saved`` if that already is the fit asked for."""
        method = str(self.method or (saved.method if saved else "factorized"))
        self._refuse_unused(method)
        same = saved and saved._record is history._record and saved.method == method
        if saved and same and self.epsilon is None and self.draws is None:
            fit, how = saved, "The saved fit"
        else:
            fit, how = self._fit(history, method), "The fit"
        state, warning = fit.convergence, fit.diagnostics.get("warning")
        unit = "draw" if method in ("nuts", "importance") else "iteration"
        effort = "" if method == "filter" else f", {counted(state.iterations, unit)}"
        reading.tell(
            [f"{how}: {method}{effort}, log evidence {fit.log_evidence():,.2f}."],
            [str(warning)] if warning else [] if state.converged else [f"{how} did not converge."],
        )
        return fit

    def _refuse_unused(self, method: str) -> None:
        for name, users in _STEERED.items():
            if getattr(self, name) is not None and method not in users:
                raise InvalidParameter(
                    f"--{name.replace('_', '-')} has no use with the method {method}. Leave it "
                    f"out, or set --method to {' or '.join(users)}."
                )

    def _fit(self, history: History, method: Any) -> Posterior:
        if method == "nuts":
            more: dict[str, Any] = {"cores": self.threads} if self.threads else {}
            shown = sys.stderr.isatty() and sys.stdout.isatty()
            return history.sample(self.draws, random_seed=self.seed, progressbar=shown, **more)
        with progress(f"Fitting ({method})") as update:
            if method == "filter":
                return history.filter()
            if method == "importance":
                return history.sample(self.draws, method=method, random_seed=self.seed)
            limits: dict[str, Any] = {"epsilon": self.epsilon, "max_iter": self.max_iter}
            limits = {name: value for name, value in limits.items() if value is not None}
            return history.converge(method=method, threads=self.threads, progress=update, **limits)


def is_saved_fit(path: Path) -> bool:
    """Whether a file is named, or starts, as a saved fit does."""
    from ttt_pp.tables.options import starts_as_fit

    return path.suffix.lower() == ".nc" or (path.is_file() and starts_as_fit(path))


def reopen(path: Path, reading: Reading) -> tuple[History, Posterior]:
    """Load a fit, and its history under any model flags."""
    from ttt_pp.history import History
    from ttt_pp.posterior import load
    from ttt_pp.storage.drifts import MissingDrift
    from ttt_pp.tables.reader import summary

    changes = reading.model
    saved = load(path)
    history = History.from_posterior(saved)
    if not len(history):
        raise InvalidParameter(f"The fit in {path} has no events. Fit a file of results.")
    if changes:
        starts, history = history._starts, history.with_model(**changes)
        history._starts = starts
    if isinstance(history.model.drift, MissingDrift):
        raise InvalidParameter(
            f"The fit in {path} has the custom drift {history.model.drift.description!r}, whose "
            "code is not in the file. Name it with --drift 'module:Class(...)'."
        )
    reading.tell([f"{path}: {summary(history._record)}."], [])
    return history, saved


def refuse_unused(reading: Reading, reason: str, *, allowed: tuple[str, ...] = ()) -> None:
    """Refuse flags about reading a file where none is read."""
    if unused := [name for name in reading.options if name not in allowed]:
        raise InvalidParameter(
            f"--{unused[0].replace('_', '-')} has no use {reason}. Leave it out."
        )


def key_named(history: History, name: str) -> Hashable:
    """Return the key that a typed name stands for: the same text, or else the only one like it."""
    from ttt_pp.model.errors import UnknownKey
    from ttt_pp.tables.columns import text_of
    from ttt_pp.tables.options import suggestion

    name = text_of(name.strip())
    if name in history:
        return name
    known = {str(key): key for key in history.competitors}
    alike = [key for text, key in known.items() if text.casefold() == name.casefold()]
    if len(alike) == 1:
        return alike[0]
    hint = suggestion(name, known) or " Check its spelling."
    raise UnknownKey(f"There is no competitor {name!r}.{hint}")


def check_outputs(inputs: list[Path | None], outputs: list[Path | None]) -> None:
    """Refuse to write over an input, or to write two things to one file."""
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise InvalidParameter(
                f"{path} would be overwritten, but this command reads or writes it already. "
                "Choose another name."
            )
        taken.add(path.resolve())
