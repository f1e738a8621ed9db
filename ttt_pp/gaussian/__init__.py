"""Gaussians over skills, and their linear algebra. Nothing here knows a likelihood or EP."""
