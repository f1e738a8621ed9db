"""The scenarios' events and models. Results are drawn once, from a seed that is the name."""

import datetime as dt
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

import reference

Raw = dict[str, Any]

_PLAYERS = ["Ada", "Ben", "Cleo", "Dev", "Eli", "Fay"]
_STRENGTH = dict(zip(_PLAYERS, np.linspace(1, -1, len(_PLAYERS)), strict=True))
_DAYS = [0, 14, 63, 210, 245]
_DATES = [(dt.date(2024, 1, 6) + dt.timedelta(days)).isoformat() for days in _DAYS]
_KILLS = {"statistic_mu": 12.0, "statistic_scale": 3.0, "statistic_sigma": 1.2}

_STORED = {
    "one_game": "One game under the default prior",
    "chain": "Three players in a clear order",
    "cycle": "Three players who beat each other in a ring, with no drift",
    "rivalry": "Two players who take turns to win twenty games",
    "league": "A small league with several games at one time",
    "draws": "A league with draws",
    "doubles": "Teams of two with changing partners",
    "uneven_weighted": "Two against three, with weights and a prior mean that is not 0",
    "free_for_all": "Races of five",
    "free_for_all_ties": "Races of four with ties",
    "scores": "Score margins between three teams",
    "scores_and_ranks": "Scores and ranks in one history",
    "home_advantage": "A league with an effect for playing at home",
    "pinned_and_volatile": "One player who cannot change and one who changes fast",
}


def _stored(name: str, description: str, *, hard: bool = False) -> Raw:
    case = reference.histories()[name]
    model = dict(case["model"])
    return {
        "name": name,
        "description": description,
        "hard": hard,
        "drift": {"constant": {"gamma": model.pop("gamma")}},
        "model": model,
        "competitors": {
            key: own | ({"effect": True} if own.get("beta") == 0 else {})
            for key, own in case["competitors"].items()
        },
        "events": case["events"],
    }


def _made(
    name: str, description: str, play: Callable[[np.random.Generator], list[Raw]], **parts: Any
) -> Raw:
    return {
        "name": name,
        "description": description,
        "hard": False,
        "drift": {"constant": {"gamma": 0.03}},
        "model": {"sigma": 1.5},
        "competitors": {},
        "events": play(np.random.default_rng(zlib.crc32(name.encode()))),
    } | parts


def _performances(teams: Sequence[Sequence[str]], rng: np.random.Generator) -> np.ndarray:
    return rng.normal([sum(_STRENGTH.get(key, 0.0) for key in team) for team in teams])


def _ranked(time: Any, teams: list[list[str]], rng: np.random.Generator) -> Raw:
    ranks = (-_performances(teams, rng)).argsort().argsort()
    return {"time": time, "teams": teams, "ranks": ranks.tolist()}


def _pairings(times: Sequence[Any], rng: np.random.Generator) -> Iterator[tuple[Any, Any]]:
    for time in times:
        for _ in range(3):
            yield time, [[key] for key in rng.permutation(_PLAYERS[:4])[:2].tolist()]


def _season(rng: np.random.Generator) -> list[Raw]:
    return [_ranked(time, teams, rng) for time, teams in _pairings(_DATES, rng)]


def _races(rng: np.random.Generator) -> list[Raw]:
    cars = [[driver, f"car {number // 2 + 1}"] for number, driver in enumerate(_PLAYERS)]
    return [_ranked(date, cars, rng) for date in _DATES[:3]] + [_ranked(_DATES[3], cars[:2], rng)]


def _points(rng: np.random.Generator) -> list[Raw]:
    events = [
        {
            "time": time,
            "teams": teams,
            "scores": np.rint(80 + 8 * _performances(teams, rng)).tolist(),
        }
        for time, teams in _pairings([0.0, 0.5, 2.25, 4.0], rng)
    ]
    return [events[0] | {"score_sigma": 3.0}, *events[1:]]


