import pytest
from numpy.testing import assert_allclose
from scipy.stats import binom, norm

import ttt_pp as ttt
from tests import careers
from ttt_pp.selection import age_curve
from validation.forecasts.ages import AGES, TRUTH, covered, league


@pytest.mark.long
def test_tuning_recovers_a_simulated_age_curve():
    """Each count is binomial if the intervals hold. One in 1,000 would be lower than the limit."""
    assert min(covered(6).values()) >= binom.ppf(0.001, 6, 0.95)
    # The band is narrow enough to show both the rise and the decline.
    curve = age_curve(ttt.tune(league(0), list(TRUTH.ranges()), level=None), AGES)
    assert (curve["high"] < 0).all()


@pytest.fixture(scope="module")
def young():
    """Return a history all before the peak, and the exact posterior of the curve a decade before.

    With scores the evidence is Gaussian in ``rise``, so three values give its mean and sd.
    """
    games = [(400 * n, "a", "c", 5.0 * (n % 3)) for n in range(12)]
    history = careers.history_of(["walk", "age"], games).with_model(peak=100)
    low, middle, high = (
        history.with_model(rise=rise).fit("joint").log_evidence() for rise in (-1, 0, 1)
    )
    precision = 2 * middle - low - high
    return history, norm((low - high) / 2 / precision, precision**-0.5)


def assert_band(learned, exact, draws):
    """Four Monte Carlo errors of a quartile, each 1.36 sd over the root of the effective draws."""
    found = age_curve(learned, [90], probability=0.5)[["mu", "low", "high"]].iloc[0]
    assert_allclose(found, exact.ppf([0.5, 0.25, 0.75]), atol=4 * 1.36 * exact.std() / draws**0.5)


@pytest.mark.long
def test_the_band_of_a_sample_is_the_posteriors(young):
    import pymc as pm

    fit = young[0].sample(priors={"rise": pm.Normal.dist(0, 10)}, random_seed=0)
    assert_band(fit, young[1], 400)


@pytest.mark.parametrize("level", [0.95, None])
def test_the_band_of_a_tuning_is_the_evidences(young, level):
    assert_band(ttt.tune(young[0], ["rise"], level=level), young[1], 4_000)


@pytest.mark.long
def test_a_peak_that_no_newcomer_pins_down_is_warned_of():
    """Two who are both on one parabola show only its bend."""
    games = [(400 * n, "a", "b", float(n)) for n in range(12)]
    history = careers.history_of(["walk", "age"], games).with_model(peak=100)
    with pytest.warns(ttt.ReliabilityWarning, match="only newcomers"):
        age_curve(ttt.tune(history, ["peak", "rise"], level=None))


def test_the_default_ages_are_those_played_at():
    curve = age_curve(careers.history_of(["age"]).converge())
    # The younger was 23.8 at the first game, and the older 34.8 at the last.
    assert 23.8 < curve["age"].min() < 24.5
    assert 33.4 < curve["age"].max() < 34.9


def test_refusals():
    history = careers.history_of(["age"])
    for arguments, message in [
        ([history], "result of tune"),
        ([history.with_model(drift=ttt.ConstantDrift()).converge()], "needs one AgeDrift"),
        ([history.converge(), ["old"]], "must be numbers"),
    ]:
        with pytest.raises(ttt.InvalidParameter, match=message):
            age_curve(*arguments)
    for key in careers.BORN:
        history.register(key, attributes={"born": None})
    with pytest.raises(ttt.InvalidParameter, match="nothing is known of ages"):
        age_curve(history.converge())
