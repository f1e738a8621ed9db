import dataclasses
import datetime as dt
import enum
import json
import os
import shutil
import signal
import subprocess
import sys
import uuid
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from zoneinfo import ZoneInfo

import h5py
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import ttt_pp as ttt
from tests.support import history_of, random_case
from ttt_pp.model.drifts import BUILT_IN
from ttt_pp.model.internal import inside
from ttt_pp.storage import drifts, values

FIXTURE = Path(__file__).with_name("format_1.nc")


@dataclasses.dataclass(frozen=True)
class LinearDrift(ttt.Drift):
    rate: float = ttt.parameter(0.1, lower=0)

    def variance(self, steps, xp):
        return (self.rate * steps.elapsed) ** 2


class Colour(enum.Enum):
    RED = 1


def small(*keys, times=(1, 3), **model):
    history, keys = ttt.History(**model), keys or ("a", "b")
    for time in times:
        history.event(time).team(keys[:1]).team(keys[1:]).winner(0).commit()
    return history


def round_trip(fit, folder, **options):
    fit.save(folder / "fit.nc")
    return ttt.load(folder / "fit.nc", **options)


def answers(fit):
    teams = [["a1", "home"], ["a2"], ["a3", "stranger"]]
    return [
        fit.method, fit.model, fit.convergence, fit.diagnostics,
        fit.log_evidence(), fit.log_evidence_error(), fit.pointwise_loo().tolist(),
        fit.learning_curves(), fit.current_skills(), fit.leaderboard(time=4.5).to_dict(),
        fit.skill_difference("a1", "a2", time=2.5), fit.predict_win_probabilities(teams, time=9),
        list(ttt.History.from_posterior(fit).events()),
    ]  # fmt: skip


@pytest.mark.parametrize("method", ["factorized", "joint", "filter", "importance", "nuts"])
def test_a_saved_fit_gives_identical_answers(tmp_path, method):
    history = history_of(random_case(1), unknown_keys="prior", effect_sigma=2, score_scale=3)
    history.register("unplayed", prior=ttt.Gaussian(1, 2))
    if method in ("importance", "nuts"):
        fit = history.sample(200, method=method, random_seed=0)
    else:
        fit = history.filter() if method == "filter" else history.converge(method=method)
    loaded = round_trip(fit, tmp_path)
    np.testing.assert_equal(answers(loaded), answers(fit))
    xr.testing.assert_identical(loaded.to_datatree(draws=5), fit.to_datatree(draws=5))
    assert os.listdir(tmp_path) == ["fit.nc"]


def test_the_committed_file_of_format_1_still_loads():
    fit = ttt.load(FIXTURE)
    history = ttt.History.from_posterior(fit)
    assert history.competitors == ("ann", ("bo", 2), 7, "home")
    assert fit.model.drift == ttt.ConstantDrift(0.1) + ttt.JumpDrift([dt.date(2024, 1, 5)], 0.5)
    assert [event.outcome.kind for event in history.events()] == ["ranks", "ranks", "scores"]
    fresh = history.with_model().converge()
    for (time, skill), expected in zip(
        *(f.learning_curve("ann") for f in (fit, fresh)), strict=True
    ):
        assert time == expected[0] and skill.isclose(expected[1], abs_tol=1e-5)  # 10 epsilons
    assert fit.skill_difference("ann", 7).isclose(fresh.skill_difference("ann", 7), abs_tol=1e-5)
    with xr.open_dataset(FIXTURE, engine="h5netcdf") as root:
        assert {"ttt-pp", "numpy", "python"} <= json.loads(root.attrs["libraries"]).keys()


PLAIN = (
    st.text() | st.integers() | st.floats(allow_nan=False) | st.binary() | st.dates()
    | st.datetimes() | st.times() | st.uuids() | st.fractions() | st.booleans() | st.none()
)  # fmt: skip


@given(st.recursive(PLAIN, lambda part: st.tuples(part, part) | st.frozensets(part), max_leaves=5))
def test_plain_keys_survive_json(key):
    back = values.decode(json.loads(json.dumps(values.encode_key(key))))
    assert back == key and type(back) is type(key)


def test_keys_of_every_kind_survive_the_file(tmp_path):
    keys = (
        "1", 1, 2**70, "", "é\0\n😀", b"\xff", ("a", (2, None)), dt.date(2020, 1, 2), np.int64(5),
        np.datetime64("2021-03-04"), Decimal("1.10"), Fraction(1, 3), uuid.UUID(int=99),
    )  # fmt: skip
    fit = small(*keys).filter()
    assert round_trip(fit, tmp_path).current_skills() == fit.current_skills()


