"""Events of any number of teams, whose performances are Gaussian."""