def _skirmishes(rng: np.random.Generator) -> list[Raw]:
    events, teams = [], [_PLAYERS[::2], _PLAYERS[1::2]]
    for number in range(9):
        performed = _performances([[key] for team in teams for key in team], rng).reshape(2, 3)
        noisy = rng.normal(performed, _KILLS["statistic_sigma"])
        kills = np.rint(_KILLS["statistic_mu"] + _KILLS["statistic_scale"] * noisy).tolist()
        kills[number % 2][number % 3] = None
        ranks = (-performed.sum(axis=1)).argsort().tolist()
        events.append({"time": number // 3, "teams": teams, "ranks": ranks, "statistics": kills})
    return events


def _chess_result(gap: float, rng: np.random.Generator) -> Raw:
    performed = rng.normal(gap, 2**0.5)
    return {"ranks": [int(performed < -0.55), int(performed > 0.55)]}


def _league(
    result: Callable[[float, np.random.Generator], Raw], *, home: float = 0.0
) -> Callable[[np.random.Generator], list[Raw]]:
    """Play 18 games among five, and draw each one's result from the gap in skills."""

    def play(rng: np.random.Generator) -> list[Raw]:
        events = []
        for time in np.repeat([0, 7, 21, 35, 70, 84], 3).tolist():
            first, second = rng.permutation(_PLAYERS[:5])[:2].tolist()
            teams = [[first, "home"] if home else [first], [second]]
            gap = _STRENGTH[first] + home - _STRENGTH[second]
            events.append({"time": time, "teams": teams} | result(gap, rng))
        return events

    return play


def _ranks(gap: float, margin: float) -> list[int]:
    return [int(gap < -margin), int(gap > margin)]


def _logistic_result(gap: float, rng: np.random.Generator) -> Raw:
    scale = np.sqrt(6) / np.pi
    return {"ranks": _ranks(rng.logistic(gap, scale), 2 * scale * np.arctanh(0.25))}


def _basketball_result(gap: float, rng: np.random.Generator) -> Raw:
    half = 4 * (rng.normal(gap, 0.5 * np.sqrt(2)) + 0.6 * rng.standard_t(4))
    return {"scores": [round(level) for level in rng.normal(80, 6) + np.array([half, -half])]}


def _rout(rng: np.random.Generator) -> list[Raw]:
    """Play a league in which the weakest player once beats the strongest by 55 points."""
    events = _league(_basketball_result)(rng)
    events[10] |= {"teams": [["Eli"], ["Ada"]], "scores": [107, 52]}
    return events


def _football_result(gap: float, rng: np.random.Generator) -> Raw:
    log_ratio = rng.normal(gap, 0.5 * np.sqrt(2)) / 3
    return {"scores": rng.poisson(1.3 * np.exp([log_ratio, -log_ratio])).tolist()}


def _frames_result(gap: float, rng: np.random.Generator) -> Raw:
    frames = int(rng.choice([9, 15, 25]))
    won = int(rng.binomial(frames, ndtr(rng.normal(gap, np.sqrt(2)) / 4)))
    return {"scores": [won, frames - won]}


def _cup(rng: np.random.Generator) -> list[Raw]:
    """Play ranked and scored games of varied stakes, then a shoot-out and a win on fewer points."""
    stakes: list[Raw] = [
        *({"importance": importance} for importance in (0.25, 0.5, 1.5, 2, 3)),
        *({"noise": noise} for noise in (0.6, 1.5)),
        {"importance": 2.5, "noise": 0.8},
    ]
    events = _league(lambda gap, _: {"gap": gap})(rng)
    for number, event in enumerate(events[:16]):
        event |= stakes[number // 2]
        sd = np.sqrt(2) * event.get("noise", 1)
        gap = rng.normal(event.pop("gap"), sd)
        if number % 2:
            lead = round(2 * rng.normal(gap, 1))
            event["scores"] = [10 + max(lead, 0), 10 + max(-lead, 0)]
        else:
            event["ranks"] = _ranks(gap, sd * ndtri(0.575))
    return [
        *events[:16],
        {"time": 84, "teams": [["Cleo"], ["Ben"]], "scores": [11, 11], "ranks": [1, 0]},
        {
            "time": 84,
            "teams": [["Ada"], ["Ben"]],
            "scores": [13, 14],
            "ranks": [0, 1],
            "importance": 2,
        },
    ]


def _fields(*patterns: list[int] | None) -> Callable[[np.random.Generator], list[Raw]]:
    """Play races of five among six, which give out a pattern of ranks or, for None, scores."""

    def play(rng: np.random.Generator) -> list[Raw]:
        events = []
        for number, pattern in enumerate(patterns):
            teams = [[key] for key in rng.permutation(_PLAYERS)[:5].tolist()]
            event = _ranked(number // 4, teams, rng)
            places = event.pop("ranks")
            if pattern is None:
                event["scores"] = rng.normal(_performances(teams, rng), 0.5**0.5).round(1).tolist()
            else:
                event["ranks"] = [pattern[place] for place in places]
            events.append(event)
        return events

    return play


def _wins(pairs: str) -> Callable[[np.random.Generator], list[Raw]]:
    """Play games written as the winner's and the loser's initials, four to a time."""
    names = {name[0]: name for name in _PLAYERS}
    return lambda _: [
        {"time": number // 4, "teams": [[names[winner]], [names[loser]]], "ranks": [0, 1]}
        for number, (winner, loser) in enumerate(map(list, pairs.split()))
    ]


def cases() -> list[Raw]:
    """Return every scenario, without its answer."""
    fading = {"gamma": 0.1, "timescale": 60.0}
    walk = {"constant": {"gamma": 0.05}}
    football = {"sigma": 1.0, "beta": 0.5, "score_scale": 3.0}
    exact = {"fields": "exact", "drift": {"constant": {"gamma": 0.3}}}
    tied = [[0, 0, 1, 1, 2], [0, 1, 2, 2, 2], [0, 1, 1, 1, 2], [0, 0, 0, 1, 1]]
    return [
        *(_stored(name, description) for name, description in _STORED.items()),
        _made(
            "shared_cars",
            "Races on dates, in which two drivers share each car's effect",
            _races,
            model={"sigma": 1.5, "effect_sigma": 1.0},
            competitors={f"car {number}": {"effect": True} for number in (1, 2, 3)},
        ),
        _made(
            "scaled_scores",
            "Points scaled to skill units, one noisy game and one erratic player",
            _points,
            model={"sigma": 1.5, "beta": 0.8, "score_scale": 8.0, "score_sigma": 0.5},
            drift={"sqrt": {"gamma": 0.3}},
            competitors={"Ben": {"beta": 2.0}},
        ),
        _made(
            "off_season",
            "A drift that saturates, and a jump on a given date",
            _season,
            drift={"saturating": fading, "jump": {"times": ["2024-06-01"], "jump": 0.7}},
        ),
        _made(
            "newcomers",
            "A gain with experience, and drift by appearance",
            _season,
            drift={"per-appearance": {"gamma": 0.3}, "experience": {"growth": 1.5, "games": 4.0}},
        ),
        _made(
            "mean_reversion",
            "Skills that revert to a prior mean that is not 0",
            _season,
            model={"mu": 2.0, "sigma": 1.5},
            drift={"mean-reverting": {"gamma": 0.1, "timescale": 200.0}},
        ),
        _made(
            "smooth",
            "A Matérn 3/2 drift, whose slope is hidden state",
            _season,
            drift={"matern": {"amplitude": 1.0, "timescale": 150.0}},
        ),
        _made(
            "level_and_form",
            "A lasting level plus passing form, with a pinned player",
            _season,
            drift={"constant": {"gamma": 0.03}, "mean-reverting": fading},
            competitors={"Dev": {"drift_scale": 0.0}},
        ),
        _made(
            "careers",
            "Experience, age and seasons, with one birth date unknown",
            _season,
            drift={
                "constant": {"gamma": 0.03},
                "career": {"growth": 0.4, "games": 2.0, "bend": 0.5, "wear": 3.0, "rust": 0.2},
                "age": {"peak": 26.0, "rise": 8.0, "decline": 4.0},
                "periodic": {"amplitude": 0.5, "period": 365.25},
            },
            competitors={
                key: {"born": f"{year}-05-01"}
                for key, year in (("Ada", 2006), ("Ben", 1998), ("Cleo", 1988))
            },
        ),
        _made(
            "logistic",
            "A league with draws, under logistic noise",
            _league(_logistic_result),
            model={"sigma": 1.5, "p_draw": 0.25},
            drift=walk,
            rank_likelihood={"logistic": {}},
        ),
        _made(
            "student_t",
            "Point margins with heavy tails, and one freak rout",
            _rout,
            model={"sigma": 1.5, "beta": 0.5, "score_scale": 8.0, "score_sigma": 0.6},
            drift=walk,
            score_likelihood={"student_t": {"nu": 4.0}},
        ),
        _made(
            "poisson",
            "Goals as Poisson counts, with an effect for playing at home",
            _league(_football_result, home=0.4),
            model=football | {"effect_sigma": 0.5},
            drift=walk,
            competitors={"home": {"effect": True}},
            score_likelihood={"poisson": {"rate": 1.3}},
        ),
        _made(
            "skellam",
            "Goal differences, as the difference of two Poisson counts",
            _league(_football_result),
            model=football,
            drift=walk,
            score_likelihood={"skellam": {"rate": 1.3}},
        ),
        _made(
            "binomial",
            "Frames won, in matches of different lengths",
            _league(_frames_result),
            drift=walk,
            score_likelihood={"binomial": {"point_sigma": 4.0}},
        ),
        _made(
            "stakes",
            "Games of varied importance and noise, a shoot-out, and a win with the lower score",
            _cup,
            model={"sigma": 1.5, "p_draw": 0.15, "score_scale": 2.0},
            drift=walk,
        ),
        _made("tied_fields", "Exact fields of five with equal ranks", _fields(*2 * tied), **exact),
        _made(
            "winner_only",
            "Exact fields of five, of which only the winner is known",
            _fields(*8 * [[0, 1, 1, 1, 1]]),
            **exact,
        ),
        _made("scored_fields", "Exact fields of five with scores", _fields(*8 * [None]), **exact),
        _made(
            "statistics",
            "Two fixed teams of three, with most members' kills",
            _skirmishes,
            model={"sigma": 1.5} | _KILLS,
            drift=walk,
        ),
        _made(
            "draw_margins",
            "A league in which each player has its own, drifting draw margin",
            _league(_chess_result),
            model={"sigma": 1.5, "p_draw": 0.3, "margin_sigma": 0.3, "margin_drift_scale": 0.3},
            drift=walk,
            hard=True,
        ),
        _stored(
            "ten_straight_wins", "One player wins all ten games, under a wide prior", hard=True
        ),
        _made(
            "unbeaten",
            "An unbeaten player in an even league, under a wide prior",
            _wins("AB CD AC DB AD BC AB DC AC BD AD CB AB CD AC DB AD BC"),
            model={"sigma": 6.0},
            hard=True,
        ),
        _made(
            "lone_bridge",
            "Two even pools that one game joins, under a wide prior",
            _wins("AB DE BC EF CA FD BA ED CB FE AC DF AD"),
            model={"sigma": 6.0},
            hard=True,
        ),
    ]
