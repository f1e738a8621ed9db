"""The generative model and the frozen record of a history. Every other layer builds on it."""
