"""The package's version, in the lowest layer so that every stored format can record it."""

VERSION = "0.1.0"
