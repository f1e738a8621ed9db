"""Forecast ATP singles of 1991–2017, from a table of date, winner, loser and surface."""

from typing import Any

import ttt_pp as ttt
from validation.forecasts import protocol
from validation.forecasts.career import CareerDrift


def main() -> None:
    """Run the protocol."""
    data = protocol.data_path(__doc__)
    reading: dict[str, Any] = {"since": "1991", "until": "2017", "sigma": 0.6}
    plain = ttt.read_history(data, **reading)
    surfaces = ttt.read_history(data, competitor_effect=["surface"], effect_sigma=0.25, **reading)
    walk = ttt.ConstantDrift(0.015)
    # These starts are rounded optima of the training games. They only shorten the search.
    career = CareerDrift(growth=0.2, games=0.2, bend=0.16, wear=0.01, rust=0.007)
    form = ttt.MeanRevertingDrift(0.06, 45)
    results = protocol.backtest_all(
        {
            "walk": plain,
            "walk, experience": plain.with_model(drift=walk + ttt.ExperienceDrift(1.5, 30)),
            "walk, career, surfaces": surfaces.with_model(drift=walk + career),
            "walk, career, surfaces, form": surfaces.with_model(drift=walk + career + form),
        }
    )
    results |= protocol.smoothed("walk, smoothed", results["walk"])
    chosen = protocol.choose(results)
    results |= protocol.smoothed(f"{chosen}, smoothed", results[chosen])
    protocol.write_results("atp", data, results)


if __name__ == "__main__":
    main()
