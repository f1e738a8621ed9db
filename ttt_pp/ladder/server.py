"""The read-only HTTP view of a ladder."""

import os
import socket
from collections.abc import Callable
from typing import Annotated, Any

from ttt_pp.ladder import matches, members, rounds, standings, values
from ttt_pp.ladder.errors import LadderFileError, NotFound
from ttt_pp.ladder.ladder import Ladder
from ttt_pp.ladder.policy import OPEN
from ttt_pp.ladder.records import plain
from ttt_pp.model.errors import InvalidParameter

try:
    import uvicorn
    from fastapi import FastAPI, Header, Path, Request
    from fastapi.responses import JSONResponse
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"Serving a ladder needs the extra 'serve' ({error.name} is missing): "
        'run pip install ".[serve]" in a clone of ttt-pp.',
        name=error.name,
    ) from error

_MatchId = Annotated[int, Path(ge=0, le=values.LARGEST_INTEGER)]
_Authorization = Annotated[str, Header()]
_PRIVATE = {"Cache-Control": "no-store"}


def create_app(path: str | os.PathLike[str]) -> FastAPI:
    """Return the ASGI application for a ladder's file, which each request opens read-only."""
    Ladder(path, read_only=True).close()  # a bad file fails now, not at the first request
    # The interactive pages would load scripts from other hosts.
    app = FastAPI(title="ttt-pp ladder", version="1", docs_url=None, redoc_url=None)

    @app.get("/v1/games/{game}/leaderboard")
    def leaderboard(game: str, ladder: str = OPEN, season: str | None = None) -> JSONResponse:
        """The standings of a public season, by default the featured one."""
        return JSONResponse(_leaderboard(path, game, ladder, season, None))

    @app.get("/v1/games/{game}/matches/{match}")
    def match(game: str, match: _MatchId) -> JSONResponse:
        """A match of a public season, with each seat's rating change once it is counted."""
        return JSONResponse(_match(path, game, match, None))

    @app.get("/v1/private/games/{game}/leaderboard")
    def private_leaderboard(
        game: str, ladder: str = OPEN, season: str | None = None, authorization: _Authorization = ""
    ) -> JSONResponse:
        """The standings of the season that the bearer token is for."""
        body = _leaderboard(path, game, ladder, season, _bearer(authorization))
        return JSONResponse(body, headers=_PRIVATE)

    @app.get("/v1/private/games/{game}/matches/{match}")
    def private_match(
        game: str, match: _MatchId, authorization: _Authorization = ""
    ) -> JSONResponse:
        """A match of the season that the bearer token is for."""
        return JSONResponse(_match(path, game, match, _bearer(authorization)), headers=_PRIVATE)

    @app.exception_handler(NotFound)
    def not_found(request: Request, error: NotFound) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 404, headers=_PRIVATE)

    @app.exception_handler(LadderFileError)
    def unavailable(request: Request, error: LadderFileError) -> JSONResponse:
        # The error's own text names a path on the server.
        return JSONResponse({"detail": "The ladder's database cannot be read."}, 503)

    return app


def _bearer(authorization: str) -> str:
    """Return the token, or an empty one, which is no member's."""
    scheme, _, token = authorization.partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _leaderboard(
    path: str | os.PathLike[str], game: str, table: str, slug: str | None, token: str | None
) -> dict[str, Any]:
    with members.visit(path, game, token=token, season=slug) as scope:
        return plain(rounds.status(scope)) | {
            "ladder": table,
            "ladders": [OPEN, *scope.policy.classes],
            "entries": plain(standings.table(scope, table)),
            "podium": plain(standings.podium(scope)),
        }


def _match(
    path: str | os.PathLike[str], game: str, match: int, token: str | None
) -> dict[str, Any]:
    with members.visit(path, game, token=token, match=match) as scope:
        return {"game": game, "season": scope.row()["slug"]} | plain(matches.get(scope, match))


def serve(
    path: str | os.PathLike[str], *, host: str, port: int, announce: Callable[[str], None]
) -> None:
    """Serve until interrupted, passing the address to ``announce`` once it takes connections."""
    app = create_app(path)
    family, shown = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    try:
        listener = socket.create_server(
            (host, values.integer(port, "port", 0, 65535)), family=family
        )
    except (OSError, TypeError) as error:  # the second, for a host that cannot be encoded
        cause = getattr(error, "strerror", error)
        raise InvalidParameter(
            f"Cannot listen on {shown}:{port} ({cause}): choose another port or host."
        ) from error
    with listener:
        # Connections inherit this. Without it a body waits 40 ms for its headers' acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        announce(f"http://{shown}:{listener.getsockname()[1]}")
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run(sockets=[listener])
