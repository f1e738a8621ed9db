"""Forecasts of real results, and the recovery of known parameters. Results lie beside them."""
