"""Figures at the size that they are printed at: the page, its panels, and dots with bars."""
