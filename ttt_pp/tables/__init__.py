"""Users' files and frames: reading results from them, and writing tables to them."""
