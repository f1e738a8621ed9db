"""Study definitions, benchmarks and their current results."""
