import pytest

from ttt_pp.ladder import Ladder, Policy


class Clock:
    now = 1_736_121_600.0  # 2025-01-06 00:00 UTC

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def ladder(clock):
    with Ladder(":memory:", clock=clock) as opened:
        opened.create_game("go")
        yield opened


@pytest.fixture
def new_season(ladder):
    """Make a season with ``models`` admitted versions, whose ids are 1, 2, ... in the first."""

    def make(models=0, *, baselines=0, name="s1", **settings):
        season = ladder.create_season("go", name, policy=Policy(**settings))
        for number in range(1, models + 1):
            season.admit(season.submit(f"m{number}", owner="ann").version, skip_trial=True)
        for number in range(baselines):
            season.submit(f"b{number}", owner="host", baseline=True)
        return season

    return make
