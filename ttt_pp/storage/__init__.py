"""The saved format: one versioned netCDF file with a record and a solution, and no pickle."""

from ttt_pp.storage.files import read, write

__all__ = ["read", "write"]
