"""A module for each command, named like it. Each has ``register(app)``, and imports to run."""
