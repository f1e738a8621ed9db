"""Forecast the win, draw or loss of men's football internationals."""

import ttt_pp as ttt
from ttt_pp.likelihoods import Poisson
from validation.forecasts import protocol


def main() -> None:
    """Run the protocol."""
    data = protocol.data_path(__doc__)
    margins = ttt.read_history(data, home_advantage=True, outcome="scores")
    goals = margins.with_model(score_likelihood=Poisson())
    walk = ttt.ConstantDrift(0.013)
    career = ttt.CareerDrift(growth=0.3, games=1, bend=0, wear=0, rust=0)
    results = protocol.backtest_all(
        {
            "walk": ttt.read_history(data),
            "walk, home": ttt.read_history(data, home_advantage=True),
            "walk, home, margins": margins,
            "walk, home, margins, career": margins.with_model(drift=walk + career),
            "walk, home, Poisson": goals,
            "walk, home, Poisson, career": goals.with_model(drift=walk + career),
        }
    )
    protocol.write_results("football", data, results)


if __name__ == "__main__":
    main()
