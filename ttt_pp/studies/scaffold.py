"""A new study, to run as it is and then to edit."""

from __future__ import annotations

from pathlib import Path

import jinja2

from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.files import write_whole
from ttt_pp.studies.fields import choose
from ttt_pp.studies.kinds import KINDS
from ttt_pp.studies.macros import slug
from ttt_pp.studies.study import FORMAT

_FILES = ("study.toml", "my_drifts.py", "veterans.txt")


def new_study(folder: str | Path, *, kind: str = "comparison") -> Path:
    """Write a commented study that runs as it is, with a drift module and its side file.

    Parameters
    ----------
    folder : path
        It is made if need be. No file in it is replaced.
    kind : {"comparison", "forecast", "accuracy", "calibration"}

    Returns
    -------
    Path
        The study file, for `run_study`.
    """
    folder, kind = Path(folder), choose("kind", kind, KINDS)
    if taken := [name for name in _FILES if (folder / name).exists()]:
        raise InvalidParameter(f"{folder / taken[0]} is already there. Choose another folder.")
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("ttt_pp.studies"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    values = {"kind": kind, "format": FORMAT, "name": slug(folder.resolve().name)}
    folder.mkdir(parents=True, exist_ok=True)
    for name in _FILES:
        write_whole(folder / name, templates.get_template(f"{name}.j2").render(values))
    return folder / _FILES[0]
