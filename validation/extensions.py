"""Measure own draw margins and members' statistics, and write the tables of the manual.

Given the path of the football internationals, it tries draw margins on those instead.
"""

import sys

import numpy as np

import ttt_pp as ttt
from ttt_pp.selection.objectives import Objective
from validation import pages

PAGE = pages.DOCS / "extensions.md"
LEAGUES = 10
MARGIN_SIGMA = 0.3
_OBJECTIVES: tuple[Objective, ...] = ("evidence", "log-loss")
_FIRST_WINS = ttt.Outcome.ranking([0, 1])


def drawish_league(seed: int, games: int) -> tuple[ttt.History, dict]:
    """Simulate 20 players with their own margins, who play ``games`` each over ten rounds."""
    rng = np.random.default_rng(seed)
    history = ttt.History(
        sigma=1, gamma=0.1, p_draw=0.4, margin_sigma=MARGIN_SIGMA, margin_drift_scale=0.3
    )
    history.add_events(
        ttt.Event(10 * turn // games, pair.tolist(), _FIRST_WINS)
        for turn in range(games)
        for pair in rng.permutation(20).reshape(10, 2, 1)
    )
    return ttt.simulate(history, random_seed=rng)


def margin_errors(fit: ttt.Posterior, truth: dict) -> np.ndarray:
    """Return rows of every true margin, its estimate, and that estimate's sigma."""
    frame = fit.draw_margins()
    true = [dict(truth["draw margin", key])[time] for key, time in frame.iloc[:, :2].to_numpy()]
    return np.array([true, frame["mu"], frame["sigma"]])


def fixed_teams(seed: int, statistic_sigma: float) -> tuple[ttt.History, dict]:
    """Simulate six teams of five who never change, and meet each other eight times."""
    history = ttt.History(
        sigma=1, gamma=0.05, statistic_mu=15, statistic_scale=4, statistic_sigma=statistic_sigma
    )
    teams = [[ttt.Member(5 * team + i, statistic=0) for i in range(5)] for team in range(6)]
    history.add_events(
        ttt.Event(turn, [teams[first], teams[second]], _FIRST_WINS)
        for turn in range(8)
        for first, second in zip(*np.triu_indices(6, 1), strict=True)
    )
    return ttt.simulate(history, random_seed=seed)


def skill_errors(fit: ttt.Posterior, truth: dict) -> np.ndarray:
    """Return rows of the 30 players' true last skills, their estimates, and those sigmas."""
    skills = fit.current_skills()
    return np.transpose([(truth[key][-1][1], *skills[key]) for key in range(30)])


def _summary(leagues: list[np.ndarray]) -> list[str]:
    true, mu, sigma = np.hstack(leagues)
    return [
        f"{np.corrcoef(true, mu)[0, 1]:.2f}",
        f"{np.sqrt(np.mean((mu - true) ** 2)):.3f}",
        f"{np.mean(np.abs(mu - true) < 1.645 * sigma):.0%}",
    ]


def margins_table() -> str:
    """Recover simulated margins, and their spread."""
    rows = []
    for games in (50, 200, 800):
        leagues = [drawish_league(seed, games) for seed in range(LEAGUES)]
        found = [margin_errors(h.converge(method="joint"), truth) for h, truth in leagues]
        tuned = [
            np.median([_tuned_sigma(history, objective) for history, _ in leagues])
            for objective in _OBJECTIVES
        ]
        usual = np.sqrt(np.mean((np.hstack(found)[0] - 1) ** 2))
        rows.append([games, *_summary(found), f"{usual:.3f}", *(f"{x:.2f}" for x in tuned)])
    header = ["Games a player", "Correlation", "Rms error", "In 90% interval", "Rms error of 1"]
    return pages.table([*header, "`margin_sigma` by evidence", "By log loss"], rows)


def _tuned_sigma(history: ttt.History, objective: Objective) -> float:
    tuning = ttt.tune(history, ["margin_sigma"], objective=objective, level=None)
    return tuning.values["margin_sigma"]


def statistics_table() -> str:
    """Recover the skills of fixed teams, with and without statistics."""
    rows = []
    for sigma in (None, 4, 1):
        leagues = [fixed_teams(seed, sigma or 1) for seed in range(LEAGUES)]
        found = [
            skill_errors(h.with_model(statistic_sigma=sigma).converge(method="joint"), truth)
            for h, truth in leagues
        ]
        name = f"And statistics, `statistic_sigma={sigma}`" if sigma else "Who won"
        rows.append([name, *_summary(found)])
    return pages.table(["Observed", "Correlation", "Rms error", "In 90% interval"], rows)


def football_table(path: str) -> str:
    """Backtest the internationals with one draw margin, and with each team's own."""
    plain = ttt.backtest(ttt.read_history(path, home_advantage=True))
    own = ttt.backtest(plain.history.with_model(margin_sigma=0.25))
    gains = plain.events["log_loss"] - own.events["log_loss"]
    rows = [
        [name, ", ".join(f"`{k}={v:.2g}`" for k, v in test.values.items()), f"{test.log_loss:.4f}"]
        for name, test in (("One margin", plain), ("Own margins", own))
    ]
    last = own.history.converge().draw_margins().groupby("competitor")["mu"].last().sort_values()
    widest, narrowest = (
        ", ".join(f"{key} {mu:.2f}" for key, mu in end.items())
        for end in (last[::-1].head(), last.head())
    )
    return (
        pages.table([f"{len(gains):,} games from {own.test_from}", "Tuned", "Log loss"], rows)
        + f"\n\nThe gain is {gains.mean():.4f} ± {gains.sem():.4f} a game.\n"
        f"The widest margins at the end are {widest}.\nThe narrowest are {narrowest}."
    )


def main() -> None:
    """Write the tables."""
    if sys.argv[1:]:
        pages.fill(PAGE, {"football": football_table(sys.argv[1])})
    else:
        pages.fill(PAGE, {"margins": margins_table(), "statistics": statistics_table()})


if __name__ == "__main__":
    main()
