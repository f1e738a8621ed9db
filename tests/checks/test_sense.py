import numpy as np
import pytest

from ttt_pp.checks.sense import check_sense, failures
from ttt_pp.model.internal import inside

pytestmark = pytest.mark.long


def test_exact_fields_pass_and_ratings_are_as_good_as_theory_allows():
    sense = check_sense(0)
    assert set(sense["verdict"]) == {"pass"} and not failures(sense)
    assert set(sense["entrants"]) == {5, 20, 200, 2_000} and sense["results"].nunique() == 4
    largest = sense[sense["entrants"] == 2_000].set_index("results")["ratings"]
    # Three readings of a skill of variance 1, each with noise of variance 1.5 or, in ranks among
    # so many, 1. Over 12,000 entrants a correlation r has a standard error of (1 − r²) / 110.
    for kind, noise in (("scores", 1.5), ("full ranks", 1.0)):
        square = 3 / (3 + noise)
        assert largest[kind] == pytest.approx(np.sqrt(square), abs=4 * (1 - square) / 110)


@pytest.mark.filterwarnings("ignore")
def test_chained_fields_fail_with_ties_and_with_scores():
    def chained(history):
        ties = inside(history).record.table.layout.gaps.tied.mean()
        return history.with_model(fields="chained", p_draw=ties).converge()

    sense = check_sense(0, chained)
    verdicts = sense.set_index(["results", "entrants"])["verdict"]
    for entrants in (200, 2_000):
        assert verdicts["tied points", entrants] == verdicts["scores", entrants] == "fail"
    assert set(verdicts["full ranks"]) == {"pass"}
    assert "tied points among" in failures(sense)
