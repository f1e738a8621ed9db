"""The routes, against `ttt-pp ladder serve` running on loopback."""

import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from ttt_pp import InvalidParameter
from ttt_pp.cli import main
from ttt_pp.ladder import Ladder

PUBLIC, PRIVATE = "/v1/games/go", "/v1/private/games/go"


def populate(ladder, name, *, game="go", private=False):
    season = ladder.create_season(game, name, private=private)
    versions = [
        season.submit(f"{name} <b>{size}", owner="Zoë", size=size, baseline=True).version
        for size in (1, 2, 10**9)
    ]
    match = season.record(season.add_match(versions).id, [3, 2, 1], scores=[0, 5, 7.5])
    season.count()
    return SimpleNamespace(match=match.id, token=season.add_member("ann"), versions=versions)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    path = tmp_path_factory.mktemp("site") / "ladder.db"
    with Ladder(path, create=True) as ladder:
        ladder.create_game("go")
        ladder.create_game("chess")
        seasons = {name: populate(ladder, name) for name in ("old", "now")}
        seasons |= {name: populate(ladder, name, private=True) for name in ("club", "rival")}
        seasons["chess"] = populate(ladder, "club", game="chess", private=True)
        ladder.feature("go", "now")
        ladder.season("go", "old").close()
    command = [sys.executable, "-m", "ttt_pp", "ladder", "serve", "--db", path, "--port", "0"]
    root = Path(__file__).parents[2]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=root) as server:
        try:
            url = server.stderr.readline().split()[-1]
            assert url.startswith("http://127.0.0.1:")
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                yield SimpleNamespace(path=path, client=client, **seasons)
        finally:
            server.terminate()


def get(site, path, token=None):
    return site.client.get(path, headers={"Authorization": f"Bearer {token}"} if token else {})


def appearance(response):
    headers = {key: value for key, value in response.headers.items() if key != "date"}
    return response.status_code, response.content, headers


def test_the_featured_leaderboard(site):
    body = get(site, f"{PUBLIC}/leaderboard").json()
    assert body == get(site, f"{PUBLIC}/leaderboard?ladder=open&season=now").json()
    with Ladder(site.path) as ladder:
        best = ladder.season("go", "now").standings()[0]
    assert [row["rank"] for row in body["entries"]] == [1, 2, 3]
    assert body["entries"][0] == {
        "rank": 1,
        "place": 1,
        "model": "now <b>1000000000",
        "owner": "Zoë",
        "version": site.now.versions[2],
        "class": "large",
        "size": 10**9,
        "rating": best.mu - 3 * best.sigma,
        "mu": best.mu,
        "sigma": best.sigma,
        "provisional": True,
        "season_matches": 1,
        "round_matches": 1,
        "baseline": True,
    }


def test_a_class_of_a_closed_season(site):
    body = get(site, f"{PUBLIC}/leaderboard?ladder=small&season=old").json()
    assert body["state"] == "closed"
    assert [(row["rank"], row["size"]) for row in body["entries"]] == [(1, 2), (2, 1)]


def test_a_match_gains_its_rating_changes_when_counted(site):
    with Ladder(site.path) as ladder:
        season = ladder.season("go", "rival")
        match = season.record(season.add_match(site.rival.versions[:2]).id, [1, 1], scores=[4, 4])
        route = f"{PRIVATE}/matches/{match.id}"
        seats = get(site, route, site.rival.token).json()["seats"]
        assert [(s["rank"], s["score"], s["rating_change"]) for s in seats] == [(1, 4, None)] * 2
        season.count()
        change = season.match(match.id).seats[0].rating_change
    assert get(site, route, site.rival.token).json()["seats"][0]["rating_change"] == vars(change)
    public = get(site, f"{PUBLIC}/matches/{site.old.match}").json()
    assert (public["season"], public["seats"][0]["rating_change"]["mu_before"]) == ("old", 25)


def test_a_member_reads_a_private_season(site):
    response = get(site, f"{PRIVATE}/leaderboard?season=club", site.club.token)
    assert (response.json()["season"], len(response.json()["entries"])) == ("club", 3)
    assert response.headers["cache-control"] == "no-store"
    assert get(site, f"{PRIVATE}/leaderboard", site.club.token).json() == response.json()
    other_scheme = {"Authorization": f"Basic {site.club.token}"}
    assert site.client.get(f"{PRIVATE}/leaderboard", headers=other_scheme).status_code == 404


