"""A write that fails, as on a full disk, leaves the earlier file as it was."""

import contextlib
import gzip
from pathlib import Path

import pytest

from ttt_pp.checks import scenarios

resource = pytest.importorskip("resource")

TABLES = ("csv", "tsv.gz", "jsonl", "parquet")


@contextlib.contextmanager
def files_up_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def check_failure(run, line, path, share):
    size = int(share * path.stat().st_size)
    path.write_text("earlier")
    listed = set(path.parent.iterdir())
    with files_up_to(size):
        error = run(line, status=2).err.splitlines()[-1]
    assert path.read_text() == "earlier"
    assert set(path.parent.iterdir()) == listed
    assert str(path) in error and "File too large" in error


@pytest.mark.parametrize(
    "line",
    [
        *(f"rate all.csv --out old.{suffix}" for suffix in TABLES),
        *(f"rate all.csv --plot old.{suffix}" for suffix in ("png", "SVG", "pdf")),
        "rate all.csv --report old.html",
        "rate all.csv --save old.nc",
        "predict all.csv Ada Bo --out old.csv",
        "simulate --out old.csv",
        "simulate --skills old.csv",
        "tune all.csv -p sigma --no-intervals --save old.nc",
        "backtest all.csv --no-tune --out old.csv",
        "backtest all.csv --no-tune --plot old.png",
    ],
)
@pytest.mark.long
def test_every_output_is_whole_or_untouched(run, line):
    path = Path(line.split()[-1])
    run(line)
    whole = path.read_bytes()
    for share in (0, 0.9):
        path.write_bytes(whole)
        check_failure(run, line, path, share)


@pytest.mark.long
def test_a_validation_keeps_its_earlier_files(run, monkeypatch):
    scenario = scenarios()["one_game"]
    # Checked beforehand, because the sampler's compiler writes files of its own.
    check = scenario.check(methods=["joint"], draws=50, random_seed=0)
    monkeypatch.setattr(type(scenario), "check", lambda *_, **__: check)
    line = "validate --scenario one_game --out folder"
    for name in ("results.json", "report.html"):
        run(line)
        check_failure(run, line, Path("folder", name), 0.9)


def test_a_table_is_written_through_a_link_and_keeps_its_permissions(run):
    path, link = Path("private.csv.gz"), Path("latest.csv.gz")
    path.touch(0o600)
    link.symlink_to(path)
    run(f"rate all.csv --out {link}")
    assert gzip.decompress(path.read_bytes()).startswith(b'"competitor"')
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600
