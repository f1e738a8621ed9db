"""A mistake in a study file is named before anything runs."""

import pytest

from ttt_pp import InferenceError
from ttt_pp.studies import run_study
from ttt_pp.studies.reading import read_study

LEAGUE = "\n[[histories]]\nsimulate = { competitors = 4 }\n"

MISTAKES = {
    "not TOML": "title = ",
    "Did you mean 'replicates'": "replicats = 2" + LEAGUE,
    "replicates is 0": "replicates = 0" + LEAGUE,
    "replicates is '2'": "replicates = '2'" + LEAGUE,
    "format is 3.*Upgrade": "format = 3" + LEAGUE,
    "no kind 'atlas'": "kind = 'atlas'" + LEAGUE,
    "Did you mean 'joint'": "methods = ['jiont']" + LEAGUE,
    "methods is empty": "methods = []" + LEAGUE,
    "no histories": "seed = 1",
    "options: There is no key 'risk'": "options = { risk = 0.1 }" + LEAGUE,
    "exactly one of": "[[histories]]\nname = 'x'",
    "Did you mean 'cycle'": "[[histories]]\nscenario = 'cycel'",
    "no file .*other.csv.*Get it from here": "[[histories]]\nfile = 'other.csv'\nsource = 'here'",
    "no other machine": "[[histories]]\nfile = '/games.csv'",
    "no results in the rows chosen": "[[histories]]\nfile = 'games.csv'\nread = { since = 99 }",
    "no option 'sinse'": "[[histories]]\nfile = 'games.csv'\nread = { sinse = 1 }",
    "given twice": LEAGUE + LEAGUE,
    "history 'simulated'.*sigma is -1": LEAGUE + "model = { sigma = -1 }",
    "sigma=-1.*sigma is -1": LEAGUE + "grid = { sigma = [1, -1] }",
    "grid.sigma is 1": LEAGUE + "grid = { sigma = 1 }",
    "need more than 4": LEAGUE + "grid = { teams = [5] }",
    "no factor 'sigmma'": LEAGUE + "vary = { sigmma = [1] }",
    "no drift 'wobble'": LEAGUE + "model = { drift = 'wobble' }",
    "'my_drifts:Nope' cannot be loaded": LEAGUE + "model = { drift = 'my_drifts:Nope' }",
    "NUTS takes at most [0-9,]*. Simulate less": (
        "kind = 'calibration'\n[[histories]]\nsimulate = { competitors = 4000, games = 4 }"
    ),
    "hard constraint. Give the model": LEAGUE + "model = { beta = 0 }",
    r"more than 1 competitor\.": "[[histories]]\nsimulate = { competitors = 1 }",
    "Remove tune": LEAGUE + "[[models]]\nname = 'm'\ntune = ['sigma']",
    "no parameter to tune 'gama'": (
        "kind = 'comparison'" + LEAGUE + "[[models]]\nname = 'm'\ntune = ['gama']"
    ),
    "is the most": "replicates = 1_000_000_000" + LEAGUE,
    "not Gaussian. Simulate less": (
        "[[histories]]\nsimulate = { competitors = 4000, games = 4 }\nmodel.drift = 'shock'"
    ),
    "no file .*births.csv": "files = ['births.csv']" + LEAGUE,
    "must lie in the study's folder": "files = ['../games.csv']" + LEAGUE,
    "LaTeX needs one such as 'my-study'": "name = 'my study'" + LEAGUE,
    "figures: width is 'wide'": "figures.width = 'wide'" + LEAGUE,
    "must be from 58mm": "figures.widths.evidence = '2cm'" + LEAGUE,
    "dpi is 0": "figures.dpi = 0" + LEAGUE,
    "format 1, which has no level": "format = 1\nkind = 'forecast'\noptions.level = 0.9" + LEAGUE,
    "Did you mean 'loo'": "kind = 'comparison'\noptions.scores = ['lo']" + LEAGUE,
    "the history is no file": "models = [{ name = 'm', read.effect = 'x' }]" + LEAGUE,
    "Move read": "kind = 'calibration'\nmodels = [{ name = 'm', read.effect = 'x' }]" + LEAGUE,
    "Only a comparison": "models = [{ name = 'm', priors.mu = 'norm()' }]" + LEAGUE,
    "no tuned parameter 'mu'": (
        "kind = 'comparison'\nmodels = [{ name = 'm', priors.mu = 'norm()' }]" + LEAGUE
    ),
    "continuous distribution": (
        "kind = 'comparison'\nmodels = [{ name = 'm', tune = ['mu'], priors.mu = 'describe(1)' }]"
        + LEAGUE
    ),
    "who never plays": (
        "kind = 'forecast'\noptions = { among = ['Zed'] }\n[[histories]]\nfile = 'games.csv'"
    ),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named_and_nothing_is_written(message, study_of, tmp_path):
    with pytest.raises(InferenceError, match=f"^study.toml: .*{message}") as caught:
        run_study(study_of(MISTAKES[message]), tmp_path / "out")
    assert isinstance(caught.value, ValueError)
    assert not (tmp_path / "out").exists()


def test_grid_multiplies_and_vary_moves_one_factor_at_a_time(study_of):
    text = LEAGUE + "grid = { games = [2, 3] }\nvary = { sigma = [1, 6], teams = [3] }"
    cases = read_study(study_of(text)).cases
    assert [tuple(case.factors[key] for key in ("games", "sigma", "teams")) for case in cases] == [
        (games, *rest) for games in (2, 3) for rest in ((6, 2), (1, 2), (6, 3))
    ]


def test_a_task_keeps_its_seeds_when_the_study_grows_and_loses_them_with_the_root(study_of):
    def seeds(text):
        return {
            task.id: (task.history_seed, task.seed) for task in read_study(study_of(text)).tasks
        }

    small = seeds("replicates = 2" + LEAGUE)
    grown = seeds("replicates = 3\n[[histories]]\nscenario = 'cycle'" + LEAGUE)
    assert small.items() < grown.items()
    assert len({seed for pair in grown.values() for seed in pair}) == 2 * len(grown)
    assert not set(seeds("seed = 1\nreplicates = 2" + LEAGUE).values()) & set(small.values())


def test_a_file_saved_on_windows_is_the_same_study(study_of):
    path = study_of("seed = 4" + LEAGUE)
    clean = read_study(path).definition
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert read_study(path).definition == clean