def test_a_missing_file_is_unavailable_and_its_path_is_not_shown(site):
    moved = site.path.rename(site.path.with_suffix(".moved"))
    try:
        response = get(site, f"{PUBLIC}/leaderboard")
    finally:
        moved.rename(site.path)
    assert (response.status_code, site.path.name in response.text) == (503, False)


@pytest.mark.parametrize("holder", ["nobody", "wrong", "rival", "now", "chess"])
@pytest.mark.parametrize("prefix", [PUBLIC, PRIVATE])
def test_to_anyone_else_it_does_not_exist(site, prefix, holder):
    token = (
        getattr(site, holder).token if hasattr(site, holder) else {"wrong": "0" * 64}.get(holder)
    )
    for hidden, absent in [
        ("leaderboard?season=club", "leaderboard?season=none"),
        ("leaderboard?season=club&ladder=tiny", "leaderboard?season=none&ladder=tiny"),
        (f"matches/{site.club.match}", "matches/999"),
    ]:
        response = get(site, f"{prefix}/{hidden}", token)
        assert response.status_code == 404
        assert appearance(response) == appearance(get(site, f"{prefix}/{absent}", token))


def test_even_a_member_needs_the_private_route(site):
    assert get(site, f"{PUBLIC}/leaderboard?season=club", site.club.token).status_code == 404
    hidden_game = get(site, "/v1/games/chess/leaderboard", site.chess.token)
    assert appearance(hidden_game) == appearance(get(site, "/v1/games/none/leaderboard"))


def test_tokens_are_stored_hashed_and_can_be_revoked(site):
    with Ladder(site.path) as ladder:
        season = ladder.season("go", "club")
        old, new = season.add_member("bo"), season.add_member("bo")
        assert get(site, f"{PRIVATE}/leaderboard", old).status_code == 404
        assert get(site, f"{PRIVATE}/leaderboard", new).status_code == 200
        assert all(new.encode() not in file.read_bytes() for file in site.path.parent.iterdir())
        season.remove_member("bo")
        assert season.members() == ["ann"]
    assert get(site, f"{PRIVATE}/leaderboard", new).status_code == 404


@pytest.mark.parametrize(
    ("route", "status"),
    [
        ("leaderboard?ladder=tiny", 404),
        ("leaderboard?season=", 404),
        ("leaderboard?season=o'clock%00%ff", 404),
        ("matches/first", 422),
        (f"matches/{10**30}", 422),
    ],
)
def test_bad_requests(site, route, status):
    assert get(site, f"{PUBLIC}/{route}").status_code == status


def test_nothing_can_be_written(site):
    assert site.client.post(f"{PUBLIC}/matches/1", json={}).status_code == 405
    routes = get(site, "/openapi.json").json()["paths"]
    assert {method for methods in routes.values() for method in methods} == {"get"}


def test_a_port_in_use_is_one_message(site, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(SystemExit, match="2"):
        main(["ladder", "serve", "--db", str(site.path), "--port", str(taken.getsockname()[1])])
    assert "choose another port" in capsys.readouterr().err


def test_a_host_that_cannot_be_encoded_is_refused(site):
    from ttt_pp.ladder.server import serve

    with pytest.raises(InvalidParameter, match="choose another port or host"):
        serve(site.path, host="a\udcff", port=0, announce=print)


def test_connections_send_without_delay(site, monkeypatch):
    from ttt_pp.ladder.server import serve

    def accept_one(server, sockets):
        (listener,) = sockets
        with socket.create_connection(listener.getsockname()), listener.accept()[0] as accepted:
            options.append(bool(accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)))

    options = []
    monkeypatch.setattr("uvicorn.Server.run", accept_one)
    serve(site.path, host="127.0.0.1", port=0, announce=print)
    assert options == [True]


def test_a_missing_extra_is_named(site, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastapi", None)
    monkeypatch.delitem(sys.modules, "ttt_pp.ladder.server", raising=False)
    monkeypatch.delattr("ttt_pp.ladder.server", raising=False)
    with pytest.raises(SystemExit, match="2"):
        main(["ladder", "serve", "--db", str(site.path), "--port", "0"])
    assert 'pip install ".[serve]"' in capsys.readouterr().err
