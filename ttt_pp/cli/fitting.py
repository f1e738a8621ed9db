"""From a file, of results or of a saved fit, to a posterior: what rate and predict share."""

from __future__ import annotations

import enum
import sys
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from ttt_pp.cli.options import Reading
from ttt_pp.cli.output import progress
from ttt_pp.model import methods
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.internal import inside
from ttt_pp.model.words import counted

if TYPE_CHECKING:
    from ttt_pp.engines.interface import Engine
    from ttt_pp.history import History
    from ttt_pp.posterior import Posterior


Method = enum.StrEnum("Method", (*get_args(methods.Method), "auto"))  # type: ignore[misc]


def _option(text: str, **more: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Fitting", show_default=False, **more)


MethodFlag = Annotated[
    Method | None,
    _option(
        "auto gives right sigmas at any size. Default: a saved fit's, joint for small files of "
        "tied fields, or else factorized."
    ),
]
ThreadsFlag = Annotated[int | None, _option("Default: one for each core.", min=1)]
EpsilonFlag = Annotated[float | None, _option("EP stops at a step this small. Default: 1e-6.")]
MaxIterFlag = Annotated[int | None, _option("EP fails after this many iterations.", min=1)]
DrawsFlag = Annotated[int | None, _option("Draws in each chain of NUTS, or in all.", min=1)]
ProbesFlag = Annotated[int | None, _option("More make corrected EP more precise.", min=16)]
CheckpointFlag = Annotated[
    Path | None, _option("A folder that lets NUTS on a large history resume after a kill.")
]
KeepFlag = Annotated[
    list[str] | None, _option("On a large history, keep all NUTS's draws of this name. Repeatable.")
]
SeedFlag = Annotated[int, _option("The random seed of draws and probes. Default: 0.", min=0)]


@dataclass(frozen=True, kw_only=True)
class Fitting:
    """The flags that choose and steer an engine. None is the default."""

    method: Method | None = None
    threads: int | None = None
    epsilon: float | None = None
    max_iter: int | None = None
    draws: int | None = None
    probes: int | None = None
    checkpoint: Path | None = None
    keep: list[Hashable] | None = None
    seed: int = 0

    def run(self, history: History, reading: Reading, saved: Posterior | None = None) -> Posterior:
        """Fit a history, or return ``saved`` if that already is the fit asked for."""
        method = str(self.method or (saved.method if saved else _default_method(history)))
        engine = self._engine(method, history)
        method = engine.name
        same = saved and inside(saved).record is inside(history).record and saved.method == method
        if saved and same and self.epsilon is None and not (self.draws or self.probes or self.keep):
            fit, how = saved, "The saved fit"
        else:
            fit, how = self._fit(history, engine), "The fit"
        state, warning = fit.convergence, fit.diagnostics.get("warning")
        unit = "draw" if engine.samples else "iteration"
        effort = "" if engine.causal else f", {counted(state.iterations, unit)}"
        noise = f" ± {fit.log_evidence_error():.2f}" if engine.probes else ""
        reading.tell(
            [
                f"{how}: {method}{effort}, log evidence {fit.log_evidence():,.2f}{noise}.",
                *_site_notes(fit),
            ],
            [str(warning)] if warning else [] if state.converged else [f"{how} did not converge."],
        )
        return fit

    def _engine(self, method: str, history: History) -> Engine:
        """Return a method's engine, or refuse a flag that it has no use for."""
        from ttt_pp.engines.registry import AUTO, CORRECTED, ENGINES, engine_for
        from ttt_pp.model.problem import Problem

        for name in ("draws", "probes", "epsilon", "max_iter", "checkpoint", "keep"):
            users = [engine.name for engine in ENGINES.values() if name in engine.options]
            if getattr(self, name) is not None and not (
                method in users or (method == AUTO and CORRECTED.name in users)
            ):
                raise InvalidParameter(
                    f"--{name.replace('_', '-')} has no use with the method {method}. Leave it "
                    f"out, or set --method to {' or '.join(users)}."
                )
        return engine_for(Problem(inside(history).record)) if method == AUTO else ENGINES[method]

    def _fit(self, history: History, engine: Engine) -> Posterior:
        options = engine.accepted(**vars(self), cores=self.threads, random_seed=self.seed)
        if "progressbar" in engine.options:
            shown = sys.stderr.isatty() and sys.stdout.isatty()
            return history.fit(engine.name, progressbar=shown, **options)
        with progress(f"Fitting ({engine.name})") as update:
            return history.fit(engine.name, **engine.accepted(progress=update), **options)


def _default_method(history: History) -> str:
    """Return factorized EP, or for tied exact fields joint EP if that is cheap.

    Factorized sigmas are far too small for the middle of a tied field but not for its top, so
    after a few events ``mu - 3 sigma`` can put the winner of all of them near the bottom.
    """
    from ttt_pp.engines.registry import JOINT, engine_for
    from ttt_pp.model.problem import Problem

    problem = Problem(inside(history).record)
    is_joint = problem.has_groups.any() and engine_for(problem, repeated=True) is JOINT
    return "joint" if is_joint else "factorized"


def _site_notes(fit: Posterior) -> list[str]:
    negative, limited = (int(fit.diagnostics.get(f"{n}_sites", 0)) for n in ("negative", "limited"))
    if not negative:
        return []
    return [
        f"Outliers left skills less certain than they were: {counted(negative, 'negative site')}, "
        f"of which {limited:,} limited to keep the fit stable."
    ]


def is_saved_fit(path: Path) -> bool:
    """Whether a file is named, or starts, as a saved fit does."""
    from ttt_pp.tables.options import starts_as_fit

    return path.suffix.lower() == ".nc" or (path.is_file() and starts_as_fit(path))


def reopen(path: Path, reading: Reading) -> tuple[History, Posterior]:
    """Load a fit, and its history under any model flags."""
    from ttt_pp.history import History
    from ttt_pp.posterior import load
    from ttt_pp.storage.parts import Missing
    from ttt_pp.tables.reader import summary

    changes = reading.model
    saved = load(path)
    history = History.from_posterior(saved)
    if not len(history):
        raise InvalidParameter(f"The fit in {path} has no events. Fit a file of results.")
    if changes:
        history = _changed(history, changes, reading)
    for part in vars(history.model).values():
        if isinstance(part, Missing):
            raise InvalidParameter(
                f"The fit in {path} has the custom {part.argument.replace('_', ' ')} "
                f"{part.description!r}, whose code is not in the file. Name it with "
                f"--{part.argument.replace('_', '-')} 'module:Class(...)'."
            )
    reading.tell([f"{path}: {summary(inside(history).record)}."], [])
    return history, saved


def _changed(saved: History, changes: dict[str, Any], reading: Reading) -> History:
    """Return a saved history under other flags. A p_draw that its ties gave follows ``fields``."""
    from ttt_pp.model.draw_rate import observed_p_draw

    ledger, before = inside(saved), saved.model
    if changes.get("fields", before.fields) == before.fields:
        history = saved.with_model(**changes)
        inside(history).starts = ledger.starts
        return history
    if before.p_draw == observed_p_draw(ledger.record):
        ledger.estimated = frozenset({"p_draw"})
    history = saved.with_model(**changes)
    if "p_draw" not in changes and (before.p_draw or history.model.p_draw):
        now = history.model.p_draw
        state = "is still" if now == before.p_draw else f"was {before.p_draw:.4g}, and is now"
        reading.tell([f"p_draw {state} {now:.4g}. Set another with --p-draw."], [])
    return history


def warn_of_idle(history: History, reading: Reading) -> None:
    """Warn of model flags that nothing in a saved fit uses, and of what its model harms."""
    from ttt_pp.tables.advice import idle_warnings

    reading.tell([], idle_warnings(reading.given, inside(history).record))
    inside(history).advised()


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
    from ttt_pp.tables.sources import sources_in

    taken = {Path(file).resolve() for path in inputs if path for file in sources_in(path)}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise InvalidParameter(
                f"{path} would be overwritten, but this command reads or writes it already. "
                "Choose another name."
            )
        taken.add(path.resolve())
