"""One module for each command. Each has ``register(app)`` and imports engines only to run."""
