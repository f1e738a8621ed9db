"""An online TrueSkill ladder in one SQLite file, with seasons, rounds and finals."""

from ttt_pp.ladder.errors import LadderFileError, NotFound, Refused
from ttt_pp.ladder.ladder import Ladder
from ttt_pp.ladder.policy import Policy
from ttt_pp.ladder.records import Entry, Match, RatingChange, Seat, Standing, Status
from ttt_pp.ladder.season import Season
from ttt_pp.ladder.simulation import SimulatedVersion, simulate_season

__all__ = [
    "Entry",
    "Ladder",
    "LadderFileError",
    "Match",
    "NotFound",
    "Policy",
    "RatingChange",
    "Refused",
    "Season",
    "Seat",
    "SimulatedVersion",
    "Standing",
    "Status",
    "simulate_season",
]
