"""What an outcome says of the gap between teams."""
