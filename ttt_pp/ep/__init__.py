"""Expectation propagation: the factorized and the joint engine."""
