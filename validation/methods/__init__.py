"""The accuracy and cost of each method: ``python -m validation.methods --data DIR``."""