@pytest.mark.parametrize("key", [object(), Colour.RED, ("a", Colour.RED)], ids=type)
def test_other_keys_are_refused_before_anything_is_written(tmp_path, key):
    with pytest.raises(ttt.InvalidParameter, match="cannot be saved"):
        small("a", key).filter().save(tmp_path / "fit.nc")
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    "zone", [None, ZoneInfo("Europe/Paris"), dt.timezone(dt.timedelta(hours=-3))]
)
def test_datetimes_keep_their_zone(tmp_path, zone):
    times = [dt.datetime(2024, month, 1, 12, 0, 0, 1, zone) for month in (1, 7)]
    curve = round_trip(small(times=times).filter(), tmp_path).learning_curve("a")
    assert [time.isoformat() for time, _ in curve] == [time.isoformat() for time in times]


def test_built_in_drifts_and_their_sums_survive():
    each = [kind((2, 2.5)) if kind is ttt.JumpDrift else kind() for kind in BUILT_IN.values()]
    for drift in [*each, ttt.SqrtDrift(np.float32(0.5)) + ttt.MaternDrift(2, 3) + each[0]]:
        written = json.dumps(drifts.encode_drift(inside(small(drift=drift)).record))
        assert drifts.decode_drift(json.loads(written)) == drift


@pytest.mark.parametrize("drift", [LinearDrift(0.2), ttt.MaternDrift() + LinearDrift()], ids=repr)
def test_a_custom_drift_comes_from_the_caller_and_never_from_the_file(tmp_path, drift):
    fit = small(drift=drift).converge()
    bare = round_trip(round_trip(fit, tmp_path), tmp_path)
    assert bare.learning_curves() == fit.learning_curves()
    assert bare.leaderboard().equals(fit.leaderboard())
    assert bare.quality(["a", "b"]) == fit.quality(["a", "b"])
    for ask in (lambda: bare.skill_at("a", 2), ttt.History.from_posterior(bare).converge):
        with pytest.raises(ttt.InvalidParameter, match=r"LinearDrift.*load\(path, drift="):
            ask()
    assert ttt.load(tmp_path / "fit.nc", drift=drift).skill_at("a", 2) == fit.skill_at("a", 2)
    with pytest.raises(ttt.InvalidParameter, match="made with another"):
        ttt.load(tmp_path / "fit.nc", drift=LinearDrift(0.3))


def test_bad_files_get_a_clear_error(tmp_path):
    path, whole = tmp_path / "fit.nc", FIXTURE.read_bytes()

    def refused(message):
        with pytest.raises(ttt.InvalidParameter, match=message):
            ttt.load(path)

    refused("cannot be opened")
    mean = inside(ttt.load(FIXTURE)).solution.mean.tobytes()
    flipped = whole.replace(mean, mean[::-1])
    for content in (b"", b"winner,loser\n", whole[:100], whole[:-1], flipped):
        path.write_bytes(content)
        refused("not a saved fit, or is truncated or damaged")
    xr.Dataset({"x": ("x", [1])}).to_netcdf(path, engine="h5netcdf")
    refused("netCDF file, but not a saved fit")
    shutil.copy(FIXTURE, path)
    with h5py.File(path, "r+") as file:
        file["events/competitor"][0] = 99
    refused("none of the competitors")
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 4
    refused("newer format 4.*Upgrade")


def test_a_path_that_cannot_be_written(tmp_path):
    (tmp_path / "folder").mkdir()
    for path in (tmp_path / "missing" / "fit.nc", tmp_path / "folder"):
        with pytest.raises(ttt.InvalidParameter, match="cannot be saved to"):
            small().filter().save(path)
    assert os.listdir(tmp_path) == ["folder"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.long
def test_a_process_killed_while_saving_leaves_the_old_file_whole(tmp_path):
    path = shutil.copy(FIXTURE, tmp_path / "fit.nc")
    # The system kills the process in the middle of writing, as its file passes 4,000 bytes.
    script = """
import resource, signal, sys, ttt_pp as ttt
fit = ttt.load(sys.argv[1])
sys.dont_write_bytecode = True
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))
fit.save(sys.argv[1])
"""
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, check=False)
    assert done.returncode == -signal.SIGXFSZ
    assert [file.stat().st_size for file in tmp_path.glob("*.partial")] == [4000]
    assert path.read_bytes() == FIXTURE.read_bytes()
