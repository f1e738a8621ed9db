"""The ways to solve the model. `interface` says what an engine is, and `registry` lists them."""
