"""The engines' names, apart from anything that is slow to load."""

from typing import Literal

Method = Literal["factorized", "joint", "filter", "nuts", "importance", "corrected"]
