"""One random history, written in every layout, reads back as the same events."""

import datetime as dt
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ttt_pp as ttt
from validation.reading.layouts import WRITERS

NAMES = ["Ada", "Ada B", "Bo, Jr.", "José", "007", "NA", "H", "tie breakers"]
GAME = st.tuples(
    st.dates(dt.date(2031, 1, 1), dt.date(2031, 1, 3)) | st.just(dt.date(2031, 12, 31)),
    st.lists(st.sampled_from(NAMES), min_size=2, max_size=2, unique=True),
    st.tuples(st.integers(0, 2), st.integers(0, 2)),
)


def described(date, names, scores, home):
    return (
        date,
        sorted((name, score == max(scores)) for name, score in zip(names, scores, strict=True)),
        home,
    )


@pytest.mark.long
@settings(max_examples=25, deadline=None)
@given(st.lists(GAME, min_size=1, max_size=8))
def test_every_layout_gives_the_same_events(games):
    rows = [(str(date), *names, *scores) for date, names, scores in games]
    frame = pd.DataFrame(rows, columns=["date", "home", "away", "home_score", "away_score"])
    for layout, write in WRITERS.items():
        with tempfile.TemporaryDirectory() as folder:
            source, options = write(frame, Path(folder))
            history = ttt.read_history(source, **options)
        found = [
            described(
                event.time,
                [team[0].key for team in event.teams],
                [-rank for rank in event.outcome.values],
                [team[0].key for team in event.teams if len(team) > 1],
            )
            for event in history.events()
        ]
        hosts = "home_advantage" in options
        expected = [described(date, names, scores, names[:hosts]) for date, names, scores in games]
        assert sorted(found) == sorted(expected), layout
