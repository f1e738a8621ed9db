"""The options that the front doors show are those that the code behind them takes."""

import inspect

import pandas as pd
import pytest

import ttt_pp as ttt
from ttt_pp.checks import Scenario
from ttt_pp.engines.nuts.options import Options as NutsOptions
from ttt_pp.engines.registry import ENGINES, NUTS
from ttt_pp.tables.drift_text import PARTS
from ttt_pp.tables.options import Options


def defaults(function):
    parameters = inspect.signature(function).parameters.values()
    return {p.name: p.default for p in parameters if p.default is not p.empty}


def test_read_history_shows_every_option():
    model = {*ttt.History().model.ranges(), *PARTS, "fields", "unknown_keys"} - {"gamma"}
    assert set(defaults(ttt.read_history)) == {*Options.names(), *model}


def test_read_history_defaults_to_saying_nothing():
    shown = defaults(ttt.read_history)
    assert Options.of({name: shown[name] for name in Options.names()}) == Options.of({})


def test_read_history_still_takes_and_checks_a_parts_parameters():
    games = pd.DataFrame({"winner": ["a"], "loser": ["b"]})
    history = ttt.read_history(games, drift="sqrt", gamma=0.5, sigma=None)
    assert history.model.drift == ttt.SqrtDrift(0.5) and history.model.sigma == 6
    with pytest.raises(ttt.InvalidParameter, match=r"no option 'sigmma'\. Did you mean 'sigma'"):
        ttt.read_history(games, sigmma=1)


def test_sample_shows_every_option_of_nuts_with_its_default():
    own = {name: getattr(NutsOptions, name) for name in NUTS.options}
    assert defaults(ttt.History.sample) == own | {"method": "nuts"}


def test_sample_passes_on_just_what_was_given(monkeypatch):
    monkeypatch.setattr(ttt.History, "fit", lambda self, method, **options: (method, options))
    assert ttt.History().sample(50, chains=2) == ("nuts", {"draws": 50, "chains": 2})
    assert ttt.History().sample(method="importance") == ("importance", {})


def test_fit_lists_the_options_of_every_method():
    text = ttt.History.fit.__doc__
    assert {o for e in ENGINES.values() for o in e.options if f"``{o}``" not in text} == set()


def test_a_scenario_takes_the_options_of_a_cross_check():
    assert defaults(Scenario.check) == defaults(ttt.cross_check)
