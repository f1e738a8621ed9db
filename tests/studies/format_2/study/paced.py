from dataclasses import dataclass
from pathlib import Path

import ttt_pp as ttt


@dataclass(frozen=True)
class Paced(ttt.Drift):
    def variance(self, steps, xp):
        return float(Path(__file__).with_name("pace.txt").read_text()) * steps.elapsed
