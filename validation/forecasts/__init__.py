"""Forecasts of real results, and the recovery of known parameters. Each script keeps its results."""
