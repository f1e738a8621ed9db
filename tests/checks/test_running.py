"""Many scenarios at once."""

import pandas as pd
import pytest

from ttt_pp import InvalidParameter
from ttt_pp.checks import scenarios
from ttt_pp.checks.running import started


@pytest.mark.long
@pytest.mark.parametrize("workers", [1, 2])
def test_workers_give_the_bits_of_a_check_made_alone(workers):
    chosen = list(scenarios().values())[:6]
    options = {"methods": ["joint", "importance"], "draws": 300, "random_seed": 3}
    with started(chosen, workers, sense=False, **options) as (checks, sense):
        found = [check() for check in checks]
    assert sense is None
    alone = chosen[-1].check(**options)
    for name in ("verdicts", "skills", "differences", "evidence"):
        pd.testing.assert_frame_equal(
            getattr(found[-1], name), getattr(alone, name), rtol=0, atol=0
        )


@pytest.mark.long
def test_a_workers_error_reaches_the_caller():
    options = {"sense": False, "methods": ["joint"], "draws": 3, "random_seed": 0}
    with (
        pytest.raises(InvalidParameter, match="draws is 3"),
        started(list(scenarios().values()), 2, **options) as (checks, _),
    ):
        checks[0]()


@pytest.mark.long
def test_a_failed_gate_earns_one_longer_run_alone_and_among_many(monkeypatch):
    for module in ("crosscheck", "running", "suite"):
        monkeypatch.setattr(f"ttt_pp.checks.{module}.DRAWS", 30)
    scenario, stages = scenarios()["scores"], []
    options = {"methods": ["importance"], "draws": None, "random_seed": 3}
    alone = scenario.check(progress=stages.append, **options)
    assert stages[1:] == ["NUTS, 30 draws", "NUTS, 120 draws"]
    with started([scenario], 1, sense=False, **options) as ([check], _):
        pd.testing.assert_frame_equal(check().skills, alone.skills, rtol=0, atol=0)
