import pytest

import ttt_pp as ttt


@pytest.fixture(scope="session")
def known():
    def fit_of(mu, sigma, cars=None, **model):
        """Return an exact model with no results, and its teams. ``cars`` is (how many, sigma)."""
        history = ttt.History(**{"fields": "exact"} | model)
        members = [
            ttt.Member(k, prior=ttt.Gaussian(*p)) for k, p in enumerate(zip(mu, sigma, strict=True))
        ]
        if cars is None:
            return history.with_model(unknown_keys="prior").filter(), [[m] for m in members]
        prior = ttt.Gaussian(0, cars[1])
        teams = [
            [m, ttt.Member(f"car {m.key % cars[0]}", effect=True, prior=prior)] for m in members
        ]
        return history.with_model(unknown_keys="prior").filter(), teams

    return fit_of
