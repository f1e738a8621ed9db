"""The project's own studies. ``python -m validation.studies`` runs and publishes them."""
