"""Predictions: the generative rule, applied to what a fit believes of a line-up's skills."""
